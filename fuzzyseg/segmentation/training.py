"""The way from mosaics to a model: sample, denoise, normalise, fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyseg.core.blas import one_blas_thread
from fuzzyseg.core.box import Triple, add_reaches
from fuzzyseg.core.errors import InputError
from fuzzyseg.core.grid import Grid
from fuzzyseg.core.mosaic import Mosaic
from fuzzyseg.kernels.cpu.pixelwise import distances
from fuzzyseg.methods import method_for
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.preprocess import recipe
from fuzzyseg.preprocess.impulse import SwitchingMedian
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.scaling import Scaling
from fuzzyseg.preprocess.step import Step
from fuzzyseg.segmentation.fitting import draft_classes, finish_classes, fix_classes
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import FittedModel, Indices, by_mean, keeps_units
from fuzzyseg.segmentation.remarks import remarks
from fuzzyseg.segmentation.rounds import Fit
from fuzzyseg.segmentation.sampling import distinct_values, draw_sample
from fuzzyseg.segmentation.selection import choose_count
from fuzzyseg.segmentation.verdict import Verdict
from fuzzyseg.tiling.runner import Runner


@dataclass(frozen=True)
class Training:
    """A sample on its way through the stages, each of which returns the next `Training`."""

    mosaic: Mosaic
    params: Params
    raw: Sample
    sample: Sample
    """`raw` after the steps so far."""
    steps: tuple[Step, ...] = ()
    scaling: Scaling | None = None

    @classmethod
    def start(cls, mosaics: Sequence[Mosaic], params: Params, runner: Runner) -> Self:
        """Draw the sample. Several mosaics must have the same bands."""
        first, settings = mosaics[0], params.segment
        margin = sample_margin(settings, recipe.margin(params.features, first.grid), first.grid)
        needed = len(settings.centres or ()) or (
            2 if settings.classes == "auto" else settings.classes
        )
        sample = draw_sample(mosaics, params.seed, margin, runner, needed)
        found = len(distinct_values(sample, needed))
        if found == 1:
            raise InputError(
                f"Every valid pixel of {first.name} has the same value, so it has fewer distinct "
                "values than classes. Check --bands and the mask."
            )
        if found < needed:
            raise InputError(
                f"{first.name} has only {found} distinct values, fewer than the {needed} classes "
                f"asked for. Ask for at most {found}."
            )
        return cls(first, params, sample, sample)

    def denoise(self) -> Self:
        """Decide from the sample whether to filter impulses."""
        median = SwitchingMedian.detect(self.sample, self.params.denoise.impulse)
        if median is None:
            return self
        return replace(self, sample=self.sample.after(median), steps=(*self.steps, median))

    @one_blas_thread()
    def normalise(self) -> Self:
        """Fit the filters and features, then scale what they make."""
        steps, sample = recipe.fit_steps(self.params.features, self.sample, self.mosaic)
        scaling = Scaling.from_pixels(sample.pixels(), self.params.normalize)
        return replace(
            self, sample=sample.after(scaling), steps=(*self.steps, *steps), scaling=scaling
        )

    @one_blas_thread()
    def fit(self, device: str = "cpu", previous: FittedModel | None = None) -> FittedModel:
        """Cluster the sample. Given a `previous` model, start there and keep its class ids."""
        if self.scaling is None:
            return self.normalise().fit(device, previous)
        settings = self.params.segment
        method = method_for(settings, self.mosaic.grid, device)
        ground = Ground(method, self.sample, self.scaling, self.params.seed)
        fit, verdict, tried = self._find_classes(ground, self._given_centres(previous))

        centres = self._in_input_units(verdict)
        order = by_mean(centres) if previous is None else _matched(previous, centres)
        classes = fit.classes.reordered(order)
        if settings.sweeps == "auto" and method.schedule.stencils:
            settings = settings.model_copy(update={"sweeps": verdict.sweeps_needed()})
        return FittedModel(
            method=settings.method,
            centres=centres[order],
            band_names=self.mosaic.band_names,
            steps=self.steps,
            scaling=self.scaling,
            settings=settings,
            scaled_centres=classes.centres,
            covariances=classes.covariances,
            variance=classes.variance,
            least_variance=classes.least_variance,
            usual_costs=verdict.usual_costs()[order],
            converged=fit.converged,
            history=fit.history,
            selection=tried,
            notes=tuple(remarks(verdict, self.raw, np.argsort(order) + 1)) if fit.history else (),
        )

    def _find_classes(
        self, ground: Ground, given: np.ndarray | None
    ) -> tuple[Fit, Verdict, tuple[Indices, ...]]:
        settings, known = self.params.segment, recipe.known_centres(self.steps)
        may_be_known = settings.classes == 2 and not (
            settings.centres or ground.method.learns_shapes
        )
        if known is not None and may_be_known:
            return *fix_classes(ground, ground.scaling.forward(known)), ()
        tried: tuple[Indices, ...] = ()
        if given is not None:
            draft = draft_classes(ground, len(given), self._as_clustered(given, ground))
        elif settings.classes == "auto":
            most = len(distinct_values(self.raw, settings.max_classes))
            draft, tried = choose_count(ground, most)
        else:
            draft = draft_classes(ground, settings.classes)
        return *finish_classes(ground, draft), tried

    def _given_centres(self, previous: FittedModel | None) -> np.ndarray | None:
        settings, bands = self.params.segment, len(self.mosaic.band_names)
        if previous is not None:
            previous.check_bands(self.mosaic)
            origin, rows = "the earlier model", previous.centres.tolist()
        elif settings.centres is not None:
            origin, rows = "segment.centres", settings.centres
        else:
            return None
        if len(rows) < 2 or any(len(row) != bands for row in rows):
            raise InputError(
                f"{origin} needs two or more rows of {bands} values, one for each band."
            )
        if settings.classes not in ("auto", len(rows)):
            raise InputError(
                f"segment.classes is {settings.classes}, but {origin} has {len(rows)} classes. "
                "Make them agree, or leave one out."
            )
        return np.array(rows, np.float64)

    def _as_clustered(self, centres: np.ndarray, ground: Ground) -> np.ndarray:
        if keeps_units(self.steps):
            return ground.scaling.forward(centres)
        # Features have no formula for a lone value, so each centre borrows from pixels like it.
        raw = ground.at_probes(self.raw.block.values).astype(np.float32)
        alike = np.argsort(distances(raw, centres), axis=1)[:, :16]
        return np.median(ground.points[:, alike], axis=2).T.astype(np.float64)

    def _in_input_units(self, verdict: Verdict) -> np.ndarray:
        if keeps_units(self.steps):
            return verdict.ground.scaling.backward(verdict.classes.centres)
        labels = verdict.labels[self.raw.counted]
        sums = [np.bincount(labels, band, len(verdict.sizes) + 1)[1:] for band in self.raw.pixels()]
        return (sums / np.maximum(verdict.sizes, 1)).T


def sample_margin(settings: SegmentParams, steps_reach: Triple, grid: Grid) -> Triple:
    """Enough for the steps, and then for the method to see a patch's surroundings."""
    return add_reaches(steps_reach, grid.reach(settings.window // 2 + 1))


def _matched(previous: FittedModel, centres: np.ndarray) -> list[int]:
    """For each earlier class, the new one that takes its id."""
    from scipy.optimize import linear_sum_assignment

    gaps = ((previous.centres[:, None] - centres) ** 2).sum(axis=2)
    return linear_sum_assignment(gaps)[1].tolist()
