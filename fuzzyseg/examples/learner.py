"""From a scene's sample and some examples to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.examples.examples import Examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.described import DescribedSample
from fuzzyseg.fitting.training import Training
from fuzzyseg.geometry.box import Box, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.preprocess import recipe
from fuzzyseg.preprocess.descriptors import Descriptors, levels_for, reach_of
from fuzzyseg.preprocess.gaps import GapFiller
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.scaling import Scaling
from fuzzyseg.preprocess.step import Step, apply_steps

FLAT_CELL, VOLUME_CELL = 128, 32
"""Examples in one cell of this side are read together."""
SWEEPS = 4


def start_training(mosaics: Sequence[Mosaic], params: Params, executor: Executor) -> Training:
    """Draw a sample with the margins that descriptors need. The examples will set the classes."""
    grid, asked = mosaics[0].grid, params.segment
    kept = {name: getattr(asked, name) for name in ("window", "window_mode", "sweeps", "beta")}
    params = params.model_copy(update={"segment": SegmentParams(**kept)})
    return Training.start(mosaics, params, executor, reach_of(levels_for(grid), grid))


@dataclass(frozen=True)
class _Reader:
    """Describes single pixels of a mosaic, exactly as labelling does."""

    mosaic: Mosaic
    filler: GapFiller | None
    steps: tuple[Step, ...]
    descriptors: Descriptors

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """For (pixel, 3) places, their descriptors and then their bands. NaN at nodata."""
        grid = self.mosaic.grid
        halo = add_reaches(*(step.reach(grid) for step in self.steps), self.descriptors.reach(grid))
        box = Box.around(pixels.T).padded(halo, grid.shape)
        block, at = self.mosaic.read(box), (pixels - box.start).T
        block = self.filler.fill(block) if self.filler else block
        stepped = apply_steps(self.steps, block, Place.of(grid, box))
        found = np.hstack([self.descriptors.at(stepped, grid, at), block.values[:, *at].T])
        return np.where(stepped.valid[*at][:, None], found, np.nan)


@dataclass(frozen=True)
class Learner:
    """Fits classifiers to one scene's sample, or to that of several.

    It is made without examples, and keeps the descriptors of each example pixel that it has read.
    So the labelling page reads only the new pixel after a click.
    """

    training: Training
    steps: tuple[Step, ...]
    descriptors: Descriptors
    sample: DescribedSample
    readers: tuple[_Reader, ...]
    """One for each scene."""
    _known: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, mosaics: Sequence[Mosaic], params: Params, executor: Executor) -> Self:
        return cls.of(start_training(mosaics, params, executor).denoise(), mosaics)

    @classmethod
    @one_blas_thread()
    def of(cls, training: Training, mosaics: Sequence[Mosaic]) -> Self:
        """From `start_training` of the same mosaics, denoised."""
        params, bands = training.params, training.bands
        more, sample = recipe.fit_steps(params.features, training.sample, training.mosaic)
        steps, descriptors = (*training.steps, *more), Descriptors.fit(sample)
        readers = []
        lit = {scene.sources[0][0].name: scene for scene in training.sample.scenes()[1:]}
        for mosaic in mosaics:
            # The steps were fitted to the first scene's lighting, and the others have their own.
            own = (
                [step.for_scene(lit[mosaic.name]) for step in more] if mosaic.name in lit else more
            )
            kept = select_bands(mosaic, bands.places)
            readers.append(_Reader(kept, bands.filler, (*training.steps, *own), descriptors))
        described = DescribedSample.of(sample, descriptors, params.seed)
        return cls(training, steps, descriptors, described, tuple(readers))

    @one_blas_thread()
    def fit(self, *by_scene: Examples, executor: Executor | None = None) -> FittedModel:
        """A model of the examples' classes. Give each scene's examples, in the scenes' order."""
        from fuzzyseg.examples.regression import DescribedExamples, Tuning, share_shifts
        from fuzzyseg.examples.reviewing import notes_on, review

        read = partial(self._described, executor or Executor())
        found = np.concatenate([read(at, each) for at, each in enumerate(by_scene)])
        has_data = ~np.isnan(found[:, 0])
        examples = Examples.pooled(by_scene).with_data(has_data)
        values, bands = np.split(found[has_data], [self.descriptors.count], axis=1)
        codes, naming = examples.naming(examples.pixels["code"])
        classes = np.array([codes.index(code) for code in examples.pixels["code"].tolist()])
        described = DescribedExamples(values.astype(np.float32), classes, examples.groups)

        tuning = Tuning.choose(self.descriptors, described, self.sample.values)
        classifier = tuning.fit(described)
        shifts = share_shifts(classifier.probabilities(self.sample.values), described)
        intercepts = tuple((classifier.intercepts + shifts).tolist())
        classifier = classifier.model_copy(update={"intercepts": intercepts})

        training, count, names = self.training, len(codes), list(naming.names.values())
        findings = review(tuning, described, shifts, classifier, self.sample, examples, names)
        return FittedModel(
            method="hmrf",
            centres=[np.median(bands[classes == k], axis=0) for k in range(count)],
            band_names=training.mosaic.band_names,
            empty_bands=training.bands.empty,
            picked_bands=training.bands.picked(training.params),
            gap_filler=training.bands.filler,
            steps=(*self.steps, classifier),
            scaling=Scaling(offsets=(0.0,) * count, factors=(1.0,) * count),
            settings=_settings(training.params.segment, count, tuning.tilt),
            # The classifier's output is clustered like any bands. Its squared distance from row
            # k of the identity is −2·ln p[k] plus a constant, so the sweeps need no new cost.
            scaled_centres=np.eye(count),
            usual_costs=np.full(count, self.sample.usual_strangeness(classifier)),
            converged=True,
            history=(),
            naming=naming,
            review=findings,
            notes=(*training.bands.notes, *examples.notes, *notes_on(examples, names)),
        )

    def _described(self, executor: Executor, scene: int, examples: Examples) -> np.ndarray:
        reader, places = self.readers[scene], examples.pixels["pixel"]
        keys = [(scene, *place) for place in places.tolist()]
        new = places[np.array([key not in self._known for key in keys], bool)]
        cells = _by_cell(new, reader.mosaic.grid)
        for cell, rows in zip(cells, executor.map(reader, cells, "Reading examples"), strict=True):
            self._known.update(zip(((scene, *at) for at in cell.tolist()), rows, strict=True))
        width = self.descriptors.count + len(reader.mosaic.band_names)
        return np.reshape([self._known[key] for key in keys], (-1, width))


def _by_cell(pixels: np.ndarray, grid: Grid) -> list[np.ndarray]:
    side = VOLUME_CELL if grid.is_volume else FLAT_CELL
    cells = np.ravel_multi_index(tuple((pixels // side).T), grid.shape)
    order = np.argsort(cells, kind="stable")
    return np.split(pixels[order], np.unique(cells[order], return_index=True)[1])[1:]


def _settings(asked: SegmentParams, classes: int, tilt: float) -> SegmentParams:
    """The sweeps' settings. A low `tilt` says that single pixels tell the classes apart best, so
    neighbours then count for little."""
    beta = round(float(np.clip(0.75 + tilt / 2, 0.1, 1)), 2) if asked.beta is None else asked.beta
    sweeps = SWEEPS if asked.sweeps == "auto" else asked.sweeps
    return asked.model_copy(update={"classes": classes, "beta": beta, "sweeps": sweeps})
