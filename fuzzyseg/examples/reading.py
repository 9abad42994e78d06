"""Examples from points, polygons, tables, rasters and arrays, in memory that does not grow."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.categorical import CodedRaster, reading_tiles
from fuzzyseg.evaluate.fields import CLASS_FIELD, as_number, field_key, is_blank, read_classes
from fuzzyseg.examples.examples import EXAMPLE_PIXEL, Examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.georeference import between
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import as_mosaic, is_vector, open_codes
from fuzzyseg.io.categorical import aligned
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.masks import holds_geometries
from fuzzyseg.legend import name_key
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.params.input import InputParams

if TYPE_CHECKING:
    from fuzzyseg.io.vectors import VectorLayer

MOST_PIXELS = 4096
"""Drawn from each file, shared equally among its classes."""
LEAST_PER_CLASS = 64
REGION_SIDE = 32
"""A raster's regions are its polygons. But in one that labels most of its ground, a region may be
nearly all of its class, so large ones are cut into squares of this side."""
BACKGROUND = "background"
BLANKS = (0, 255, -1, -9999)
"""The commonest of these marks a raster's unlabelled ground, unless nodata is commoner still."""
SURVEYED_TILES = 64
TOUCHING = np.ones((3, 3, 3))

Drawn = tuple[np.ndarray, np.ndarray]
"""Example pixels, and their random keys. The lowest keys of each class are kept."""
EarlierDraws = dict[Triple, tuple[tuple, Drawn]]
"""By a tile's corner: all that decided the draw from its polygons, and that draw."""


def read_examples(
    given: Any,
    grid: Grid,
    params: EvaluateParams,
    executor: Executor | None = None,
    earlier: EarlierDraws | None = None,
) -> Examples:
    """From a path, a GeoDataFrame, GeoJSON, an array with 0 for none, or a list of those.

    Pass one `earlier` each time that an edited file is read, and only changed tiles are burnt.
    """
    read = partial(
        _read, grid=grid, params=params, executor=executor or Executor(), earlier=earlier
    )
    return Examples.joined([read(each) for each in as_list(given)])


def as_list(given: Any) -> list[Any]:
    if isinstance(given, list | tuple) and not any(isinstance(g, list | int) for g in given):
        return list(given)
    return [] if given is None else [given]


def paths_among(given: Any) -> list[str]:
    return [str(each) for each in as_list(given) if isinstance(each, str | os.PathLike)]


def _read(
    given: Any, grid: Grid, params: EvaluateParams, executor: Executor, earlier: EarlierDraws | None
) -> Examples:
    if isinstance(given, Examples):
        return given
    if holds_geometries(given):
        from fuzzyseg.io.vectors import as_features

        source = "the examples"
        return _from_features(as_features(given, grid, source), source, params, executor, earlier)
    if not isinstance(given, str | os.PathLike):
        return _from_raster(_array_on(given, grid), "the array of examples", params, executor, 0)
    given = str(given)
    source = file_name(given).name
    if is_vector(given):
        from fuzzyseg.io.vectors import read_features

        return _from_features(read_features(given, grid), source, params, executor, earlier)
    return _from_raster_file(given, source, grid, params, executor)


def _array_on(array: Any, grid: Grid) -> Mosaic:
    array = array if hasattr(array, "dtype") else np.asarray(array)
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3):
        raise InputError(
            "examples should be a file, a GeoDataFrame, or an array of class numbers with the "
            "image's shape and 0 for none."
        )
    array = array.clip(0) if array.dtype.kind in "if" else array  # −1 is a common mark for none.
    codes = as_mosaic(array, InputParams(detect_fill=False), None if grid.is_volume else 0)
    codes.name = "The array of examples"
    return aligned(codes, grid)


