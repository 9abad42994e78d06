"""Regions as a graph, and which neighbour each small one joins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from fuzzyseg.jit import compiled
from fuzzyseg.postprocess.regions import Joined

STAYING_BONUS = 1 << 62


class Nodes(NamedTuple):
    """Columns with an entry per region, or per piece of one."""

    classes: np.ndarray
    sizes: np.ndarray
    """Integers, so that their sums do not depend on where the seams are."""
    firsts: np.ndarray
    """The flat index in the mosaic of the first pixel: a name that no tiling changes."""
    pinned: np.ndarray
    """Whether it stays however small it is."""
    costs: np.ndarray
    """(nodes, classes) when small regions are re-judged, else (nodes, 0). Only theirs count."""

    @classmethod
    def concatenate(cls, lists: Sequence["Nodes"]) -> "Nodes":
        return cls(*map(np.concatenate, zip(*lists, strict=True)))

    def take(self, which: np.ndarray) -> "Nodes":
        return Nodes(*(column[which] for column in self))

    def combined(self, joined: Joined) -> "Nodes":
        """The wholes that these nodes are parts of."""
        return Nodes(
            self.classes[joined.heads],
            joined.combine(np.add, self.sizes),
            joined.combine(np.minimum, self.firsts),
            joined.combine(np.maximum, self.pinned.view(np.uint8)).view(bool),
            joined.combine(np.add, self.costs) if self.costs.size else self.costs[joined.heads],
        )

    def standings(self, minimum: int) -> tuple[np.ndarray, np.ndarray]:
        """Which are small, and how good a neighbour each is.

        One that stays ranks first, and then size counts. Label 0 has -1.
        """
        return _rank(self.classes, self.sizes, self.pinned, minimum)

    def choices(self, neighbours: np.ndarray, standings: np.ndarray) -> np.ndarray:
        """Each node's best neighbour among the pairs (node, neighbour); itself if it has none.

        If there are costs, the fit of a staying neighbour's class counts before its size.
        """
        if self.costs.size:
            node, neighbour = neighbours.T
            fit = self.costs[node, self.classes[neighbour].astype(int) - 1]
            fit[standings[neighbour] < STAYING_BONUS] = np.inf
            best_fit = np.full(len(standings), np.inf)
            np.fmin.at(best_fit, node, fit)
            neighbours = neighbours[~(fit > best_fit[node])]
        return _choose(neighbours, standings, self.firsts)

    def final_classes(self, choices: np.ndarray) -> tuple[np.ndarray, bool]:
        """The class at the end of each node's chain of choices, and whether any chain loops.

        Since all rank small neighbours alike, a chain can loop only between two nodes that
        choose each other. It ends at the larger. `choices` is used up.
        """
        return _follow(choices, self.classes, self.sizes, self.firsts)


@compiled
def _rank(
    classes: np.ndarray, sizes: np.ndarray, pinned: np.ndarray, minimum: int
) -> tuple[np.ndarray, np.ndarray]:
    small, standings = np.empty(len(sizes), np.bool_), np.empty(len(sizes), np.int64)
    for node in range(len(sizes)):
        small[node] = sizes[node] < minimum and classes[node] != 0 and not pinned[node]
        standing = sizes[node] + (0 if small[node] else STAYING_BONUS)
        standings[node] = standing if classes[node] else -1
    return small, standings


@compiled
def tie_break(first: int) -> np.uint64:
    """A one-to-one hash of a region's first pixel.

    By plain position, every speck of a regular pattern would choose the one before it, in chains
    as long as the mosaic.
    """
    mixed = uint64(first) * uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> uint64(32)) * uint64(0x9E3779B97F4A7C15)


@compiled
def _choose(neighbours: np.ndarray, standings: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    choices = np.arange(len(standings))
    for pair in range(len(neighbours)):
        node, rival = uint64(neighbours[pair, 0]), uint64(neighbours[pair, 1])
        best = uint64(choices[node])
        if best == node:
            better = standings[rival] >= 0
        elif standings[rival] != standings[best]:
            better = standings[rival] > standings[best]
        else:
            better = tie_break(firsts[rival]) > tie_break(firsts[best])
        if better:
            choices[node] = rival
    return choices


@compiled
def _follow(
    choices: np.ndarray, classes: np.ndarray, sizes: np.ndarray, firsts: np.ndarray
) -> tuple[np.ndarray, bool]:
    final, loops = np.empty(len(classes), classes.dtype), False
    for node in range(len(choices)):
        other = choices[node]
        if other != node and choices[other] == node:
            loops, lead = True, sizes[node] - sizes[other]
            if lead > 0 or (lead == 0 and firsts[node] < firsts[other]):
                choices[node] = node
    for node in range(len(choices)):
        while choices[choices[node]] != choices[node]:
            choices[node] = choices[choices[node]]
        final[node] = classes[choices[node]]
    return final, loops
