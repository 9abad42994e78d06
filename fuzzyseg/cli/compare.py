"""`fuzzyseg compare`."""

from typing import Annotated

from typer import Option, echo

from fuzzyseg.cli import options
from fuzzyseg.cli.display import print_table, progress_bar

Methods = Annotated[
    list[str] | None,
    Option(
        "--methods",
        "--method",
        metavar="A,B",
        help="The methods to try. Without this or --grid: hmrf, flicm, frfcm and fcm.",
    ),
]
Grid = Annotated[
    list[str] | None,
    Option(metavar="KEY=A,B", help="Values to try, such as segment.window=3,5. Repeatable."),
]
Noises = Annotated[
    list[str] | None,
    Option(
        metavar="KIND=A,B",
        help="Add gaussian, impulse or speckle noise, such as impulse=2%,10%. Repeatable.",
    ),
]
Seeds = Annotated[int, Option(metavar="N", min=1, max=1000, help="Repeats of each trial.")]
Crop = Annotated[
    str | None,
    Option(
        metavar="COLUMN,ROW,WIDTH,HEIGHT",
        help="The pixels to compare on. A large mosaic is otherwise cropped for you.",
    ),
]
Classes = Annotated[
    str | None, Option(metavar="N", help="If not given, the truth's count, or else chosen once.")
]


def compare(
    inputs: options.Inputs,
    out: options.Out,
    methods: Methods = None,
    grid: Grid = None,
    noise: Noises = None,
    seeds: Seeds = 1,
    crop: Crop = None,
    truth: options.Truth = None,
    classes: Classes = None,
    preset: options.Preset = None,
    area: options.Area = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    params: options.ParamsFile = None,
    settings: options.Settings = None,
    workers: options.Workers = None,
    device: options.Device = None,
) -> None:
    """Try methods and settings side by side.

    It writes a page that compares them, and the winner's params.yaml.
    """
    from fuzzyseg.commands.compare import CompareRequest, compare, parse_grid, parse_noises
    from fuzzyseg.params.input import InputParams
    from fuzzyseg.params.loading import validated
    from fuzzyseg.report.page import percent

    request = CompareRequest(
        inputs,
        out,
        options.params_from(
            params, preset, settings, classes=classes, area=area, bands=bands, nodata=nodata
        ),
        parse_grid([*(f"segment.method={names}" for names in methods or ()), *(grid or ())]),
        parse_noises(noise or ()),
        seeds,
        truth,
        validated(InputParams, {"crop": crop}).crop,
        options.resources_from(workers=workers, device=device),
    )
    with progress_bar() as progress:
        comparison = compare(request, progress)
    formats = {"bits_saved": ".3f", "iterations": ".0f", "seconds": ".3f"}
    noises = comparison.tabulated_noises
    rows = [
        [entry.variant.name, percent(entry.overall("error").mean, 2)]
        + [percent(entry.outcomes[noise].figure("error").mean, 2) for noise in noises]
        + [f"{entry.overall(measure).mean:{form}}" for measure, form in formats.items()]
        for entry in comparison.ranking
    ]
    header = ["setting", "error", *map(str, noises), "bits saved", "iterations", "seconds"]
    print_table([header, *rows])
    echo(comparison.rule)
    echo(f"{comparison.headline} Results are in {out}")
