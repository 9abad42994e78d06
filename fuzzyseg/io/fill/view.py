"""A mosaic without its undeclared fill."""

import copy
import threading
import uuid
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.fill.rule import Fill
from fuzzyseg.io.fill.sentinels import Kind, Sentinels
from fuzzyseg.io.impossible_values import fill_note
from fuzzyseg.io.mosaic.selection import SelectedBands
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.readers.arrays import ArrayMosaic, GpuMosaic
from fuzzyseg.mosaic import Block, Mosaic

KINDS: tuple[Kind, ...] = ("other", "margin")
PLAIN_ARRAY_STEP = 8
"""An array without georeferencing seldom has fill, so only every so many rows are searched."""
MOST_PEERS = 32
"""The tiles that are asked whether a blank one is fill."""


def without_fill(tiles: Sequence[Mosaic]) -> list[Mosaic]:
    """The files or band sets of one mosaic, with their undeclared fill as nodata."""
    views = [_without_fill(tile) for tile in tiles]
    judged = [view for view in views if isinstance(view, WithoutFill)]
    # Copies, which have no peers themselves, so that no cycle keeps the files open.
    peers = tuple(copy.copy(view) for view in judged[:: len(judged) // MOST_PEERS + 1])
    for view in judged:
        view.peers = peers
    return views


def _without_fill(scene: Mosaic) -> Mosaic:
    if isinstance(scene, SelectedBands):
        return SelectedBands(_without_fill(scene.parts[0]), scene.places, scene.band_names)
    sentinels = Sentinels.of(scene)
    if sentinels is None or isinstance(scene, GpuMosaic):
        return scene
    # An array that stays bare is sampled faster.
    if isinstance(scene, ArrayMosaic) and scene.dtype == scene.stored_dtype and sentinels.is_raw:
        rows = slice(None, None, 1 if sentinels.is_measured else PLAIN_ARRAY_STEP)
        values = np.asarray(scene.stored(scene.indices, scene.grid.box._replace(y=rows)))
        searched = np.ones(values.shape[1:], bool)
        if not sentinels.is_measured:
            # Noise can reach below −99 too, but does not repeat itself.
            searched[..., 1:], searched[..., 0] = values[0, ..., 1:] == values[0, ..., :-1], False
        if not sentinels.met(Block(values, searched), KINDS):
            return scene
    return WithoutFill(scene, sentinels)


class WithoutFill(View):
    """It decides when a read first meets a sentinel, so a file without any costs no extra read.

    The decision depends on the file alone. It is pickled with the view, and a worker that gets
    the view undecided reaches the same one.
    """

    def __init__(self, scene: Mosaic, sentinels: Sentinels) -> None:
        super().__init__([scene], scene.grid)
        self.sentinels, self.key = sentinels, uuid.uuid4().hex
        self.decided: dict[Kind, tuple[Fill, ...]] = {}
        self.peers: tuple[WithoutFill, ...] = ()

    @property
    def footprints(self) -> tuple[Box, ...]:
        """A VRT without a nodata value has zeros around its sources, which may prove to be fill."""
        scene = self.parts[0]
        if not isinstance(scene, StoredMosaic) or not (
            0 < sum(box.size for box in scene.source_boxes) < self.grid.size / 2
        ):
            return super().footprints
        for fill in self._found("other") if scene.outside.has_data.any() else ():
            is_plain = fill.extent == "every" and not (fill.reach or fill.is_doubtful)
            if is_plain and fill.holds(scene.outside, self.sentinels).all():
                self._tell(fill)
                return scene.source_boxes
        return super().footprints

    def read(self, box: Box) -> Block:
        block = bare = self.parts[0].read(box)
        for fill in self._fills(bare):
            covered = self._covered(fill, bare, box) & bare.has_data
            if covered.any():
                block = block.masked(~covered)
                self._tell(fill)
            if fill.gappy:
                block = self._with_gaps(block, fill)
        return block

    def _with_gaps(self, block: Block, fill: Fill) -> Block:
        present = block.valid_by_band.copy()
        for bands in fill.gappy:
            present[bands.start : bands.stop] &= ~self.sentinels.equal(block, fill.number, bands)
        return Block.of_bands(block.values, present)

    def _fills(self, block: Block) -> Iterator[Fill]:
        met = self.sentinels.met(block, [kind for kind in KINDS if kind not in self.decided])
        for kind in KINDS:
            if kind in met:
                found = self._found(kind)
                fills = tuple(f for f in found if not f.is_doubtful or self._peers_have(f, kind))
                self.decided = self.decided | {kind: fills}
            yield from self.decided.get(kind, ())

    def _found(self, kind: Kind) -> tuple[Fill, ...]:
        from fuzzyseg.io.fill.judge import find_fills

        with _first_use:
            lock, shared = _decisions(self.key)
        with lock:
            if kind not in shared:
                shared[kind] = find_fills(self.parts[0], self.sentinels, kind)
        return shared[kind]

    def _peers_have(self, fill: Fill, kind: Kind) -> bool:
        """Whether a tile has a collar of that number, or all hold data that lies far from it."""
        verdicts = [
            next((own for own in peer._found(kind) if own.number == fill.number), None)
            for peer in self.peers
        ]
        sure = [own for own in verdicts if not (own and own.is_doubtful)]
        return any(own and own.extent != "solid" for own in sure) or (bool(sure) and all(sure))

    def _covered(self, fill: Fill, block: Block, box: Box) -> np.ndarray:
        if not fill.reach:
            return fill.covers(block, box, self.sentinels)
        if not (suspects := fill.may_cover(block, self.sentinels)).any():
            return suspects
        padded = box.padded((0, fill.reach, fill.reach), self.grid.shape)
        return fill.covers(self.parts[0].read(padded), padded, self.sentinels)[box.within(padded)]

    def _tell(self, fill: Fill) -> None:
        note = fill_note(fill.described(float(self.sentinels.physical(fill.number, 0))))
        if note not in self.own_notes:
            self.own_notes += (note,)


_first_use = threading.Lock()


@lru_cache(maxsize=4096)
def _decisions(key: str) -> tuple[threading.Lock, dict[Kind, tuple[Fill, ...]]]:
    """What the threads of a process share, also when each task has unpickled its own view."""
    return threading.Lock(), {}
