"""`fuzzyseg run`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fuzzyseg.cli import options
from fuzzyseg.cli.display import print_summary, print_table, progress_bar

if TYPE_CHECKING:
    from fuzzyseg.chain.request import Request


def run(
    inputs: options.Inputs,
    out: options.Out,
    classes: options.Classes = None,
    method: options.Method = None,
    preset: options.Preset = None,
    examples: options.Examples = None,
    truth: options.Truth = None,
    zones: options.Zones = None,
    model: options.Model = None,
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
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan, without reading pixels or writing.")
    ] = False,
) -> None:
    """Make a class map of an image, a mosaic or downloads.

    It writes labels.tif for your GIS, classes.csv with the hectares, and report.html.

    \b
      fuzzyseg run downloads/ --classes 5 --out map
      fuzzyseg run downloads/ --examples fields.gpkg --area district.gpkg --out map
    """
    request = options.request_from(inputs, locals())
    from fuzzyseg.chain.run import run

    if dry_run:
        return _print_forecast(request)
    with progress_bar() as progress:
        metrics = run(request, progress).metrics
    print_summary(metrics, out)


def _print_forecast(request: "Request") -> None:
    from fuzzyseg.chain.forecast import forecast
    from fuzzyseg.execute.planning import readable

    expected = forecast(request)
    plan, first_axis = expected.plan, 0 if expected.mosaic.grid.is_volume else 1
    size, tile, halo = (
        " × ".join(f"{side:,}" for side in sides[first_axis:])
        for sides in (plan.tiles.shape, plan.tiles.tile, plan.halo)
    )
    free = "" if expected.free_disk is None else f", with {readable(expected.free_disk)} free"
    rows = [
        ("mosaic", f"{size} pixels, {len(expected.mosaic.band_names)} band(s)"),
        ("classes", f"{expected.classes}"),
        ("tiles", f"{len(plan.tiles):,} of {tile} pixels"),
        ("halo", f"{halo} pixels"),
        ("workers", f"{plan.workers}"),
        ("memory", f"about {readable(expected.memory)}"),
        ("disk", f"about {readable(expected.disk)}{free}"),
        ("time", f"about {timedelta(seconds=round(expected.seconds))} (h:mm:ss) on this machine"),
    ]
    print_table(rows, text_columns=2)
