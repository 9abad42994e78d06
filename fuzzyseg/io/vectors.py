"""Polygons, lines and points with their attributes, placed on a grid and burnt into it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from shapely.errors import ShapelyError

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import WGS84, counts_pixels, crs_of, reproject, to_map
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.shapes import shapes_in_pixels
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import Band
from fuzzyseg.io.gdal import environment
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.listing import shapefile_parts, split_layer
from fuzzyseg.io.locations import absolute, reading
from fuzzyseg.io.points import Features
from fuzzyseg.io.vector_files import read_vector_file
from fuzzyseg.redaction import redact

MOST_BOXES = 1000
CELL = 512
WGS84_WITH_HEIGHTS = "EPSG:4979"


class VectorLayer(ChunkedMosaic):
    """As a mosaic, it holds the number, from 1, of the last feature that covers each pixel.

    It is burnt in fixed cells, so no pixel depends on the box that it is read in.
    """

    def __init__(
        self,
        name: str,
        grid: Grid,
        geometries: np.ndarray,
        columns: dict[str, np.ndarray],
        planes: np.ndarray | None = None,
    ) -> None:
        super().__init__(name, grid, np.dtype(np.int32), [Band(0, "feature")])
        self.geometries = geometries
        """Shapely geometries, valid and not empty, with x in columns and y in rows. What lies
        outside the grid may have been cut off."""
        self.columns = columns
        self.numbers = np.arange(1, len(geometries) + 1)
        """Each feature's place in its source, which may hold others that have no geometry."""
        self.planes = planes
        """The z of each feature of a volume. Without it, features pierce every plane."""
        self.lease = Lease()
        self.chunk = 1, CELL, CELL

    def burn(self, values: Sequence | np.ndarray, box: Box, fill: float = 0) -> np.ndarray:
        """(z, y, x): each feature's value at the pixels whose centres it covers, or it lies in."""
        numbers = self.stored((0,), box)[0]
        burnt = np.asarray(values)[numbers - 1]
        burnt[numbers == 0] = fill
        return burnt

    @cached_property
    def source_boxes(self) -> tuple[Box, ...]:  # type: ignore[override]
        """Around each feature, or around all if they are many."""
        is_many = len(self.geometries) > MOST_BOXES
        bounds = (shapely.total_bounds if is_many else shapely.bounds)(self.geometries)
        whole = self.grid.box
        corners = np.clip(bounds.reshape(-1, 4), -2, max(self.grid.shape) + 2).astype(int).tolist()
        boxes = (
            Box(whole.z, slice(top - 1, bottom + 2), slice(left - 1, right + 2))
            for left, top, right, bottom in corners
        )
        return tuple(filter(None, map(whole.overlap, boxes)))

    def covers_an_area(self) -> bool:
        """Whether any polygon overlaps the grid."""
        scene = shapely.box(0, 0, self.grid.shape[2], self.grid.shape[1])
        return bool(shapely.area(self.geometries[self._tree.query(scene, "intersects")]).any())

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        if self.planes is not None:
            return super().stored(indices, box)
        return super().stored(indices, box._replace(z=slice(0, 1))).repeat(box.shape[0], axis=1)

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        return (self._burn_cell(box)[np.newaxis, np.newaxis] for box in boxes)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometries)

    def _burn_cell(self, cell: Box) -> np.ndarray:
        (plane, top, left), (_, bottom, right) = cell.start, cell.stop
        bounds = left - 1, top - 1, right + 1, bottom + 1
        near = np.sort(self._tree.query(shapely.box(*bounds)))
        if self.planes is not None:
            near = near[self.planes[near] == plane]
        numbers = np.zeros(cell.shape[1:], np.int32)
        is_point = shapely.get_dimensions(self.geometries[near]) == 0

        # Clipping keeps a coastline from being converted whole for every cell.
        clipped = shapely.clip_by_rect(self.geometries[near[~is_point]], *bounds)
        parts, owners = shapely.get_parts(clipped, return_index=True)
        shown = ~shapely.is_empty(parts)
        if shown.any():
            shapes = zip(parts[shown], (near[~is_point][owners[shown]] + 1).tolist(), strict=True)
            with environment():
                rasterize(shapes, out=numbers, transform=Affine.translation(left, top))

        points, owners = shapely.get_coordinates(self.geometries[near[is_point]], return_index=True)
        x, y = (np.floor(points).astype(int) - (left, top)).T
        inside = (x >= 0) & (x < right - left) & (y >= 0) & (y < bottom - top)
        np.maximum.at(numbers, (y[inside], x[inside]), near[is_point][owners[inside]] + 1)
        return numbers


def read_features(path: str | Path, grid: Grid) -> VectorLayer:
    """The features of a vector file or a table of points. Those without a place are left out."""
    return placed_on(grid, read_vector_file(str(path), grid.is_volume), str(path))


def placed_on(grid: Grid, features: Features, location: str) -> VectorLayer:
    """`location` is where `read_vector_file` read them."""
    given, _ = split_layer(location)
    with reading(given):
        layer = _placed(redact(given), grid, features.on_cut(grid))
    layer.sources = (absolute(given), *shapefile_parts(absolute(given)))
    return layer


