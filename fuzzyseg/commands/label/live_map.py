"""The map that `run` would make of one set of examples, computed only where it is looked at."""

from dataclasses import dataclass

import numpy as np

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import labeller_for
from fuzzyseg.chain.request import Inputs
from fuzzyseg.commands.label.cached import remembered
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box, add_reaches
from fuzzyseg.geometry.georeference import subgrid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.postprocess import clean_up
from fuzzyseg.postprocess.local import halo_of
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryLayer, MemoryStore

WHOLE_PIXELS = 1 << 21
"""A scene up to this size is cleaned as a whole, if a step has no bound on its reach."""
FLAT_MARGIN, VOLUME_MARGIN = 96, 12
"""In a larger scene, such steps see only this far beyond a tile."""
APPROXIMATE = (
    "The clean-up of small regions, holes and Otsu's threshold see only each tile's surroundings "
    "here, so the final map may differ in a few places."
)


class LiveMap:
    def __init__(self, inputs: Inputs, scene_fit: SceneFit, context: Context) -> None:
        self.model, self.params = scene_fit.model, inputs.params.postprocess
        self.labeller, self.grid = labeller_for(inputs, scene_fit, context), inputs.mosaic.grid
        self.is_unbounded = _has_unbounded_reach(self.params)
        self.is_exact = not self.is_unbounded or self.grid.size <= WHOLE_PIXELS
        self._cleaned = remembered(self._clean, 64)

    def labels(self, box: Box) -> np.ndarray:
        """Counted from 1 in the order of the model's legend."""
        halo = halo_of(self.params, self.grid)
        if self.is_unbounded:
            margin = self.grid.reach(VOLUME_MARGIN if self.grid.is_volume else FLAT_MARGIN)
            halo = self.grid.shape if self.is_exact else add_reaches(halo, margin)
        window = box.padded(halo, self.grid.shape)
        return self._cleaned(window.start, window.stop)[box.within(window)]

    def _clean(self, start: tuple[int, ...], stop: tuple[int, ...]) -> np.ndarray:
        window = Box.between(start, stop)
        tile, tiles = self.labeller.label(window, False), Tiles(window.shape, window.shape)
        layers = MemoryLayer(tile.labels), MemoryLayer(tile.confidence)
        clean = clean_up(
            ClassMap(tiles, self.model.classes, *layers),
            self.params,
            subgrid(self.grid, window),
            MemoryStore(tiles),
            MemoryStore(tiles),
            Executor(),
            _WindowEvidence(self.labeller, self.grid.box.within(window)),
            self.model.legend,
        )
        return clean.labels[tiles[0]]


@dataclass(frozen=True)
class _WindowEvidence:
    """A labeller that takes boxes counted from a window's corner."""

    labeller: Labeller
    scene: Box
    """The whole mosaic, counted from that corner."""

    def costs(self, box: Box) -> np.ndarray:
        return self.labeller.costs(box.within(self.scene))

    def memberships(self, box: Box, window: int | None = None) -> np.ndarray:
        return self.labeller.memberships(box.within(self.scene), window)


def _has_unbounded_reach(params: PostprocessParams) -> bool:
    return bool(params.min_size or params.fill_holes) or params.threshold == "otsu"
