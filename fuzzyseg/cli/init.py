"""`fuzzyseg init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from fuzzyseg.cli import options


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or existing folder.")],
    scenes: Annotated[
        str | None,
        Option(metavar="SOURCE", help="The folder, s3:// prefix or STAC search to keep mapped."),
    ] = None,
    group_by: Annotated[
        str | None,
        Option(metavar="PERIOD", help="One map for each day (the default), month or year."),
    ] = None,
    area: options.Area = None,
    classes: Annotated[
        str | None, Option(metavar="N|auto", help="The number of classes; 5 if not given.")
    ] = None,
    examples: options.Examples = None,
    zones: options.Zones = None,
    preset: options.Preset = None,
    settings: options.Settings = None,
    git_remote: Annotated[
        str | None, Option(metavar="URL", help="The git repository that the team shares.")
    ] = None,
    dvc_remote: Annotated[
        str | None, Option(metavar="URL", help="The folder or bucket in which it shares the maps.")
    ] = None,
    upgrade: Annotated[
        bool,
        Option("--upgrade", help="Bring a project up to this version, and keep your edits."),
    ] = False,
) -> None:
    """Make a Prefect and DVC project for your own data."""
    from fuzzyseg.commands.project.creation import create_project
    from fuzzyseg.commands.project.setup import ProjectSetup
    from fuzzyseg.commands.project.upgrade import upgrade_project
    from fuzzyseg.errors import InputError
    from fuzzyseg.params.loading import joined

    project = {"scenes": scenes, "group_by": group_by, "examples": examples, "zones": zones}
    overrides = joined(
        options.overrides_from(settings, classes=classes, area=area),
        {f"project.{name}": value for name, value in project.items() if value},
    )
    setup = ProjectSetup(overrides, preset, git_remote, dvc_remote)
    if upgrade:
        if setup != ProjectSetup():
            raise InputError("--upgrade takes no other option. Change settings in params.yaml.")
        echo("\n".join([*upgrade_project(folder), f"The project in {folder} is up to date."]))
        return
    create_project(folder, setup)
    if scenes:
        push = " --push" if dvc_remote else ""
        echo(
            f"The project is in {folder}, with its settings in params.yaml. There:\n"
            f"  python -m flows.serve --interval 1d{push}    maps new scenes, now and daily\n"
            "  python -m flows.restore    lists the versions that it records"
        )
    else:
        echo(
            f"The project is in {folder}. There, `dvc repro` maps a sample scene.\n"
            "To map your own, put it in data/ and name it as project.scene in params.yaml."
        )
