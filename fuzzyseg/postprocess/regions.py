"""Regions: pixels of one class, connected through their sides, within a tile and across tiles.

Both levels are the same problem. In a tile, runs that touch are joined into pieces; across the
mosaic, pieces that touch over a seam are joined into regions.

Each step on a tile is one compiled call. Threads take turns at the GIL between calls, and with
many short ones a second thread gained nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uint64

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.jit import compiled
from fuzzyseg.postprocess.runs import Runs, run_at


@dataclass(frozen=True)
class Joined:
    """Parts, such as runs or pieces, gathered into wholes."""

    whole_of: np.ndarray
    """For each part."""
    heads: np.ndarray
    """Each whole's first part."""

    @classmethod
    def of(cls, parts: int, links: np.ndarray) -> "Joined":
        """`links` are (pairs, 2) of parts."""
        parents = np.arange(parts)
        _unite(links, parents)
        return cls(parents, _number(parents))

    def combine(self, how: np.ufunc, parts: np.ndarray) -> np.ndarray:
        """Reduce the parts' values, or rows of values, to the wholes'."""
        if parts.ndim > 1:
            return np.stack([self.combine(how, column) for column in parts.T], axis=1)
        wholes = np.zeros(len(self.heads), parts.dtype) if how is np.add else parts[self.heads]
        how.at(wholes, self.whole_of, parts)
        return wholes


class Face(NamedTuple):
    """One side of a seam, flattened and run-length encoded."""

    starts: np.ndarray
    pieces: np.ndarray
    """Counted within the tile's border pieces."""

    def at(self, pixels: np.ndarray) -> np.ndarray:
        return self.pieces[np.searchsorted(self.starts, pixels, side="right") - 1]


class Border(NamedTuple):
    """The pieces of a tile that lie on a seam, and so may go on in the next tile."""

    pieces: np.ndarray
    faces: dict[tuple[int, bool], Face]
    """By axis, and by whether it is the far side."""


