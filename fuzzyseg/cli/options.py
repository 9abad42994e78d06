"""Options that several commands share, and their way into parameters."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from fuzzyseg.chain.request import Request
    from fuzzyseg.params import Params
    from fuzzyseg.params.resources import Resources

# Inputs and --out are text, because a Path would fold the two slashes of a URL into one.
Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT",
        help="Images, folders of them or of satellite downloads, URLs, or a STAC search.",
    ),
]
Out = Annotated[str, Option("--out", "-o", metavar="DIR", help="The folder for the results.")]
Classes = Annotated[
    str | None, Option(metavar="N|auto", help="The number of classes; auto if not given.")
]
Method = Annotated[
    str | None, Option(metavar="NAME", help="hmrf (the default), flicm, fcm, frfcm and others.")
]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="remote-sensing, sar, ct, mri or industrial.")
]
Truth = Annotated[
    str | None, Option(metavar="FILE", help="A raster, polygons or points to score against.")
]
Examples = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Points, polygons or a raster of your own classes. Repeatable."),
]
Zones = Annotated[
    str | None, Option(metavar="FILE", help="Polygons to sum the areas by, into zones.csv.")
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="Label with a saved model.json instead of fitting.")
]
Area = Annotated[
    str | None,
    Option(metavar="FILE", help="Polygons to clip the map to. 'FILE|NAME' picks one of them."),
]
Bands = Annotated[
    str | None, Option(metavar="1,2,3", help="The bands to use, by number from 1 or by name.")
]
Nodata = Annotated[str | None, Option(metavar="VALUE", help="A value that marks missing pixels.")]
ParamsFile = Annotated[
    Path | None, Option("--params", metavar="FILE", help="Parameters in a YAML file.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any key that `fuzzyseg params` lists. Repeatable."),
]
Tile = Annotated[
    int | None, Option(metavar="N", min=1, help="The side, in pixels, of the pieces worked on.")
]
Workers = Annotated[
    int | None, Option(metavar="N", min=1, help="Threads; one per core if not given.")
]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The most memory to use, such as 2GB.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the tiles on a dask.distributed cluster.")
]
Device = Annotated[str | None, Option(metavar="cpu|cuda", help="cuda labels on an NVIDIA GPU.")]


def overrides_from(settings: Iterable[str] | None = None, **options: str | None) -> dict[str, Any]:
    """Dotted keys for `--set` and the options in `PARAMETER_OF`."""
    from fuzzyseg.params.command import PARAMETER_OF
    from fuzzyseg.params.loading import joined, parse_settings

    named = {PARAMETER_OF[name]: value for name, value in _given(options).items()}
    return joined(parse_settings(settings or ()), named)


def params_from(
    file: Path | None = None,
    preset: str | None = None,
    settings: Iterable[str] | None = None,
    **options: str | None,
) -> "Params":
    from fuzzyseg.params.loading import load_params

    return load_params(file, preset, overrides_from(settings, **options))


def request_from(image: Any, given: Mapping[str, Any]) -> "Request":
    """`given` are the arguments of `run`, `change` or `reprocess`, by name."""
    from fuzzyseg.params.command import PARAMETER_OF, Command

    def picked(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    params = params_from(
        given["params"], given["preset"], given["settings"], **picked(*PARAMETER_OF)
    )
    resources = resources_from(**picked("tile", "workers", "memory", "scheduler", "device"))
    from fuzzyseg.chain.request import Request  # Only now, so that a mistake is told at once.

    files = picked("truth", "model", "examples", "zones")
    # The report's advice must not contradict these two.
    command = Command(options=tuple(_given(picked("classes", "method"))))
    return Request(image, given["out"], params, resources, **files, command=command)


def resources_from(**options: object) -> "Resources":
    """From `tile`, `workers`, `memory`, `scheduler` and `device`."""
    from fuzzyseg.kernels import kernels_for
    from fuzzyseg.params.loading import validated
    from fuzzyseg.params.resources import Resources

    resources = validated(Resources, _given(options))
    kernels_for(resources.device)  # Refuses a missing GPU before any work.
    return resources


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
