"""One model for all the scenes, learnt from examples that lie on any of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fuzzyseg.commands.reprocess.request import ReprocessRequest
from fuzzyseg.errors import InputError
from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.learner import Learner
from fuzzyseg.examples.reading import read_examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.georeference import is_georeferenced
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic


@dataclass
class DatasetExamples:
    """The examples on each grid that has been asked about."""

    request: ReprocessRequest
    executor: Executor
    _by_grid: dict[str, Examples | InputError] = field(default_factory=dict)

    def lie_on(self, mosaic: Mosaic) -> bool:
        grid, request = mosaic.grid, self.request
        if repr(grid) not in self._by_grid:
            try:
                found = read_examples(
                    request.examples, grid, request.params.evaluate, self.executor
                )
                self._by_grid[repr(grid)] = found
            except InputError as error:  # A raster of examples is refused by scenes far from it.
                self._by_grid[repr(grid)] = error
        return isinstance(known := self._by_grid[repr(grid)], Examples) and len(known.pixels) > 0

    def refuse_if_unused(self) -> None:
        """For when no scene was chosen. Says why, if the examples are to blame."""
        for found in self._by_grid.values():
            if isinstance(found, InputError):
                raise found
            found.check_classes(found.pixels["code"], "on any scene")

    def fit(self, mosaics: Sequence[Mosaic]) -> FittedModel:
        """From scenes that they `lie_on`. Of one place's dates, each gives every example anew."""
        found = [self._by_grid[repr(mosaic.grid)] for mosaic in mosaics]
        examples = [each for each in found if isinstance(each, Examples)]
        for mosaic, own in zip(mosaics[1:], examples[1:], strict=True):
            is_one_place = mosaic.grid == mosaics[0].grid and is_georeferenced(mosaic.grid)
            if not is_one_place and _are_in_pixels(mosaic, own, examples[0]):
                raise InputError(
                    f"{own.name} gives pixels rather than places, so nothing says which scene they "
                    "are of. Run that scene with --examples, and pass its model.json as --model."
                )
        learner = Learner.open(mosaics, self.request.params, self.executor)
        return learner.fit(*examples, executor=self.executor)


def _are_in_pixels(mosaic: Mosaic, own: Examples, other: Examples) -> bool:
    """Told from their falling on the same pixels of two different grids."""
    shared = np.intersect1d(own.pixels, other.pixels)
    return not is_georeferenced(mosaic.grid) or 2 * len(shared) > len(own.pixels)
