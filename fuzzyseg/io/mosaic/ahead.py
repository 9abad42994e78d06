"""Asking a server for the blocks of a mosaic's files together, and before they are read."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.chunked import PATCH_HEIGHT
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.mosaic.date_median import DateMedian
from fuzzyseg.io.mosaic.views import Masked, Patchwork, View, files_of
from fuzzyseg.io.ranges import kept_bytes
from fuzzyseg.mosaic import Block, Mosaic

if TYPE_CHECKING:
    from fuzzyseg.io.readers.remote_tiff import RemoteTiff

CELL_SIDE = 512


def _bytes_ahead() -> int:
    """How far the requests may run ahead of the tiles, so that none is dropped before its turn."""
    return kept_bytes() // 2


def fetching_ahead(mosaic: Mosaic, is_read_whole: bool = False) -> Mosaic:
    """The same pixels, with fewer waits for a server.

    `is_read_whole` promises that this process will read all of the mosaic, from the top down.
    """
    if isinstance(mosaic, FetchingAhead):
        mosaic = mosaic.parts[0]
    return FetchingAhead(mosaic, is_read_whole) if remote_tiffs(mosaic) else mosaic


def watched_tags(mosaic: Mosaic) -> dict[str, str]:
    """By URL, the ETags of the files whose every read fails if they have changed since opening."""
    files = (file.blocks.file for file in remote_tiffs(mosaic))
    return {file.url: file.etag for file in files if file.etag}


def remote_tiffs(mosaic: Mosaic) -> list["RemoteTiff"]:
    files: Iterable[Any] = files_of(mosaic) if any(map(is_url, mosaic.sources)) else ()
    return list(filter(_has_blocks, files))


class FetchingAhead(View):
    """A read first asks for what it needs of every band and date, and so waits only once."""

    def __init__(self, source: Mosaic, is_read_whole: bool) -> None:
        super().__init__([source], source.grid)
        self._asked = _AskedCells(source) if is_read_whole else None

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process reads only some of the tiles, so it does not run ahead."""
        return vars(self) | {"_asked": None}

    def reach(self, box: Box) -> bool:
        """Whether a box has been asked for as part of the whole."""
        return self._asked is not None and self._asked.reach(box)

    def read(self, box: Box) -> Block:
        start_fetching(self, [box])
        return super().read(box)


class _AskedCells:
    """Which cells of a mosaic have been asked for, and how many bytes each added."""

    def __init__(self, mosaic: Mosaic) -> None:
        self.mosaic, self.lock = mosaic, threading.Lock()
        self.cells = Tiles.cubes(mosaic.grid.shape, CELL_SIDE)

    @cached_property
    def sizes(self) -> np.ndarray:
        """-1 for a cell that has not been asked for. Those without data never need to be."""
        filled = Tiles(self.cells.shape, self.cells.tile, self.mosaic.footprints).filled
        sizes = np.full(len(self.cells), -1 if len(filled) == len(self.cells) else 0)
        if not sizes.any():
            sizes[[self.cells.index(cell) for cell in filled]] = -1
        return sizes

    def reach(self, box: Box) -> bool:
        """Ask for the cells from a box on, and say whether that has covered the box."""
        corner = Box(*(slice(axis.stop - 1, axis.stop) for axis in box))
        first, last = self.cells.index(box), self.cells.index(corner)
        # A sample's patches lie all over the mosaic, and the tiles then start at its top.
        start = 0 if box.shape[1] < PATCH_HEIGHT else first
        with self.lock:
            waiting = start + np.flatnonzero(self.sizes[start:] < 0)
            room = _bytes_ahead() - self.sizes[start : waiting[0]].sum() if waiting.size else 0
            if room > _bytes_ahead() / 2:
                cells = (self.cells[index] for index in waiting.tolist())
                sizes = start_fetching(self.mosaic, cells, room)
                self.sizes[waiting[: len(sizes)]] = sizes
            return bool(self.sizes[first : last + 1].min() >= 0)