def as_features(given: Any, grid: Grid, name: str) -> VectorLayer:
    """The shapes of a GeoDataFrame, a GeoSeries, GeoJSON, anything like it, or a list of those.

    Coordinates without a CRS are read as in a file that names none.
    """
    try:
        crs = _crs_of_shapes(given)
        geometries = shapely.force_2d(np.array(list(_shapes(given)), object))
    except (AttributeError, KeyError, TypeError, ValueError, ShapelyError) as error:
        raise InputError(f"Cannot read {name} as geometries: {error!r}. Give polygons.") from None
    return _placed(name, grid, Features(geometries, _columns_of(given), crs))


def _columns_of(given: Any) -> dict[str, np.ndarray]:
    if hasattr(given, "columns"):  # A GeoDataFrame.
        table = given.drop(columns=given.geometry.name).astype(object)
        return {str(title): cells.to_numpy(na_value=None) for title, cells in table.items()}
    geojson = getattr(given, "__geo_interface__", given)
    features = geojson.get("features", [geojson]) if isinstance(geojson, Mapping) else geojson
    if not isinstance(features, list | tuple) or not all(map(_is_feature, features)):
        return {}
    rows = [feature.get("properties") or {} for feature in features]
    titles = dict.fromkeys(title for row in rows for title in row)
    return {title: np.fromiter((row.get(title) for row in rows), object) for title in titles}


def _is_feature(given: Any) -> bool:
    return isinstance(given, Mapping) and given.get("type") == "Feature"


def _crs_of_shapes(given: Any) -> str | None:
    if isinstance(given, list | tuple):
        if len(known := set(map(_crs_of_shapes, given)) - {None}) > 1:
            raise ValueError("they are in several CRSs")
        return next(iter(known), None)
    if isinstance(given, Mapping):
        return (given.get("crs") or {}).get("properties", {}).get("name")
    crs = getattr(given, "crs", None)
    return crs.to_wkt() if crs and hasattr(crs, "to_wkt") else crs or None


def _shapes(given: Any) -> Iterator[shapely.Geometry | None]:
    if given is None or isinstance(given, shapely.Geometry):
        yield given
    elif isinstance(given, list | tuple | np.ndarray):
        yield from (shape for each in given for shape in _shapes(each))
    elif hasattr(given, "total_bounds"):  # GeoPandas.
        yield from given.geometry
    else:
        geojson = getattr(given, "__geo_interface__", given)
        inner = {"FeatureCollection": "features", "Feature": "geometry"}.get(geojson["type"])
        yield from _shapes(geojson[inner]) if inner else [shapely.geometry.shape(geojson)]


def _placed(name: str, grid: Grid, features: Features) -> VectorLayer:
    if not features.in_pixels:
        system = CoordinateSystem.of(features.geometries, features.crs, grid)
        features = features._replace(geometries=system.in_pixels(features.geometries, grid))
    placed = ~shapely.is_missing(features.geometries)
    if not placed.any():
        raise InputError(f"{name} holds no feature with a place on the scene's map. Add some.")
    if not placed.all():
        logging.getLogger("fuzzyseg").warning(
            "%d of the %d features of %s have no usable geometry, and are left out.",
            np.count_nonzero(~placed),
            len(placed),
            name,
        )
    geometries, columns, _, planes, _ = features.take(placed)
    layer = VectorLayer(name, grid, geometries, columns, planes)
    layer.numbers = np.flatnonzero(placed) + 1
    return layer


class CoordinateSystem(NamedTuple):
    """What a file's coordinates turn out to be in, whatever it declares."""

    crs: str | None
    y_sign: int

    @classmethod
    def of(cls, geometries: np.ndarray, declared: str | None, grid: Grid) -> Self:
        x, y = shapely.get_coordinates(geometries).T
        could_be_degrees = 2 * np.count_nonzero((np.abs(x) > 360) | (np.abs(y) > 90)) < len(x)
        # GeoJSON that names no CRS claims degrees, whatever it holds.
        is_claimed = declared in (WGS84, WGS84_WITH_HEIGHTS)
        crs = None if is_claimed and len(x) and not could_be_degrees else declared
        # A GIS shows a plain picture below its x axis.
        system = cls(crs, -1 if counts_pixels(grid) and (y <= 0).all() else 1)
        is_in_doubt = crs is None and could_be_degrees and crs_of(grid)
        if is_in_doubt and not _touch(system.in_pixels(geometries, grid), grid):
            return system._replace(crs=WGS84)
        return system

    def in_pixels(self, geometries: np.ndarray, grid: Grid) -> np.ndarray:
        if self.y_sign < 0:
            geometries = shapely.transform(geometries, lambda at: at * (1, -1))
        return shapes_in_pixels(geometries, self.crs, grid)

    def from_pixels(self, pixels: np.ndarray, grid: Grid) -> np.ndarray:
        """The reverse of `in_pixels`, for (point, 2) columns and rows."""
        x, y = reproject(to_map(grid, (pixels[:, 0], pixels[:, 1])), crs_of(grid), self.crs)
        return np.column_stack([x, y * self.y_sign])


def _touch(geometries: np.ndarray, grid: Grid) -> bool:
    return bool(shapely.intersects(geometries, shapely.box(0, 0, *grid.shape[:0:-1])).any())
