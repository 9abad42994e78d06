"""The way from mosaics to a model: sample, denoise, normalise, fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting import hounsfield, radar
from fuzzyseg.fitting.extremes import EXTREMES_NOTE, without_extremes
from fuzzyseg.fitting.fit_sample import FitSample
from fuzzyseg.fitting.optimise import FitResult, classes_at, fit_coreset, initialise, refine
from fuzzyseg.fitting.sample_bands import SampleBands
from fuzzyseg.fitting.sample_labels import SampleLabels
from fuzzyseg.fitting.sampling import distinct_values, draw_sample
from fuzzyseg.fitting.select import choose_count
from fuzzyseg.fitting.validity import fit_notes
from fuzzyseg.geometry.box import NO_REACH, Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.kernels.cpu.pixelwise import distances
from fuzzyseg.methods import method_for
from fuzzyseg.model import FittedModel, Indices, by_mean, keeps_units
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.preprocess import recipe
from fuzzyseg.preprocess.impulse import SwitchingMedian
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.scaling import Scaling
from fuzzyseg.preprocess.step import Step


@dataclass(frozen=True)
class Training:
    """A sample on its way through the stages, each of which returns the next `Training`."""

    mosaic: Mosaic
    params: Params
    raw: Sample
    """In the input's units, with gaps filled, and once denoised, without impulses and extremes."""
    sample: Sample
    """`raw` after the steps so far."""
    bands: SampleBands
    steps: tuple[Step, ...] = ()
    scaling: Scaling | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def start(
        cls, mosaics: Sequence[Mosaic], params: Params, executor: Executor, reach: Triple = NO_REACH
    ) -> Self:
        """Draw the sample, with `reach` more margin. Several mosaics must have the same bands."""
        first, settings = mosaics[0], params.segment
        reach = add_reaches(reach, recipe.margin(params.features, first.grid))
        margin = sample_margin(settings, reach, first.grid)
        needed = len(settings.centres or ()) or (
            2 if settings.classes == "auto" else settings.classes
        )
        sample = draw_sample(mosaics, params.seed, margin, executor, needed)
        bands, sample = SampleBands.of(sample, first, params)
        first, params = bands.kept, bands.renumbered(params)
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
        if logarithmic := radar.with_decibels(params, first, sample):
            return cls(first, logarithmic, sample, sample, bands, notes=(radar.NOTE,))
        return cls(first, params, sample, sample, bands)

    def denoise(self) -> Self:
        """Decide from the sample whether to filter impulses, and to clip extreme values."""
        steps, classes = self.steps, self.params.segment.classes
        sample, clip = without_extremes(self.sample, self.bands.units, classes)
        if median := SwitchingMedian.detect(self.sample, self.params.denoise.impulse):
            sample, steps = sample.after(median), (*steps, median)
            if clip is None:
                # Dense impulses hide the few clumps that the median leaves.
                sample, clip = without_extremes(sample, self.bands.units, classes)
        notes = self.notes
        if clip:
            if share := 1 - sample.counted.sum() / self.sample.counted.sum():
                notes += (EXTREMES_NOTE.format(share=100 * share),)
            sample, steps = sample.after(clip), (*steps, clip)
        return replace(self, raw=sample, sample=sample, steps=steps, notes=notes)

    @one_blas_thread()
    def normalise(self) -> Self:
        """Fit the filters and features, then scale what they make."""
        features = self.params.features
        units = self.bands.units if self.params.normalize.per_band == "auto" else None
        steps, sample = recipe.fit_steps(features, self.sample, self.mosaic, units)
        # Features come weighted already.
        units = None if features.is_derived else units
        scaling = Scaling.from_pixels(sample.pixels(), self.params.normalize, units)
        if self.params.segment.exact:
            # Every pixel will move the centres, and the sample may have missed extreme ones.
            scaling = scaling.limited_to(sample.pixels())
        return replace(
            self, sample=sample.after(scaling), steps=(*self.steps, *steps), scaling=scaling
        )

    @one_blas_thread()
    def fit(self, backend: Backend = CPU, previous: FittedModel | None = None) -> FittedModel:
        """Cluster the sample. Given a `previous` model, start there and keep its class ids."""
        if self.scaling is None:
            return self.normalise().fit(backend, previous)
        if previous is not None:
            previous = self.bands.adopted(previous)
        may_be_tissues = keeps_units(self.steps) and (
            previous is None or hounsfield.tissue_names(previous)
        )
        if may_be_tissues and (ct := hounsfield.settings_for_ct(self.params, self.raw)):
            return replace(self, params=ct[0], notes=(*self.notes, ct[1]))._fit(backend, previous)
        return self._fit(backend, previous)

    def _fit(self, backend: Backend, previous: FittedModel | None) -> FittedModel:
        assert self.scaling
        method = method_for(self.params.segment, self.mosaic.grid, backend)
        fit_sample = FitSample(
            method, self.sample, self.scaling, self.params.seed, self.params.features.is_derived
        )
        fit, sample_labels, tried = self._find_classes(fit_sample, self._given_centres(previous))

        centres = self._in_input_units(sample_labels)
        order = by_mean(centres) if previous is None else _in_order_of(previous, centres)
        classes = fit.classes.reordered(order)
        settings = sample_labels.fit_sample.method.settings
        if settings.sweeps == "auto" and method.schedule.stencils:
            settings = settings.model_copy(update={"sweeps": sample_labels.sweeps_needed()})
        model = FittedModel(
            method=settings.method,
            centres=centres[order],
            band_names=self.mosaic.band_names,
            empty_bands=self.bands.empty,
            picked_bands=self.bands.picked(self.params),
            gap_filler=self.bands.filler,
            steps=self.steps,
            scaling=self.scaling,
            settings=settings,
            scaled_centres=classes.centres,
            covariances=classes.covariances,
            variance=classes.variance,
            least_variance=classes.least_variance,
            usual_costs=sample_labels.usual_costs()[order],
            converged=fit.converged,
            history=fit.history,
            selection=tried,
            notes=(
                *self.bands.notes,
                *self.notes,
                *[hounsfield.NOT_HOUNSFIELD_NOTE]
                * (settings.start == "hounsfield" and bool(fit.history)),
                *(fit_notes(sample_labels, np.argsort(order) + 1) if fit.history else ()),
            ),
        )
        return model.model_copy(update={"naming": Naming(names=hounsfield.tissue_names(model))})

    def _find_classes(
        self, fit_sample: FitSample, given: np.ndarray | None
    ) -> tuple[FitResult, SampleLabels, tuple[Indices, ...]]:
        settings = self.params.segment
        if not settings.centres and (known := self._known_centres(fit_sample)) is not None:
            fixed = FitResult(classes_at(fit_sample, fit_sample.scaling.forward(known)), (), True)
            return fixed, SampleLabels(fit_sample, fit_sample.whole, fixed.classes), ()
        tried: tuple[Indices, ...] = ()
        if fit_sample.method.has_covariances and settings.beta is None:
            fit_sample = fit_sample.with_settings(beta=fit_sample.estimate_beta())
        if given is not None:
            best = fit_coreset(
                fit_sample, [classes_at(fit_sample, self._as_clustered(given, fit_sample))]
            )
        elif settings.classes == "auto":
            most = len(distinct_values(self.raw, settings.max_classes))
            best, tried = choose_count(fit_sample, most)
        else:
            best = fit_coreset(
                fit_sample, *initialise(fit_sample, range(settings.classes, settings.classes + 1))
            )
        return *refine(fit_sample, best), tried

    def _known_centres(self, fit_sample: FitSample) -> np.ndarray | None:
        """Classes that a measure's own scale defines, and so are not fitted."""
        settings = self.params.segment
        if fit_sample.method.has_covariances:
            return None
        if settings.start == "hounsfield" and not self.params.features.is_derived:
            return hounsfield.tissue_centres(fit_sample, settings.classes)
        return recipe.known_centres(self.steps) if settings.classes == 2 else None

    def _given_centres(self, previous: FittedModel | None) -> np.ndarray | None:
        settings, bands = self.params.segment, len(self.mosaic.band_names)
        if previous is not None:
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

    def _as_clustered(self, centres: np.ndarray, fit_sample: FitSample) -> np.ndarray:
        if keeps_units(self.steps):
            return fit_sample.scaling.forward(centres)
        # Features have no formula for a lone value, so each centre borrows from pixels like it.
        raw = fit_sample.at_points(self.raw.block.values).astype(np.float32)
        alike = np.argsort(distances(raw, centres), axis=1)[:, :16]
        return np.median(fit_sample.points[:, alike], axis=2).T.astype(np.float64)

    def _in_input_units(self, sample_labels: SampleLabels) -> np.ndarray:
        if keeps_units(self.steps):
            return sample_labels.fit_sample.scaling.backward(sample_labels.classes.centres)
        labels = sample_labels.labels[self.raw.counted]
        sums = [
            np.bincount(labels, band, len(sample_labels.sizes) + 1)[1:]
            for band in self.raw.pixels()
        ]
        return (sums / np.maximum(sample_labels.sizes, 1)).T


def sample_margin(settings: SegmentParams, steps_reach: Triple, grid: Grid) -> Triple:
    """Enough for the steps, and then for the method to see a patch's surroundings."""
    return add_reaches(steps_reach, grid.reach(settings.window // 2 + 1))


def _in_order_of(previous: FittedModel, centres: np.ndarray) -> list[int]:
    """For each earlier class, the new one that takes its id."""
    from scipy.optimize import linear_sum_assignment

    gaps = ((previous.centres[:, None] - centres) ** 2).sum(axis=2)
    return linear_sum_assignment(gaps)[1].tolist()
