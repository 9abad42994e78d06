"""Nearest-neighbour resampling, which invents no value and leaves the noise as it is.

A pixel's source depends on its position alone, never on the box that it is read in.
"""

from functools import cached_property

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between, crs_of, has_control_points, same_crs
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.mosaic.views import SOURCE_PIXELS, View
from fuzzyseg.mosaic import Block, Mosaic, join_blocks

LATTICE = 16
"""Projections are computed at every so many pixels, and interpolated in between."""
LATTICE_ERROR = 0.01
# A centre exactly on a pixel's edge must not be decided by rounding.
EDGE = 1e-6
TARGET_PIXELS = 1 << 19
OUTLINE_POINTS = 17


def on_grid(source: Mosaic, grid: Grid) -> Mosaic:
    """The source on another grid, and nodata where it has no pixel."""
    if source.grid.shape == grid.shape and (source.grid == grid or _coincide(source.grid, grid)):
        return source if source.grid == grid else View([source], grid)
    return Warped([source], grid)


class Warped(View):
    @cached_property
    def footprints(self) -> tuple[Box, ...]:
        source, whole = self.parts[0], self.grid.box
        is_sparse = sum(box.size for box in source.footprints) < source.grid.size
        if not (is_sparse and source.grid.transform and self.grid.transform):
            return (whole,)
        return tuple(filter(None, (whole.overlap(self._around(box)) for box in source.footprints)))

    def _around(self, box: Box) -> Box:
        """Pixels that take in all that come from a box of the source."""
        whole, steps = self.grid.box, np.linspace(0, 1, OUTLINE_POINTS)
        y, x = (span.start + steps * (span.stop - span.start) for span in box[1:])
        columns, rows = between(self.parts[0].grid, self.grid, (x, y[:, np.newaxis]))
        spans = []
        for positions, size in zip((rows, columns), self.grid.shape[1:], strict=True):
            # So long a span may have been cut by the projection's edge, or go around a pole.
            if not np.isfinite(positions).all() or np.ptp(positions) > size / 2:
                spans.append(slice(0, size))
                continue
            margin = 2 + np.ptp(positions) / OUTLINE_POINTS
            spans.append(slice(int(positions.min() - margin), int(positions.max() + margin) + 1))
        is_cut = spans[1] == whole.x and not same_crs(self.parts[0].grid.crs, self.grid.crs)
        return whole if is_cut else Box(whole.z, *spans)

    def read(self, box: Box) -> Block:
        if box.size > TARGET_PIXELS:
            return self._in_halves(box)
        source = self.parts[0]
        inside, indices, spans = np.ones(box.shape, bool), [], []
        positions = _positions(self.grid, source.grid, box)
        for position, size in zip(positions, source.grid.shape, strict=True):
            position = position + EDGE
            within = (position >= 0) & (position < size)
            inside &= within
            if not inside.any():
                return self.empty(box)
            index = np.where(within, position, position[within].min()).astype(np.intp)
            spans.append(slice(int(index.min()), int(index.max()) + 1))
            indices.append(index - spans[-1].start)
        window = Box(*spans)
        if window.size > SOURCE_PIXELS:
            return self._in_halves(box)
        block = source.read(window)
        z, y, x = indices
        flat = (z * window.shape[1] + y) * window.shape[2] + x
        moved = block.rearranged(lambda part: part.reshape(*part.shape[:-3], -1).take(flat, -1))
        return moved.masked(inside)

    def _in_halves(self, box: Box) -> Block:
        axis = int(np.argmax(box.shape))
        start, stop = box[axis].start, box[axis].stop
        halves = [
            self.read(box._replace(**{Box._fields[axis]: span}))
            for span in (slice(start, (start + stop) // 2), slice((start + stop) // 2, stop))
        ]
        return join_blocks(halves, axis + 1)


def _positions(target: Grid, source: Grid, box: Box) -> list[np.ndarray]:
    """Where the centres of a box's pixels lie along the source's z, y and x."""
    z, y, x = np.ogrid[tuple(box)]
    if target.affine and source.affine:
        matrix = np.linalg.solve(source.affine, target.affine)
        return [a * x + b * y + c * z + d + 0.5 for a, b, c, d in matrix[2::-1]]
    is_curved = has_control_points(target) or has_control_points(source)
    if is_curved or not same_crs(crs_of(target), crs_of(source)):
        columns, rows = _interpolated(target, source, y.ravel(), x.ravel())[:, np.newaxis]
    else:
        columns, rows = between(target, source, (x + 0.5, y + 0.5))
    return [z + 0.5, rows, columns]


def _interpolated(target: Grid, source: Grid, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    def exact(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(*between(target, source, (x + 0.5, y + 0.5))))

    knots_y, knots_x = (np.arange(at[0] // LATTICE, at[-1] // LATTICE + 2) for at in (y, x))
    row, column = y // LATTICE - knots_y[0], x // LATTICE - knots_x[0]
    with np.errstate(invalid="ignore"):
        knots = exact(knots_y[:, np.newaxis] * LATTICE, knots_x * LATTICE)
        lines = knots[..., column] + np.diff(knots)[..., column] * (x % LATTICE / LATTICE)
        found = np.diff(lines, axis=1)[:, row]
        found *= (y % LATTICE / LATTICE)[:, np.newaxis]
        found += lines[:, row]

        # Cells at the edge of a projection, or across its cut, are computed pixel by pixel.
        centres = exact((knots_y[:-1, np.newaxis] + 0.5) * LATTICE, (knots_x[:-1] + 0.5) * LATTICE)
        edges = knots[:, 1:] + knots[:, :-1]
        error = np.abs((edges[..., 1:] + edges[..., :-1]) / 4 - centres).max(axis=0)
    if (rough := ~(error < LATTICE_ERROR)).any():
        at_y, at_x = np.nonzero(rough[row][:, column])
        found[:, at_y, at_x] = exact(y[at_y], x[at_x])
    return found


def _coincide(first: Grid, second: Grid) -> bool:
    """Whether two grids of one shape put their pixels in the same places."""
    if first.affine and second.affine:
        return np.allclose(first.affine, second.affine, atol=1e-3 * min(first.spacing))
    _, height, width = first.shape
    corners = np.array([0, width, 0]), np.array([0, 0, height])
    return np.allclose(between(first, second, corners), corners, rtol=0, atol=0.01)
