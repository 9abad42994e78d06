"""The flow that keeps the maps of a folder of scenes up to date."""

from contextlib import ExitStack
from functools import wraps
from typing import Annotated, Any

from prefect import State, flow
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote
from typer import Argument, Exit, Option, echo

from flows.command import PARAMS, ParamsFile, run_command
from flows.restart import end_with_schedule
from flows.server import temporary_server
from fuzzyseg.pipeline import InputError, ReprocessRequest, load_params
from tasks import versions
from tasks.artifacts import progress_artifact
from tasks.dataset import find_stale, list_scenes, reprocess_scene, settle_model, summarise

OUT = "data/dataset"
DETAILED_SCENES = 20
"""Only a run's last scenes get a task per stage, since tasks cost more than a small scene."""

Scenes = Annotated[
    str | None,
    Argument(
        metavar="[SCENES]", help="A folder, s3:// prefix or STAC search; else project.scenes."
    ),
]
Out = Annotated[str, Option(metavar="DIR", help="The folder for the results.")]
Refit = Annotated[bool, Option("--refit", help="Fit the shared model again.")]
Previous = Annotated[
    str | None, Option(metavar="FILE", help="Refit, keeping this model.json's class numbers.")
]
Examples = Annotated[
    list[str] | None, Option(metavar="FILE", help="Your own classes; else project.examples.")
]
Zones = Annotated[
    str | None, Option(metavar="FILE", help="Polygons to sum areas by; else project.zones.")
]
Record = Annotated[bool, Option("--record", help="Keep the results as a DVC version.")]
Pull = Annotated[bool, Option("--pull", help="First pull the data that .dvc files name.")]
Push = Annotated[bool, Option("--push", help="Push each version to the DVC and git remotes.")]


@flow
def reprocess(
    scenes: Scenes = None,
    out: Out = OUT,
    params_file: ParamsFile = PARAMS,
    refit: Refit = False,
    previous: Previous = None,
    record: Record = False,
    pull: Pull = False,
    push: Push = False,
    examples: Examples = None,
    zones: Zones = None,
) -> State:
    """Map every new or changed scene, once. It fails, with status 1, if any scene does."""
    request = checked(**locals())
    end_with_schedule()
    if pull:
        versions.pull_data()
    with progress_artifact() as progress, ExitStack() as held:
        dataset = list_scenes(quote(request), quote(held))
        settle_model(quote(dataset))
        stale = find_stale(quote(dataset))
        for done, name in enumerate(stale, 1):
            with dataset.carrying_on(name):
                reprocess_scene(quote(dataset), name, len(stale) - done < DETAILED_SCENES)
            progress("Scenes", done, len(stale))
        summary = summarise(quote(dataset))
        if (record or push) and summary.rows:
            versions.record_version(out, params_file, summary.caption())
    if push:
        versions.push_versions()
    return (Failed if summary.counts["failed"] else Completed)(message=summary.headline())


def checked(
    out: str, params_file: str, record: bool, pull: bool, push: bool, **others: Any
) -> ReprocessRequest:
    """What the flow's arguments ask for. Commands call it first, before any server starts."""
    request = ReprocessRequest.of_project(load_params(params_file), out, **others)
    if record or pull or push:
        versions.check_project(out, with_remote=pull or push)
    return request


@wraps(reprocess.fn)  # The command takes its options and its help from the flow.
def main(**arguments: Any) -> None:
    checked(**arguments)
    with temporary_server():
        state = reprocess(**arguments, return_state=True)
    if isinstance(error := state.result(raise_on_failure=False), InputError | OSError):
        raise error
    echo(state.message)
    raise Exit(0 if state.is_completed() else 1)


if __name__ == "__main__":
    run_command(main)
