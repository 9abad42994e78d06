"""`fuzzyseg reprocess`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

from fuzzyseg.cli import options
from fuzzyseg.cli.display import print_table, progress_bar

if TYPE_CHECKING:
    from fuzzyseg.commands.reprocess import Summary

Scenes = Annotated[
    str,
    Argument(
        metavar="SCENES",
        help="A folder or s3:// prefix of files, subfolders or products; or a STAC search.",
    ),
]
Refit = Annotated[
    bool, Option("--refit", help="Fit the shared model again, on the scenes that are there now.")
]
Previous = Annotated[
    str | None, Option(metavar="FILE", help="Refit, keeping this model.json's class numbers.")
]


def reprocess(
    scenes: Scenes,
    out: options.Out,
    classes: options.Classes = None,
    method: options.Method = None,
    preset: options.Preset = None,
    examples: options.Examples = None,
    zones: options.Zones = None,
    model: options.Model = None,
    refit: Refit = False,
    previous: Previous = None,
    per_scene: Annotated[
        bool, Option("--per-scene", help="Fit each scene on its own, instead of one shared model.")
    ] = False,
    group_by: Annotated[
        str,
        Option(metavar="PERIOD", help="One scene for each day's granules, month or year; or none."),
    ] = "day",
    area: options.Area = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    params: options.ParamsFile = None,
    settings: options.Settings = None,
    tile: options.Tile = None,
    workers: options.Workers = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
) -> None:
    """Map every new or changed scene of a folder. Exits with 1 if any scene failed."""
    shared = options.request_from(scenes, locals() | {"truth": None})
    from fuzzyseg.commands.reprocess import ReprocessRequest, reprocess

    refit = refit or bool(previous and not per_scene)
    fitting = model, previous, refit, per_scene, examples
    request = ReprocessRequest(
        scenes, out, shared.params, shared.resources, *fitting, zones, group_by, shared.command
    )
    with progress_bar() as progress:
        summary = reprocess(request, progress)
    _print_summary(summary, out)
    raise Exit(1 if summary.counts["failed"] else 0)


def _print_summary(summary: "Summary", out: str) -> None:
    """Only the scenes that were mapped or need a look, since there may be thousands."""
    rows = [
        [row.entry, str(row.date or ""), row.status, row.message]
        for row in summary.rows
        if row.name in summary.mapped or row.needs_a_look
    ]
    if rows:
        print_table([["scene", "date", "status", ""], *rows], text_columns=4)
    echo(f"{summary.headline()}. The summary is {out.rstrip('/')}/summary.html")
