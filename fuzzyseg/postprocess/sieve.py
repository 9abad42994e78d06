"""Removes small regions from a tiled map, exactly as if it were one image.

In a round, every small region chooses a neighbour, all at once, and takes the class at the end of
its chain of choices. Small regions that only choose one another become one region of at least
twice the size, so the rounds are few. A round without such regions is the last.

Each tile reports its border pieces, and the few others that their fate depends on. Those are
settled together; then each tile settles its own interior, and is painted. Tiles are read without
a halo, and only while they still change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.jit import compiled
from fuzzyseg.postprocess.corrections import Corrections
from fuzzyseg.postprocess.graph import STAYING_BONUS, Nodes
from fuzzyseg.postprocess.regions import Border, Pieces, join_across_seams
from fuzzyseg.postprocess.sizes import Minimum
from fuzzyseg.store.layers import Layer


class TileRegions(NamedTuple):
    """What a tile tells the rest of the mosaic."""

    border: Border
    nodes: Nodes
    """Its border pieces, and then the pieces that they may join."""
    neighbours: np.ndarray
    """(pairs, 2): a small node, and one that it may join."""
    needs_painting: bool
    """Whatever becomes of its border."""
    checksum: int


class Verdict(NamedTuple):
    """What the mosaic tells a tile about the whole region behind each border piece."""

    box: Box
    checksum: int
    border: np.ndarray
    standings: np.ndarray
    firsts: np.ndarray
    final_classes: np.ndarray


@dataclass(frozen=True)
class Sieve:
    tiles: Tiles
    minimum: Minimum
    corrections: Corrections | None = None
    """A region that holds a corrected pixel stays."""
    costs: Callable[[Box], np.ndarray] | None = None
    """With these, small regions join the neighbour that fits them best."""

    label = "Removing small regions"

    def apply(self, source: Layer, output: Layer, executor: Executor) -> None:
        boxes, executor = list(self.tiles.filled), executor if self.costs else executor.light
        found = executor.map(partial(self._read, source, True), boxes, "Finding regions")
        surveys = dict(zip(map(self.tiles.index, boxes), found, strict=True))
        while True:
            verdicts, loops = self._settle(surveys)
            repainted = executor.map(partial(self._repaint, source, output), verdicts, self.label)
            source, boxes = output, []
            for verdict, survey in zip(verdicts, repainted, strict=True):
                if survey:
                    surveys[self.tiles.index(verdict.box)], loops = survey, True
                else:
                    boxes.append(verdict.box)
            if not (loops and verdicts):
                return
            found = executor.map(partial(self._read, source, False), boxes, "Finding regions")
            surveys.update(zip(map(self.tiles.index, boxes), found, strict=True))

    def view(self, labels: np.ndarray) -> np.ndarray:
        """The map whose regions are sieved."""
        return labels

    def restore(self, labels: np.ndarray, sieved: np.ndarray) -> np.ndarray:
        """The labels, given their sieved view."""
        return sieved

    def pins(self, labels: np.ndarray, box: Box) -> np.ndarray | None:
        """The pixels whose regions stay, however small."""
        return self.corrections.covers(box) if self.corrections else None

    def _pixel_costs(self, box: Box) -> np.ndarray:
        """(classes, z, y, x), or no planes at all if regions are not re-judged."""
        return self.costs(box) if self.costs else np.empty((0, *box.shape))

    def _measure(self, labels: np.ndarray, costs: np.ndarray, box: Box) -> tuple[Pieces, Nodes]:
        pieces = Pieces.of(self.view(labels), box, self.tiles.shape)
        pins, weights = self.pins(labels, box), self.minimum.weights(box)
        sizes = pieces.pixels if weights is None else pieces.sums(weights)
        return pieces, Nodes(
            pieces.classes,
            sizes,
            pieces.firsts,
            np.zeros(len(sizes), bool) if pins is None else pieces.sums(pins) > 0,
            pieces.plane_sums(costs, sizes < self.minimum.units),
        )

    def _read(self, source: Layer, unwritten: bool, box: Box) -> TileRegions:
        return self._survey(source[box], self._pixel_costs(box), box, unwritten)

    def _survey(
        self, labels: np.ndarray, costs: np.ndarray, box: Box, unwritten: bool = False
    ) -> TileRegions:
        pieces, nodes = self._measure(labels, costs, box)
        border, (small, standings) = pieces.border(), nodes.standings(self.minimum.units)
        # A border piece's true size is not known yet. All of them are reported, so here each
        # small piece need only find the best of its other neighbours.
        standings[border.pieces] = -1
        pairs = pieces.neighbours(small)
        choices = nodes.choices(pairs, standings)
        reported, links, is_changing = _depended_on(
            border.pieces, pairs, choices, standings, nodes.classes, bool(self.costs)
        )
        return TileRegions(
            border,
            nodes.take(reported),
            np.unique(links.view(np.int64)).view(np.int32).reshape(-1, 2),
            unwritten or is_changing,
            xxh3_64_intdigest(pieces.runs.labels.data),
        )

    def _settle(self, by_tile: dict[int, TileRegions]) -> tuple[list[Verdict], bool]:
        """The verdicts for the tiles to be painted in this round, and whether any chain loops."""
        surveys = list(by_tile.values())
        offsets = np.cumsum([0, *(len(survey.nodes.classes) for survey in surveys)])
        nodes = Nodes.concatenate([survey.nodes for survey in surveys])
        borders = {tile: survey.border for tile, survey in by_tile.items()}
        joined, seams = join_across_seams(self.tiles, borders, nodes.classes, offsets)
        nodes = nodes.combined(joined)
        small, standings = nodes.standings(self.minimum.units)
        region_of = joined.whole_of.astype(np.int32)
        within = (survey.neighbours + at for survey, at in zip(surveys, offsets, strict=False))
        pairs = [region_of[pairs] for pairs in chain([seams, seams[:, ::-1]], within)]
        neighbours = np.concatenate([some[small[some[:, 0]]] for some in pairs])
        final, loops = nodes.final_classes(nodes.choices(neighbours, standings))

        verdicts = []
        for (tile, survey), offset in zip(by_tile.items(), offsets, strict=False):
            regions = region_of[offset : offset + len(survey.border.pieces)]
            if survey.needs_painting or np.any(final[regions] != nodes.classes[regions]):
                columns = (column[regions] for column in (standings, nodes.firsts, final))
                box = self.tiles[tile]
                verdicts.append(Verdict(box, survey.checksum, survey.border.pieces, *columns))
        return verdicts, loops

    def _repaint(self, source: Layer, output: Layer, verdict: Verdict) -> TileRegions | None:
        """The painted tile's survey, unless nothing in it calls for another round."""
        box, labels, costs = verdict.box, source[verdict.box], self._pixel_costs(verdict.box)
        # Later rounds paint in place, and a cluster repeats a task whose answer it has lost.
        if xxh3_64_intdigest(np.ascontiguousarray(self.view(labels)).data) == verdict.checksum:
            sieved, loops = self._sieved(labels, costs, verdict)
            labels = output[box] = self.restore(labels, sieved)
            if not loops:
                return None
        return self._survey(labels, costs, box)

    def _sieved(
        self, labels: np.ndarray, costs: np.ndarray, verdict: Verdict
    ) -> tuple[np.ndarray, bool]:
        pieces, nodes = self._measure(labels, costs, verdict.box)
        border, (small, standings) = verdict.border, nodes.standings(self.minimum.units)
        standings[border], nodes.firsts[border] = verdict.standings, verdict.firsts
        small[border], classes = False, nodes.classes.copy()
        classes[border] = verdict.final_classes
        choices = nodes.choices(pieces.neighbours(small), standings)
        final, loops = nodes._replace(classes=classes).final_classes(choices)
        return pieces.painted(final), loops


