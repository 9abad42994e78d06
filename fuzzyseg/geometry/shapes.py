"""Polygons and lines from any CRS into a grid's pixels.

An edge is straight in its own CRS and bends in another, and a projection means nothing far from
its centre. So shapes are cut to the scene's surroundings and given more vertices before they are
moved. A scene with a pole, a projection's cut or the globe's rim is done in smaller boxes, and the
smallest of those pixel by pixel.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import (
    Points,
    crs_of,
    has_control_points,
    points_across,
    reproject,
    same_crs,
    subgrid,
    to_map,
    to_pixels,
)
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.longitude import period
from fuzzyseg.geometry.rings import joined_at_antimeridian
from fuzzyseg.geometry.tiles import Tiles

SAMPLES = 33
"""Along each side of a box, to see how the projection behaves in it."""
TOLERANCE = 0.002
"""Pixels by which an edge may miss its true curve."""
SMOOTH = 0.2
"""The most that the step between samples may change, as a share of the longest step."""
SMALLEST_BOX, LARGEST_BOX_IN_SPACE = 64, 512
OFF_THE_GRID = shapely.box(-3, -3, -2, -2)
"""Stands for a shape that lies elsewhere, so that its attributes still count."""

SingleParts = tuple[np.ndarray, np.ndarray]
"""Single polygons, lines or points, and the index of the shape that each came from."""


def shapes_in_pixels(shapes: np.ndarray, crs: str | None, grid: Grid) -> np.ndarray:
    """Valid shapes, with x in columns and y in rows. Their parts outside the grid may be cut off.

    A shape that has no usable geometry becomes None.
    """
    crs = crs or crs_of(grid)
    shapes = np.where(_is_usable(shapes), shapes, np.array(None))
    if period(crs) == 360:
        longitudes, _ = points_across(grid, crs, 3)
        shapes = joined_at_antimeridian(shapes, longitudes[1, 1])
    shapes = _repaired(shapes)

    is_affine = same_crs(crs, crs_of(grid)) and not (has_control_points(grid) or period(crs))
    by_vertex = (shapely.get_dimensions(shapes) < 1) | shapely.is_empty(shapes) | is_affine
    placed = np.full(len(shapes), OFF_THE_GRID)
    placed[by_vertex] = _moved(shapes[by_vertex], lambda points: to_pixels(grid, points, crs))
    if not by_vertex.all():
        parts, owners = single_parts(shapes[~by_vertex], np.flatnonzero(~by_vertex))
        placer = _Placer(shapely.STRtree(parts), owners, crs, grid)
        _merge(list(placer.pieces(grid.box._replace(z=slice(0, 1)))), placed)
    usable = _is_usable(placed)
    placed[usable] = _repaired(placed[usable])
    return np.where(_is_usable(placed), placed, np.array(None))


@dataclass(frozen=True)
class _Placer:
    tree: shapely.STRtree
    owners: np.ndarray
    crs: str | None
    grid: Grid

    def pieces(self, box: Box) -> Iterator[SingleParts]:
        """What of the shapes lies in a box, in the pixels of the whole grid."""
        part = subgrid(self.grid, box)
        samples = np.array(points_across(part, self.crs, SAMPLES))
        samples[:, ~np.isfinite(samples).all(axis=0)] = np.nan
        if np.isnan(samples).all():
            if max(box.shape) <= LARGEST_BOX_IN_SPACE:
                return
        elif not any(near.size for near, _ in self._near(self._around(samples, 3))):
            return
        elif _is_smooth(samples):
            left, bottom, right, top = bounds = self._around(samples, 1)
            lattice = np.meshgrid(*np.linspace((left, bottom), (right, top), SAMPLES).T)
            pixels = np.array(to_pixels(part, (lattice[0], lattice[1]), self.crs))
            if _is_smooth(pixels):
                step = min(right - left, top - bottom) / SAMPLES * _steps_per_edge(pixels)
                yield from self._projected(box, bounds, step)
                return
        if max(box.shape) <= SMALLEST_BOX:
            yield from self._pixel_by_pixel(box)
            return
        for quarter in Tiles.cubes(box.shape, math.ceil(max(box.shape) / 2)):
            yield from self.pieces(quarter.within(self.grid.box.within(box)))

    def _around(self, samples: np.ndarray, steps: int) -> np.ndarray:
        """The samples' bounds, with a margin of so many steps between samples."""
        longest = [np.nan_to_num(np.abs(np.diff(samples, axis=at))).max((1, 2)) for at in (1, 2)]
        margin = steps * np.max(longest, axis=0)
        least, greatest = np.nanmin(samples, (1, 2)), np.nanmax(samples, (1, 2))
        bounds = np.concatenate([least - margin, greatest + margin])
        if period(self.crs) == 360:
            bounds[1::2] = bounds[1::2].clip(min(least[1], -90), max(greatest[1], 90))
        return bounds

    def _near(self, bounds: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """The parts that may reach into some bounds, and by how much their x is beyond those."""
        turn = period(self.crs)
        for shift in turn * np.arange(-2, 3) if turn else [0.0]:
            yield self.tree.query(shapely.box(*bounds + np.array([shift, 0, shift, 0]))), shift

    def _projected(self, box: Box, bounds: np.ndarray, step: float) -> Iterator[SingleParts]:
        part, (_, top, left), (_, bottom, right) = subgrid(self.grid, box), box.start, box.stop

        def to_grid(points: Points) -> Points:
            x, y = to_pixels(part, points, self.crs)
            return x + left, y + top

        for near, shift in self._near(bounds):
            window = shapely.box(*bounds + np.array([shift, 0, shift, 0]))
            parts, owners = _clipped(self.tree.geometries[near], self.owners[near], window)
            parts = _moved(shapely.segmentize(parts, step), to_grid)
            parts, owners = single_parts(_repaired(parts), owners)
            if box.shape[1:] != self.grid.shape[1:]:
                parts, owners = _clipped(parts, owners, shapely.box(left, top, right, bottom))
            yield parts, owners

    def _pixel_by_pixel(self, box: Box) -> Iterator[SingleParts]:
        """Polygons become the pixels whose centres they hold, and lines become close points."""
        rows, columns = np.mgrid[box.y, box.x] + 0.5
        x, y = reproject(to_map(self.grid, (columns, rows)), crs_of(self.grid), self.crs)
        if not (shown := np.isfinite(x) & np.isfinite(y)).any():
            return
        bounds = np.array([x[shown].min(), y[shown].min(), x[shown].max(), y[shown].max()])
        outline = shapely.box(box.x.start, box.y.start, box.x.stop, box.y.stop)
        for near, shift in self._near(bounds):
            for shape, owner in zip(self.tree.geometries[near], self.owners[near], strict=True):
                if shapely.get_dimensions(shape) == 2:
                    shapely.prepare(shape)
                    found = _runs(shown & shapely.intersects_xy(shape, x + shift, y), box)
                else:
                    window = shapely.box(*bounds + np.array([shift, 0, shift, 0]))
                    step = np.ptp(bounds.reshape(2, 2), axis=0).max() / 100 / SMALLEST_BOX or 1
                    vertices = shapely.get_coordinates(shapely.segmentize(shape & window, step)).T
                    at = np.array(to_pixels(self.grid, (vertices[0], vertices[1]), self.crs))
                    at = np.floor(at[:, shapely.intersects_xy(outline, *at)]) + 0.5
                    found = shapely.points(np.unique(at, axis=1).T)
                yield found, np.full(len(found), owner)


def _runs(covered: np.ndarray, box: Box) -> np.ndarray:
    """A rectangle for each run of covered pixels in a row."""
    if covered.all():
        return np.array([shapely.box(box.x.start, box.y.start, box.x.stop, box.y.stop)])
    rows, edges = np.nonzero(np.diff(covered, axis=1, prepend=False, append=False))
    rows, edges = rows[::2] + box.y.start, edges + box.x.start
    return shapely.box(edges[::2], rows, edges[1::2], rows + 1)


def _is_smooth(samples: np.ndarray) -> bool:
    """Whether (2, rows, columns) coordinates are all finite, and neither jump nor turn sharply."""
    return bool(np.isfinite(samples).all()) and all(
        np.abs(np.diff(samples, 2, at)).max() < SMOOTH * np.abs(np.diff(samples, 1, at)).max()
        for at in (1, 2)
    )


def _steps_per_edge(pixels: np.ndarray) -> float:
    """How many steps between samples an edge can span. Its sag grows with its length squared."""
    bends = np.diff(pixels, 2, 1), np.diff(pixels, 2, 2), np.diff(np.diff(pixels, 1, 1), 1, 2)
    sag = sum(np.abs(bend).max() for bend in bends) / 8
    return max(math.sqrt(TOLERANCE / (sag + 1e-12)), 1 / 256)


def _merge(pieces: list[SingleParts], shapes: np.ndarray) -> None:
    """Put the union of each shape's pieces in its place."""
    if not pieces:
        return
    parts, owners = map(np.concatenate, zip(*pieces, strict=True))
    shapes[owners] = parts
    order = np.argsort(owners, kind="stable")
    found, starts, counts = np.unique(owners[order], return_index=True, return_counts=True)
    for at in np.flatnonzero(counts > 1):
        shapes[found[at]] = shapely.union_all(parts[order[starts[at] : starts[at] + counts[at]]])


def _clipped(parts: np.ndarray, owners: np.ndarray, window: shapely.Polygon) -> SingleParts:
    """Without the lines and points that remain where a polygon only touches the window."""
    cut, crossing = parts.copy(), ~shapely.covers(window, shapely.envelope(parts))
    cut[crossing] = shapely.intersection(parts[crossing], window)
    cut, origins = single_parts(cut, np.arange(len(cut)))
    kept = shapely.get_dimensions(cut) == shapely.get_dimensions(parts)[origins]
    return cut[kept], owners[origins[kept]]


def single_parts(shapes: np.ndarray, owners: np.ndarray) -> SingleParts:
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, origins = shapely.get_parts(shapes, return_index=True)
        owners = owners[origins]
    return shapes[~shapely.is_empty(shapes)], owners[~shapely.is_empty(shapes)]


def _moved(shapes: np.ndarray, move: Callable[[Points], Points]) -> np.ndarray:
    x, y = shapely.get_coordinates(shapes).T
    return (
        shapely.set_coordinates(shapes.copy(), np.column_stack(move((x, y)))) if x.size else shapes
    )


def _is_usable(shapes: np.ndarray) -> np.ndarray:
    return np.isfinite(shapely.bounds(shapes)).all(axis=1)


def _repaired(shapes: np.ndarray) -> np.ndarray:
    shapes, broken = shapes.copy(), ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes
