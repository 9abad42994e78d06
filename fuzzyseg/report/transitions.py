"""What the report shows of two dates' classes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.legend import Legend
from fuzzyseg.report.panels import Painter, Panel
from fuzzyseg.store.layers import Layer


class PairMap(NamedTuple):
    """A map that follows from each pixel's pair of classes."""

    labels: np.ndarray
    """For each pair's code."""
    legend: Legend


@dataclass(frozen=True)
class Transitions:
    pairs: Layer
    """`before · (classes + 1) + after`, or 0 where the dates cannot be compared."""
    tiles: Tiles
    maps: dict[str, PairMap]
    """By the name of their file."""
    metrics: dict
    zone_columns: list[str]
    zone_rows: dict[str, list[float]]
    """The areas of the largest transitions, in the zones where most changed."""

    def with_net_change(self, unit: str) -> list[list[float]]:
        """The matrix of areas, and as its last column what each class gained in all."""
        areas = np.array(self.metrics[unit])
        return np.column_stack([areas, (areas.sum(axis=0) - areas.sum(axis=1)).round(9)]).tolist()

    def pictures(self, panel: Panel, painter: Painter, executor: Executor) -> dict[str, str]:
        """Each map as a data URI."""
        codes = panel.lattice.gather(self.pairs.__getitem__, self.tiles, executor)
        panel = replace(panel, picture=np.where(codes, panel.picture, np.nan))
        return {
            name: replace(painter, legend=legend).classes(replace(panel, labels=labels[codes]))
            for name, (labels, legend) in self.maps.items()
        }