@compiled
def _depended_on(
    border: np.ndarray,
    pairs: np.ndarray,
    choices: np.ndarray,
    standings: np.ndarray,
    classes: np.ndarray,
    rejudges: bool,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The border pieces, followed by the pieces that their fate depends on.

    With them come the `pairs` among them, by their places in that list, and whether a piece off
    the border will change.
    """
    places, reported = np.full(len(choices), -1, np.int32), np.empty(len(choices), np.intp)
    for place in range(len(border)):
        places[border[place]], reported[place] = place, border[place]
    place, count = 0, len(border)
    while place < count:
        chosen, place = choices[reported[place]], place + 1
        if places[chosen] < 0:
            places[chosen], reported[count] = count, chosen
            count += 1
    links, linked, is_changing = np.empty((len(pairs), 2), np.int32), 0, False
    for pair in range(len(pairs)):
        piece, other = pairs[pair, 0], pairs[pair, 1]
        is_changing |= classes[other] != 0 and not 0 <= places[piece] < len(border)
        if places[piece] < 0:
            continue
        # Which class fits a border piece is not known yet either, so any that stays may win.
        if rejudges and standings[other] >= STAYING_BONUS and places[other] < 0:
            places[other], reported[count] = count, other
            count += 1
        if places[other] >= 0:
            links[linked, 0], links[linked, 1] = places[piece], places[other]
            linked += 1
    return reported[:count], links[:linked], is_changing


@dataclass(frozen=True)
class HoleFiller(Sieve):
    """A sieve on the map of one class against the rest, in which only holes may go."""

    target: int = 1

    label = "Filling holes"

    def view(self, labels: np.ndarray) -> np.ndarray:
        return (labels == self.target) + np.uint8(1)

    def restore(self, labels: np.ndarray, sieved: np.ndarray) -> np.ndarray:
        return np.where(sieved == 2, np.uint8(self.target), labels)

    def pins(self, labels: np.ndarray, box: Box) -> np.ndarray:
        # What reaches nodata or the mosaic's edge may be open to the outside.
        pins = (labels == self.target) | (labels == 0)
        for axis, size in enumerate(self.tiles.shape):
            if size > 1 or axis > 0:
                ends = np.isin(np.arange(box.start[axis], box.stop[axis]), (0, size - 1))
                np.moveaxis(pins, axis, 0)[ends] = True
        corrected = super().pins(labels, box)
        return pins if corrected is None else pins | corrected
