"""Adapting a fitted model to a new scene, and measuring how well it suits it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.described import DescribedSample
from fuzzyseg.fitting.fit_sample import POINTS, FitSample
from fuzzyseg.fitting.gaps import with_gaps_filled
from fuzzyseg.fitting.match import find_match, matched, matched_sample, sample_to_match
from fuzzyseg.fitting.sample_labels import SampleLabels
from fuzzyseg.fitting.sampling import PATCHES, draw_sample
from fuzzyseg.fitting.training import sample_margin
from fuzzyseg.fitting.validity import indices
from fuzzyseg.geometry.box import NO_REACH, Box, Triple, add_reaches
from fuzzyseg.methods import method_for
from fuzzyseg.model import FittedModel, Indices
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.impulse import SwitchingMedian
from fuzzyseg.preprocess.reference import SceneMatch
from fuzzyseg.preprocess.sample import Place, Sample

DRIFT_SHARE = 0.2
"""A scene has drifted when more than this share of its pixels is unusual for every class."""
FEW_PATCHES = 80
"""Enough to warn of drift, where a model's steps make each patch costly."""

Validity = dict[str, float | bool | None]


@dataclass(frozen=True)
class SampledScene:
    """A scene that a fitted model is to label."""

    match: SceneMatch | None
    sample: Sample
    """Like `Training.raw`, of the matched scene."""

    @classmethod
    def draw(
        cls,
        model: FittedModel,
        mosaic: Mosaic,
        params: Params,
        executor: Executor,
        full: bool = True,
    ) -> Self:
        """A sample that is not `full` only serves `adapt` and `check_drift`."""
        own, seed, match = model.bands_of(mosaic), params.seed, None
        is_plain = _steps_reach(model, own) == NO_REACH
        if model.reference and params.normalize.match == "auto":
            sample = sample_to_match(own, model.settings, seed, executor)
            match, _ = find_match(model.reference, own, sample, model.gap_filler, executor)
            if is_plain:
                return cls(
                    match, with_gaps_filled(matched_sample(sample, match), model.gap_filler, seed)
                )
        is_few = not (full or is_plain or any(step.per_scene for step in model.steps))
        patches = FEW_PATCHES if is_few else PATCHES
        return cls(match, _draw(model, matched(own, match), seed, executor, patches))


def sample_scene(model: FittedModel, mosaic: Mosaic, seed: int, executor: Executor) -> Sample:
    """A raw sample like `Training.raw`, for a model that is already fitted."""
    return _draw(model, model.bands_of(mosaic), seed, executor, PATCHES)


def _draw(
    model: FittedModel, mosaic: Mosaic, seed: int, executor: Executor, patches: int
) -> Sample:
    margin = sample_margin(model.settings, _steps_reach(model, mosaic), mosaic.grid)
    sample = draw_sample([mosaic], seed, margin, executor, patches=patches)
    return with_gaps_filled(sample, model.gap_filler, seed)


def _steps_reach(model: FittedModel, mosaic: Mosaic) -> Triple:
    return add_reaches(*(step.reach(mosaic.grid) for step in model.steps))


@one_blas_thread()
def adapt(model: FittedModel, scene: SampledScene) -> FittedModel:
    """The model with what belongs to a scene, such as its lighting, estimated for this one."""
    steps, sample, match = list(model.steps), scene.sample, scene.match
    if match and steps and isinstance(steps[0], SwitchingMedian):
        steps[0] = steps[0].under(np.array(match.gains), np.array(match.offsets))
    if any(step.per_scene for step in steps):
        for at, step in enumerate(steps):
            steps[at] = step.for_scene(sample)
            sample = sample.after(steps[at])
    return model.model_copy(update={"steps": tuple(steps)})


@one_blas_thread()
def check_drift(model: FittedModel, sample: Sample) -> Validity:
    """Whether a raw sample has drifted from the model. It is much quicker than `assess`."""
    if model.classifier:
        return _with_drift({}, _strange_share(model, as_classifier_sees(model, sample)))
    grid = sample.place.grid
    if not (model.steps or method_for(model.settings, grid).filters):
        points = sample.points(POINTS).rearranged(lambda planes: planes[..., None, None, :])
        sample = Sample(points, Place.of(grid, Box.whole(points.valid.shape)), points.valid)
    return _with_drift({}, _unusual_share(model, _fit_sample(model, sample)))


@one_blas_thread()
def assess(model: FittedModel, sample: Sample) -> Validity:
    """Validity indices on a raw sample, and whether the scene has drifted from the model."""
    if model.classifier:
        return assess_described(model, as_classifier_sees(model, sample))
    fit_sample = _fit_sample(model, sample)
    figures = indices(SampleLabels(fit_sample, fit_sample.whole, model.learnt))
    return _with_drift(figures.model_dump(exclude={"classes"}), _unusual_share(model, fit_sample))


def _fit_sample(model: FittedModel, sample: Sample) -> FitSample:
    for step in (*model.steps, model.scaling):
        sample = sample.after(step)
    method = method_for(model.settings, sample.place.grid)
    return FitSample(method, sample, model.scaling, seed=0)


def _unusual_share(model: FittedModel, fit_sample: FitSample) -> float:
    """The share of points that no class would call usual: 1% or less where it was fitted."""
    costs = fit_sample.at_points(fit_sample.method.costs(fit_sample.whole.field, model.learnt))
    return float((costs > model.usual_costs[:, None]).all(axis=0).mean())


def as_classifier_sees(model: FittedModel, sample: Sample, seed: int = 0) -> DescribedSample:
    """A raw sample as the model's classifier sees it."""
    assert model.classifier
    for step in model.steps[:-1]:
        sample = sample.after(step)
    return DescribedSample.of(sample, model.classifier.descriptors, seed)


def assess_described(model: FittedModel, sample: DescribedSample) -> Validity:
    """`assess` for a classifier. The indices of clusters are left out, as its classes are none."""
    assert model.classifier
    shares = model.classifier.probabilities(sample.values).clip(1e-9)
    figures = {name: None for name in Indices.model_fields if name != "classes"} | {
        "partition_coefficient": (shares**2).sum(axis=1).mean(),
        "partition_entropy": -(shares * np.log(shares)).sum(axis=1).mean(),
    }
    return _with_drift(figures, _strange_share(model, sample))


def _strange_share(model: FittedModel, sample: DescribedSample) -> float:
    assert model.classifier
    return float(np.mean(model.classifier.strangeness(sample.values) > model.usual_costs[0]))


def _with_drift(figures: dict[str, Any], unusual: float) -> Validity:
    figures = figures | {"unusual_share": unusual}
    rounded = {name: value and float(f"{value:.5g}") for name, value in figures.items()}
    return rounded | {"drifted": unusual > DRIFT_SHARE}
