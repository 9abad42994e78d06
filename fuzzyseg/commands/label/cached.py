"""Keeping the pixels that are on view, since they are labelled again after every example."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.mosaic import Block, Mosaic

Value = TypeVar("Value")

MEMORY_BYTES = 384 << 20
FLAT_CELL, VOLUME_CELL = (1, 256, 256), (4, 256, 256)


def remembered(function: Callable[..., Value], most: int) -> Callable[..., Value]:
    """Like `lru_cache`, but threads that want one value wait for the first of them to make it."""
    slot = lru_cache(most)(lambda *_: [])
    lock = threading.Lock()

    def get(*key: Hashable) -> Value:
        with lock:
            futures: list[Future[Any]] = slot(*key)
            if is_first := not futures:
                futures.append(Future())
            future = futures[0]
        if is_first:
            try:
                future.set_result(function(*key))
            except BaseException as error:
                # A failed read of a bucket may succeed the next time.
                futures.clear()
                future.set_exception(error)
        return future.result()

    return get


class CachedMosaic(View):
    def __init__(self, source: Mosaic) -> None:
        super().__init__([source], source.grid)
        self.cell = VOLUME_CELL if source.grid.is_volume else FLAT_CELL
        pixels = np.minimum(self.cell, source.grid.shape).prod()
        size = int(pixels) * (len(self.band_names) * self.dtype.itemsize + 1)
        self._cell_at = remembered(self._read_cell, max(MEMORY_BYTES // size, 1))

    def read(self, box: Box) -> Block:
        whole, present = self.empty(box), None
        spans = zip(box, self.cell, strict=True)
        for corner in product(
            *(range(s.start - s.start % side, s.stop, side) for s, side in spans)
        ):
            place, block = self._cell_at(*corner)
            shared = place.overlap(box) or box
            piece, here = block[shared.within(place)], shared.within(box)
            if present is None and piece.present is not None:
                present = whole.valid_by_band.copy()
            whole.values[:, *here], whole.valid[here] = piece.values, piece.valid
            if present is not None:
                present[:, *here] = piece.valid_by_band
        return whole if present is None else Block.of_bands(whole.values, present)

    def _read_cell(self, *corner: int) -> tuple[Box, Block]:
        stops = np.minimum(np.add(corner, self.cell), self.grid.shape).tolist()
        place = Box.between(corner, stops)
        return place, self.parts[0].read(place)
