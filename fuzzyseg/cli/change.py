"""`fuzzyseg change`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fuzzyseg.cli import options
from fuzzyseg.cli.display import print_summary, progress_bar


def change(
    before: Annotated[
        str, Argument(metavar="BEFORE", help="The earlier date. The map lies on its grid.")
    ],
    after: Annotated[str, Argument(metavar="AFTER", help="The later date, with the same bands.")],
    out: options.Out,
    classes: Annotated[
        str | None, Option(metavar="N|auto", help="Also find so many classes, and their changes.")
    ] = None,
    examples: options.Examples = None,
    method: options.Method = None,
    truth: options.Truth = None,
    zones: options.Zones = None,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="A model.json of classes, or of an earlier change map."),
    ] = None,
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
    """Map what changed between two dates.

    Class 1 is unchanged, and 2 changed.
    With --classes, --examples or a --model of classes, also say what changed into what.
    """
    request = options.request_from(before, locals() | {"preset": None})
    from fuzzyseg.commands.change_run import run_change

    with progress_bar() as progress:
        metrics = run_change(request, after, classes is not None, progress).metrics
    print_summary(metrics, out)
