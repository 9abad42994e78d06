"""Examples from points, lines and polygons."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.examples.drawing import (
    BACKGROUND,
    REGION_SIDE,
    Drawn,
    EarlierDraws,
    draw_from,
    gather,
    quota_for,
)
from fuzzyseg.examples.examples import EXAMPLE_PIXEL, Examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.class_fields import CLASS_FIELD, as_number, field_key, is_blank, read_classes
from fuzzyseg.io.coded_raster import reading_tiles
from fuzzyseg.io.vectors import VectorLayer
from fuzzyseg.legend import name_key
from fuzzyseg.params.evaluate import EvaluateParams


def from_features(
    features: VectorLayer,
    source: str,
    params: EvaluateParams,
    executor: Executor,
    earlier: EarlierDraws | None,
) -> Examples:
    grid, geometries = features.grid, features.geometries
    codes, names, numbers = classes_in(features.columns, len(geometries), params, source)
    has_planes = features.planes is not None or not grid.is_volume
    is_point = (shapely.get_dimensions(geometries) == 0) & has_planes
    kind = "point" if is_point.all() else "polygon" if not is_point.any() else "feature"
    quota, scene = quota_for(names), _outline(grid.box)
    areas = np.flatnonzero(~is_point & (codes > 0))
    on_scene = areas[shapely.intersects(geometries[areas], scene)]
    drawn = np.zeros(0, EXAMPLE_PIXEL)
    if len(on_scene):
        has_background = params.background and len(names) == 1
        names = (*names, BACKGROUND) if has_background else names
        drawn = _from_polygons(
            features, codes * ~is_point, has_background, quota, executor, earlier
        )

    # A polygon that covers no pixel's centre, or that the draw passed over, counts as a point.
    missed, points = np.setdiff1d(on_scene, drawn["example"] - 1), geometries.copy()
    points[missed] = shapely.point_on_surface(shapely.intersection(geometries[missed], scene))
    chosen = np.union1d(np.flatnonzero(is_point & (codes > 0)), missed)
    places, owners = shapely.get_coordinates(points[chosen], return_index=True)
    owners = chosen[owners]
    planes = np.full(len(geometries), grid.shape[0] // 2)
    planes = planes if features.planes is None else features.planes
    places = np.column_stack([planes[owners], places[:, ::-1]])
    inside = grid.box.holds(places.T)
    pixels = np.zeros(np.count_nonzero(inside), EXAMPLE_PIXEL)
    pixels["pixel"], pixels["code"] = places[inside], codes[owners[inside]] - 1
    pixels["example"] = owners[inside] + 1
    kept = gather([(pixels, np.random.default_rng(0).random(len(pixels)))], quota)
    found = np.concatenate([drawn, kept])
    off_scene = int(np.count_nonzero(~inside)) + len(areas) - len(on_scene)
    found = found[np.argsort(found["example"], kind="stable")]
    # The user counts the features that have no geometry too.
    is_feature = found["example"] > 0
    found["example"][is_feature] = features.numbers[found["example"][is_feature] - 1]
    return Examples(found, names, ((source, kind),), off_scene, numbers)


def _from_polygons(
    features: VectorLayer,
    codes: np.ndarray,
    has_background: bool,
    quota: int,
    executor: Executor,
    earlier: EarlierDraws | None,
) -> np.ndarray:
    """Example pixels of the features whose code is not 0."""
    geometries, tiles = features.geometries, reading_tiles(features)
    tree = shapely.STRtree(geometries)
    boxes = [
        box
        for box in tiles
        if has_background or codes[tree.query(_outline(box), "intersects")].any()
    ]
    # A polygon's pixels repeat one another, so its share grows only with its side.
    sizes = np.sqrt(np.maximum(shapely.area(geometries), shapely.length(geometries)) + 1)
    draw = partial(_draw_polygons, features, codes, sizes, has_background, quota)
    if earlier is not None and not features.grid.is_volume:
        traits = np.column_stack([codes, shapely.to_wkb(geometries)])
        draw = partial(_draw_if_changed, earlier, draw, tree, traits, (has_background, quota))
    return gather(executor.map(draw, boxes, "Reading examples"), quota)


def _outline(box: Box) -> shapely.Polygon:
    return shapely.box(box.x.start, box.y.start, box.x.stop, box.y.stop)


def _draw_if_changed(
    earlier: EarlierDraws,
    draw: Callable[[Box], Drawn],
    tree: shapely.STRtree,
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
    features: VectorLayer,
    codes: np.ndarray,
    sizes: np.ndarray,
    has_background: bool,
    quota: int,
    box: Box,
) -> Drawn:
    owners = features.stored((0,), box)[0].ravel()
    burnt = np.append(2 * has_background, codes)[owners]
    places = np.flatnonzero(burnt)
    pixels, keys = draw_from(
        box, places, burnt[places] - 1, np.append(1, sizes)[owners[places]], quota
    )
    owner = owners.reshape(box.shape)[*(pixels["pixel"] - box.start).T]
    squares = np.ravel_multi_index(tuple((pixels["pixel"] // REGION_SIDE).T), features.grid.shape)
    pixels["example"] = np.where(owner, owner, -squares)
    return pixels, keys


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