def start_fetching(mosaic: Mosaic, boxes: Iterable[Box], limit: int | None = None) -> list[int]:
    """Ask for boxes in turn until they pass a limit, and return the bytes that each may add.

    The bands of a satellite product are asked for only where its quality layer shows the ground.
    """
    if not any(map(is_url, mosaic.sources)):
        return []
    plain, screened, sizes, total = _Wanted(), [], [], 0
    seen: dict[object, set[int]] = defaultdict(set)
    for rank, box in enumerate(boxes):
        sizes.append(0)
        for screen, window, files in _files_under(mosaic, box):
            missing = [(file, file.blocks.missing(file.indices, at)) for file, at in files]
            for file, blocks in missing:
                sizes[-1] += sum(blocks[new] for new in blocks.keys() - seen[file.blocks])
                seen[file.blocks].update(blocks)
            if screen is None:
                plain.add(rank, missing)
            elif any(blocks for _, blocks in missing):
                screened.append((rank, screen, window, missing))
        if (total := total + sizes[-1]) >= (limit or _bytes_ahead()):
            break
    plain.request()
    clear = _Wanted()
    for rank, screen, window, missing in screened:
        if not clear.holds(missing) and screen.clear(window).any():
            clear.add(rank, missing)
    clear.request()
    return sizes


Missing = list[tuple["RemoteTiff", dict[int, int]]]
"""Files, each with the sizes of some of its blocks by their numbers."""


class _Wanted:
    """Blocks that are joined into requests, and asked for in the order in which they are needed."""

    def __init__(self) -> None:
        self.sizes: dict[Any, dict[int, int]] = defaultdict(dict)
        self.ranks: dict[Any, dict[int, int]] = defaultdict(dict)

    def add(self, rank: int, missing: Missing) -> None:
        for file, blocks in missing:
            self.sizes[file.blocks] |= blocks
            for block in blocks:
                self.ranks[file.blocks].setdefault(block, rank)

    def holds(self, missing: Missing) -> bool:
        return all(blocks.keys() <= self.sizes[file.blocks].keys() for file, blocks in missing)

    def request(self) -> None:
        runs = [(file, run) for file, sizes in self.sizes.items() for run in file.runs(sizes)]
        runs.sort(key=lambda each: min(map(self.ranks[each[0]].__getitem__, each[1])))
        for file, run in runs:
            file.request(run)


def _files_under(mosaic: Any, box: Box) -> Iterator[tuple[Any, Box, list[tuple[Any, Box]]]]:
    """Groups of remote files with their windows, each after the product that screens it, if any."""
    if _has_blocks(mosaic):
        yield None, box, [(mosaic, box)]
    elif isinstance(mosaic, View):
        quality, bands = getattr(mosaic, "quality", None), []
        for part, window in _parts_under(mosaic, box):
            if quality and part is not quality.image and _has_blocks(part):
                bands.append((part, window))
            else:
                yield from _files_under(part, window)
        if bands:
            yield mosaic, box, bands


def _has_blocks(mosaic: Mosaic) -> bool:
    """Whether it is a `RemoteTiff`, whose module a local run need not import."""
    return hasattr(mosaic, "blocks")


def _parts_under(view: View, box: Box) -> Iterator[tuple[Mosaic, Box]]:
    if isinstance(view, Patchwork):
        for at in view.touching(box):
            yield view.parts[at], (box.overlap(view.places[at]) or box).within(view.places[at])
        return
    if isinstance(view, FetchingAhead) and view.reach(box):
        return
    if isinstance(view, Masked):
        mask = view.mask.read(box)
        if not (mask.valid & mask.values.any(axis=0)).any():
            return
    if isinstance(view, DateMedian):
        spans = zip(box, view.chunks.chunk, strict=True)
        chunks = Box(
            *(slice(s.start // side * side, -(-s.stop // side) * side) for s, side in spans)
        )
        box = view.grid.box.overlap(chunks) or box
    for part in view.parts:
        if window := box if part.grid == view.grid else _window(view.grid, part.grid, box):
            yield part, window


def _window(grid: Grid, other: Grid, box: Box) -> Box | None:
    """About where a box lies on another grid. A block that this misses is fetched when read."""
    if not (grid.transform and other.transform):
        return None
    rows, columns = (np.array([axis.start + 0.5, axis.stop - 0.5]) for axis in box[1:])
    x, y = between(grid, other, (columns[[0, 1, 0, 1]], rows[[0, 0, 1, 1]]))
    if not np.isfinite([x, y]).all():
        return None
    spans = (slice(int(np.floor(at.min())), int(at.max()) + 1) for at in (y, x))
    return other.box.overlap(Box(box.z, *spans))
