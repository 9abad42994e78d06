"""The area of a STAC search, in degrees."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from fuzzyseg.errors import InputError
from fuzzyseg.io.listing import is_vector
from fuzzyseg.io.locations import is_url
from fuzzyseg.params.input import Bounds, InputParams


def search_area(params: InputParams) -> Bounds | None:
    """`input.bbox`, or else the box around `input.area`, `mask` or `bounds`."""
    if params.bbox:
        return params.bbox
    bounds, crs = params.bounds, params.crs
    if (polygons := params.area or params.mask) and is_vector(polygons):
        import shapely

        from fuzzyseg.io.vector_files import read_vector_file

        features = read_vector_file(polygons)
        bounds, crs = tuple(shapely.total_bounds(features.geometries).tolist()), features.crs
    if not (bounds and crs):
        return None
    from rasterio.warp import transform_bounds

    return transform_bounds(crs, "EPSG:4326", *bounds)


def boxes_meet(ours: Bounds, theirs: Sequence[float]) -> bool:
    """A box may cross the antimeridian, and an item's may hold heights."""
    half = len(theirs) // 2
    west, south, east, north = *theirs[:2], *theirs[half : half + 2]
    spans = (ours[2] - ours[0]) % 360 or 360, (east - west) % 360 or 360
    side_by_side = (west - ours[0]) % 360 <= spans[0] or (ours[0] - west) % 360 <= spans[1]
    return side_by_side and south <= ours[3] and north >= ours[1]


def with_area_of_search(inputs: Sequence[str | Path], params: InputParams) -> InputParams:
    """The `bbox` in a search's address crops the map, as `input.bbox` does."""
    if params.bbox or len(inputs) != 1 or not is_url(url := str(inputs[0])):
        return params
    given = parse_qs(urlsplit(url).query).get("bbox", [""])[0].strip("[]").split(",")
    if len(given) != 4 or not is_search(url):
        return params
    try:
        return params.model_copy(update={"bbox": InputParams(bbox=given).bbox})
    except ValueError:
        raise InputError(f"The bbox of {url} is not west, south, east, north.") from None


def is_search(url: str) -> bool:
    return urlsplit(url).path.rstrip("/").endswith(("/search", "/items"))