@dataclass(frozen=True)
class Pieces:
    """The regions of one tile, label 0 included."""

    runs: Runs
    joined: Joined
    classes: np.ndarray
    pixels: np.ndarray
    firsts: np.ndarray
    """The flat index in the mosaic of each one's first pixel."""
    box: Box
    mosaic_shape: Triple

    @classmethod
    def of(cls, labels: np.ndarray, box: Box, mosaic_shape: Triple) -> "Pieces":
        runs = Runs.of(labels)
        piece_of, heads, classes, pixels, firsts = _join_runs(*runs.arrays, box.start, mosaic_shape)
        return cls(runs, Joined(piece_of, heads), classes, pixels, firsts, box, mosaic_shape)

    def border(self) -> Border:
        box = self.box
        sides = [
            (axis, far)
            for axis, size in enumerate(self.mosaic_shape)
            for far, is_seam in ((False, box.start[axis] > 0), (True, box.stop[axis] < size))
            if is_seam
        ]
        wanted = np.array(sides, np.intp).reshape(-1, 2)
        border, starts, pieces, ends = _list_faces(
            *self.runs.arrays[:3], self.joined.whole_of, len(self.classes), wanted
        )
        spans = map(slice, ends.tolist(), ends[1:].tolist())
        faces = (Face(starts[span].copy(), pieces[span].copy()) for span in spans)
        return Border(border, dict(zip(sides, faces, strict=True)))

    def sums(self, pixels: np.ndarray, dtype: type = np.int64) -> np.ndarray:
        """Each piece's sum of an array that broadcasts to the tile."""
        return self.joined.combine(np.add, self.runs.sums(pixels, dtype))

    def plane_sums(self, planes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(piece, plane) float64 sums of (plane, z, y, x) values; 0 for a piece not chosen."""
        sums = np.zeros((len(chosen), len(planes)))
        if len(planes):
            flat = np.ascontiguousarray(planes).reshape(len(planes), -1)
            _add_runs(flat, self.runs.bounds, self.joined.whole_of, chosen, sums)
        return sums

    def neighbours(self, chosen: np.ndarray) -> np.ndarray:
        """(pairs, 2), with repeats: each chosen piece, and a piece that it touches."""
        return _list_neighbours(*self.runs.arrays, self.joined.whole_of, chosen)

    def painted(self, classes: np.ndarray) -> np.ndarray:
        """The tile with each piece in its entry of `classes`."""
        labels = self.runs.labels.copy()
        _paint(self.runs.bounds, self.joined.whole_of, self.classes, classes, labels.ravel())
        return labels


def join_across_seams(
    tiles: Tiles, borders: Mapping[int, Border], classes: np.ndarray, offsets: np.ndarray
) -> tuple[Joined, np.ndarray]:
    """Join pieces into regions, and list the (pairs, 2) of other pieces that touch over a seam.

    `borders` are by the tile's number, and may lack empty tiles. `classes` holds all the pieces,
    and each tile's border pieces start at its offset.
    """
    _, rows, columns = tiles.counts
    seams = [np.empty((0, 2), np.int32)]
    starts = dict(zip(borders, offsets, strict=False))
    for tile, border in borders.items():
        for axis, stride in enumerate((rows * columns, columns, 1)):
            if (near := border.faces.get((axis, True))) and tile + stride in borders:
                far = borders[tile + stride].faces[axis, False]
                changes = np.union1d(near.starts, far.starts)
                sides = near.at(changes) + starts[tile], far.at(changes) + starts[tile + stride]
                seams.append(np.stack(sides, axis=1, dtype=np.int32))
    pairs = np.concatenate(seams)
    alike = classes[pairs[:, 0]] == classes[pairs[:, 1]]
    return Joined.of(len(classes), pairs[alike]), pairs[~alike]


# Indices are unsigned below wherever that spares a hot loop the check for negative ones.


@compiled
def _unite(links: np.ndarray, parents: np.ndarray) -> None:
    """Rem's union-find: climb both trees at once, hanging the later part on the earlier."""
    for link in range(len(links)):
        one, other = uint64(links[link, 0]), uint64(links[link, 1])
        while parents[one] != parents[other]:
            if parents[one] < parents[other]:
                one, other = other, one
            above = uint64(parents[one])
            parents[one] = parents[other]
            one = above


@compiled
def _number(parents: np.ndarray) -> np.ndarray:
    """Replace each parent by the number of its whole, and give each whole's first part.

    Parents come before their children.
    """
    heads, wholes = np.empty(len(parents), np.intp), 0
    for part in range(len(parents)):
        parent = parents[part]
        parents[part], heads[wholes] = wholes, part
        parents[part] = parents[uint64(parent)]
        wholes += parent == part
    return heads[:wholes]


@compiled
def _join_runs(
    labels: np.ndarray,
    words: np.ndarray,
    earlier: np.ndarray,
    bounds: np.ndarray,
    corner: Triple,
    mosaic_shape: Triple,
) -> tuple[np.ndarray, ...]:
    """Each run's piece, and each piece's first run, class, pixels and first pixel."""
    (depth, height, width), flat = labels.shape, labels.reshape(-1)
    piece_of, links = np.arange(len(bounds) - 1), np.empty((4 * width + 1, 2), np.int32)
    for row in range(depth * height):
        count = 0
        # Runs of two rows that touch do so where one of them starts, so both rows are walked.
        for side in range(4):
            if (row % height if side < 2 else row // height) == 0:
                continue
            step = width if side < 2 else height * width
            left, step = (row * width - step, step) if side & 1 else (row * width, -step)
            for run in range(run_at(words, earlier, left), run_at(words, earlier, left + width)):
                pixel = bounds[uint64(run)]
                links[uint64(count), 0] = run
                links[uint64(count), 1] = run_at(words, earlier, pixel + step)
                count += flat[uint64(pixel)] == flat[uint64(pixel + step)]
        _unite(links[:count], piece_of)

    heads = _number(piece_of)
    classes = np.empty(len(heads), labels.dtype)
    pixels, firsts = np.empty(len(heads), np.intp), np.empty(len(heads), np.intp)
    for piece in range(len(heads)):
        pixel = bounds[heads[piece]]
        z, y, x = pixel // (height * width), pixel // width % height, pixel % width
        line = (corner[0] + z) * mosaic_shape[1] + corner[1] + y
        classes[piece], pixels[piece] = flat[pixel], 0
        firsts[piece] = line * mosaic_shape[2] + corner[2] + x
    for run in range(len(piece_of)):
        pixels[uint64(piece_of[run])] += bounds[run + 1] - bounds[run]
    return piece_of, heads, classes, pixels, firsts


@compiled
def _list_faces(
    labels: np.ndarray,
    words: np.ndarray,
    earlier: np.ndarray,
    piece_of: np.ndarray,
    piece_count: int,
    sides: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The pieces on any of the (axis, far) sides, their `Face`s end to end, and where each ends."""
    depth, height, width = labels.shape
    room = 0
    for side in range(len(sides)):
        room += labels.size // labels.shape[sides[side, 0]]
    starts, pieces = np.empty(room, np.int32), np.empty(room, np.int32)
    ends, places = np.zeros(len(sides) + 1, np.intp), np.zeros(piece_count, np.int32)
    count = 0
    for side in range(len(sides)):
        axis, far = sides[side, 0], sides[side, 1]
        stride, length = (height * width, width, 1)[axis], (depth, height, width)[axis]
        previous = -1
        for block in range(labels.size // (stride * length)):
            first = (block * length + far * (length - 1)) * stride
            for along in range(stride):
                piece = piece_of[run_at(words, earlier, first + along)]
                if piece != previous:
                    starts[count], pieces[count], places[piece] = block * stride + along, piece, 1
                    count, previous = count + 1, piece
        ends[side + 1] = count

    border, found = np.empty(count, np.int32), 0
    for piece in range(piece_count):
        if places[piece]:
            border[found], places[piece] = piece, found
            found += 1
    for at in range(count):
        pieces[at] = places[pieces[at]]
    return border[:found].copy(), starts, pieces, ends


@compiled
def _list_neighbours(
    labels: np.ndarray,
    words: np.ndarray,
    earlier: np.ndarray,
    bounds: np.ndarray,
    piece_of: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    depth, height, width = labels.shape
    runs, found = np.empty(len(piece_of), np.intp), 0
    for run in range(len(piece_of)):
        runs[uint64(found)] = run
        found += chosen[uint64(piece_of[run])]
    # Two rows of runs make no more pairs than they have runs.
    rows_beside = 2 if depth == 1 else 4
    pairs = np.empty((2 * found + rows_beside * (found + len(piece_of)), 2), np.int32)
    count, plane, size = 0, height * width, labels.size
    row_end = plane_end = 0
    for index in range(found):
        run = uint64(runs[index])
        first, last, piece = bounds[run], bounds[run + uint64(1)] - 1, piece_of[run]
        if first >= row_end:
            row_end, plane_end = (first // width + 1) * width, (first // plane + 1) * plane
        if first > row_end - width:
            count = _add_pair(pairs, count, piece, piece_of[run - uint64(1)])
        if last + 1 < row_end:
            count = _add_pair(pairs, count, piece, piece_of[run + uint64(1)])
        for side in range(rows_beside):
            step = (width if side < 2 else plane) * (1 if side & 1 else -1)
            low, high = (plane_end - plane, plane_end) if side < 2 else (0, size)
            if low <= first + step < high:
                other = run_at(words, earlier, first + step)
                final = run_at(words, earlier, last + step)
                while other <= final:
                    count = _add_pair(pairs, count, piece, piece_of[uint64(other)])
                    other += 1
    return pairs[:count]


@compiled
def _add_pair(pairs: np.ndarray, count: int, piece: int, other: int) -> int:
    pairs[uint64(count), 0] = piece
    pairs[uint64(count), 1] = other
    return count + (piece != other)


@compiled
def _paint(
    bounds: np.ndarray, piece_of: np.ndarray, old: np.ndarray, new: np.ndarray, flat: np.ndarray
) -> None:
    for run in range(len(piece_of)):
        piece = uint64(piece_of[run])
        if new[piece] != old[piece]:
            for pixel in range(bounds[run], bounds[run + 1]):
                flat[uint64(pixel)] = new[piece]


@compiled
def _add_runs(
    planes: np.ndarray,
    bounds: np.ndarray,
    piece_of: np.ndarray,
    chosen: np.ndarray,
    sums: np.ndarray,
) -> None:
    for run in range(len(piece_of)):
        if chosen[piece_of[run]]:
            for pixel in range(bounds[run], bounds[run + 1]):
                for plane in range(len(planes)):
                    sums[piece_of[run], plane] += planes[plane, pixel]