def _from_raster_file(
    path: str, source: str, grid: Grid, params: EvaluateParams, executor: Executor
) -> Examples:
    whole, on_scene = open_codes(path), open_codes(path, grid)
    tiles = reading_tiles(whole)
    # The file may be far larger than the scene, so only so many of its tiles are looked at.
    boxes = [tiles[at] for at in range(0, len(tiles), -(-len(tiles) // SURVEYED_TILES))]
    blank, notes = params.unlabelled, list[str]()
    if blank is None:
        counts = sum(executor.local.map(partial(_count_blanks, whole), boxes, "Reading examples"))
        blank = (None, *BLANKS)[int(np.argmax(counts))]
        if blank is not None and not params.background:
            notes = [f"In {source}, {blank} is taken as no example. See evaluate.unlabelled."]
    off_scene = 0
    if whole.grid != grid and whole.grid.transform and grid.transform:
        count = partial(_regions_outside, whole, grid, blank)
        off_scene = sum(executor.local.map(count, boxes, "Reading examples"))
    examples = _from_raster(on_scene, source, params, executor, blank)
    return replace(examples, off_scene=off_scene, notes=tuple(notes))


def _count_blanks(codes: Mosaic, box: Box) -> np.ndarray:
    """The pixels of nodata, and then those of each of `BLANKS`."""
    block = codes.read(box)
    blanks = ((block.values == value).all(axis=0) & block.valid for value in BLANKS)
    return np.array([np.count_nonzero(each) for each in (~block.valid, *blanks)])


def _regions_outside(codes: Mosaic, grid: Grid, blank: float | None, box: Box) -> int:
    from scipy import ndimage

    block = codes.read(box)
    regions, count = ndimage.label(block.valid & (block.values != blank).any(axis=0), TOUCHING)
    _, rows, columns = np.nonzero(regions)
    x, y = between(codes.grid, grid, (columns + box.x.start + 0.5, rows + box.y.start + 0.5))
    inside = (x >= 0) & (x < grid.shape[2]) & (y >= 0) & (y < grid.shape[1])
    return count - len(np.unique(regions[regions > 0][inside]))


def _from_raster(
    codes: Mosaic, source: str, params: EvaluateParams, executor: Executor, blank: float | None
) -> Examples:
    raster = CodedRaster.scan(
        codes, blank if params.unlabelled is None else params.unlabelled, executor
    )
    names, read = raster.names, raster.__getitem__
    if not names:
        return Examples(np.zeros(0, EXAMPLE_PIXEL), (), ((source, "region"),))
    if params.background and len(names) == 1:
        names, read = (*names, BACKGROUND), partial(_with_background, read)
    draw = partial(_draw_regions, read, codes.grid, _quota(names))
    pixels = _gather(executor.map(draw, reading_tiles(codes), "Reading examples"), _quota(names))
    return Examples(pixels, names, ((source, "region"),))


def _with_background(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return 2 - read(box)


def _draw_regions(read: Callable[[Box], np.ndarray], grid: Grid, quota: int, box: Box) -> Drawn:
    from scipy import ndimage

    codes = read(box)
    places = np.flatnonzero(codes)
    is_dense = 2 * len(places) > codes.size
    pixels, keys = _drawn(box, places, codes.ravel()[places] - 1, 1.0, quota)
    for code in np.unique(pixels["code"]):
        own = pixels["code"] == code
        regions = ndimage.label(codes == code + 1, TOUCHING)[0]
        found = regions[*(pixels["pixel"][own] - box.start).T]
        is_large = (np.bincount(regions.ravel())[found] > REGION_SIDE**2) & is_dense
        squares = np.ravel_multi_index(tuple((pixels["pixel"][own] // REGION_SIDE).T), grid.shape)
        # A region is numbered by one of its own pixels, which no other tile has.
        _, first, group = np.unique(
            np.where(is_large, -squares, found), return_index=True, return_inverse=True
        )
        heads = pixels["pixel"][own][first]
        pixels["example"][own] = np.ravel_multi_index(tuple(heads.T), grid.shape)[group]
    return pixels, keys


def _from_features(
    features: "VectorLayer",
    source: str,
    params: EvaluateParams,
    executor: Executor,
    earlier: EarlierDraws | None,
) -> Examples:
    import shapely

    grid, geometries = features.grid, features.geometries
    codes, names, numbers = classes_in(features.columns, len(geometries), params, source)
    has_planes = features.planes is not None or not grid.is_volume
    is_point = (shapely.get_dimensions(geometries) == 0) & has_planes
    kind = "point" if is_point.all() else "polygon" if not is_point.any() else "feature"
    quota, parts = _quota(names), []
    areas = np.flatnonzero(~is_point & (codes > 0))
    scene = shapely.box(0, 0, grid.shape[2], grid.shape[1])
    on_scene = areas[shapely.intersects(geometries[areas], scene)]
    missed = on_scene
    if len(on_scene):
        tiles = reading_tiles(features)
        boxes: Any = tiles
        if has_background := params.background and len(names) == 1:
            names = (*names, BACKGROUND)
        else:
            tree = shapely.STRtree(geometries[on_scene])
            boxes = [box for box in tiles if len(tree.query(_outline(box), "intersects"))]
        # A polygon's pixels repeat one another, so its share grows only with its side.
        sizes = np.sqrt(np.maximum(shapely.area(geometries), shapely.length(geometries)) + 1)
        draw = partial(_draw_polygons, features, codes * ~is_point, sizes, has_background, quota)
        if earlier is not None and not grid.is_volume:
            traits = np.column_stack([codes * ~is_point, shapely.to_wkb(geometries)])
            shared = has_background, quota
            draw = partial(
                _draw_if_changed, earlier, draw, shapely.STRtree(geometries), traits, shared
            )
        parts.append(_gather(executor.map(draw, boxes, "Reading examples"), quota))
        missed = np.setdiff1d(on_scene, parts[0]["example"] - 1)

    # A polygon that covers no pixel's centre, or that the draw passed over, counts as a point.
    points = geometries.copy()
    points[missed] = shapely.point_on_surface(shapely.intersection(geometries[missed], scene))
    chosen = np.union1d(np.flatnonzero(is_point & (codes > 0)), missed)
    places, owners = shapely.get_coordinates(points[chosen], return_index=True)
    owners = chosen[owners]
    planes = np.full(len(geometries), grid.shape[0] // 2)
    planes = planes if features.planes is None else features.planes
    places = np.column_stack([planes[owners], places[:, ::-1]])
    inside = ((places >= 0) & (places < grid.shape)).all(axis=1)
    pixels = np.zeros(np.count_nonzero(inside), EXAMPLE_PIXEL)
    pixels["pixel"], pixels["code"] = places[inside], codes[owners[inside]] - 1
    pixels["example"] = owners[inside] + 1
    parts.append(_gather([(pixels, np.random.default_rng(0).random(len(pixels)))], quota))
    found = np.concatenate(parts)
    off_scene = int(np.count_nonzero(~inside)) + len(areas) - len(on_scene)
    found = found[np.argsort(found["example"], kind="stable")]
    return Examples(found, names, ((source, kind),), off_scene, numbers)


def _outline(box: Box) -> Any:
    import shapely

    return shapely.box(box.x.start, box.y.start, box.x.stop, box.y.stop)


def _draw_if_changed(
    earlier: EarlierDraws,
    draw: Callable[[Box], Drawn],
    tree: Any,
    traits: np.ndarray,
    shared: tuple,
    box: Box,
) -> Drawn:
    """`traits` has a row for each feature in the tree."""
    near = np.sort(tree.query(_outline(box)))
    causes = *shared, near.tolist(), traits[near].tolist()
    if box.start not in earlier or earlier[box.start][0] != causes:
        earlier[box.start] = causes, draw(box)
    return earlier[box.start][1]


def _draw_polygons(
    features: "VectorLayer",
    codes: np.ndarray,
    sizes: np.ndarray,
    has_background: bool,
    quota: int,
    box: Box,
) -> Drawn:
    owners = features.stored((0,), box)[0].ravel()
    burnt = np.append(2 * has_background, codes)[owners]
    places = np.flatnonzero(burnt)
    pixels, keys = _drawn(
        box, places, burnt[places] - 1, np.append(1, sizes)[owners[places]], quota
    )
    owner = owners.reshape(box.shape)[*(pixels["pixel"] - box.start).T]
    squares = np.ravel_multi_index(tuple((pixels["pixel"] // REGION_SIDE).T), features.grid.shape)
    pixels["example"] = np.where(owner, owner, -squares)
    return pixels, keys


def _drawn(
    box: Box, places: np.ndarray, codes: np.ndarray, odds: np.ndarray | float, quota: int
) -> Drawn:
    """Of the flat `places` in a box. A pixel is drawn with the odds against it that are given."""
    keys = np.random.default_rng(box.start).standard_exponential(len(places)) * odds
    kept = _lowest(codes, keys, quota)
    pixels = np.zeros(len(kept), EXAMPLE_PIXEL)
    pixels["pixel"] = np.transpose(np.unravel_index(places[kept], box.shape)) + box.start
    pixels["code"] = codes[kept]
    return pixels, keys[kept]


def _lowest(codes: np.ndarray, keys: np.ndarray, quota: int) -> np.ndarray:
    kept = [np.zeros(0, int)]
    for code in np.flatnonzero(np.bincount(codes)):
        own = np.flatnonzero(codes == code)
        kept.append(own[np.argpartition(keys[own], quota)[:quota]] if len(own) > quota else own)
    return np.sort(np.concatenate(kept))


def _gather(parts: Iterable[Drawn], quota: int) -> np.ndarray:
    pixels, keys = np.zeros(0, EXAMPLE_PIXEL), np.zeros(0)
    for more, more_keys in parts:
        pixels, keys = np.concatenate([pixels, more]), np.concatenate([keys, more_keys])
        kept = _lowest(pixels["code"], keys, quota)
        pixels, keys = pixels[kept], keys[kept]
    return pixels


def _quota(names: Sequence[str]) -> int:
    return max(MOST_PIXELS // max(len(names), 1), LEAST_PER_CLASS)


def classes_in(
    columns: Mapping[str, Any], count: int, params: EvaluateParams, source: str
) -> tuple[np.ndarray, tuple[str, ...], dict[str, int]]:
    """Each feature's class from 1, the classes' names, and the numbers of those that have both."""
    keys = {field_key(name): name for name in columns}
    likely = [name for key, name in keys.items() if CLASS_FIELD.fullmatch(key) or key == "truth"]
    # The field that is named may be the truth's, or that of another file of examples.
    field = params.field if field_key(params.field or "") in keys or not likely else None
    if likely and not field and all(is_blank(cell) for name in likely for cell in columns[name]):
        return np.zeros(count, int), (), {}
    if params.background and not (likely or field):
        return np.ones(count, int), ("inside",), {}
    lacks_a_field = InputError(
        f"{source} has no class field. Its fields are: {', '.join(columns) or 'none'}. Add one "
        "called class, or name the one to use with --set evaluate.field=NAME."
    )
    try:
        codes, names = read_classes(columns, field, params.unlabelled, source)
    except InputError:
        if likely or field:
            raise
        raise lacks_a_field from None
    # A field that never repeats a value holds the features' own names or measurements.
    if not (likely or field) and len(names) == np.count_nonzero(codes):
        raise lacks_a_field
    return codes.astype(int), names, _numbers_beside(codes, names, map(columns.get, likely))


def _numbers_beside(codes: np.ndarray, names: Sequence[str], columns: Iterable) -> dict[str, int]:
    """From a second field, such as `class_id` beside `class_name`."""
    if any(as_number(name) is not None for name in names):
        return {}
    for cells in columns:
        pairs = {
            (code, as_number(str(cell))) for code, cell in zip(codes, cells, strict=True) if code
        }
        numbers = {name_key(names[code - 1]): number for code, number in pairs}
        if len(pairs) == len(set(numbers.values())) == len(names) and None not in numbers.values():
            return {key: int(number) for key, number in numbers.items() if number}
    return {}
