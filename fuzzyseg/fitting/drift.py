"""How well a fitted model suits a scene: its validity indices, and whether it has drifted."""

from typing import Any

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.fitting.described import DescribedSample
from fuzzyseg.fitting.fit_sample import POINTS, FitSample
from fuzzyseg.fitting.sample_labels import SampleLabels
from fuzzyseg.fitting.validity import indices
from fuzzyseg.geometry.box import Box
from fuzzyseg.methods import method_for
from fuzzyseg.model import FittedModel, Indices
from fuzzyseg.preprocess.sample import Place, Sample

DRIFT_SHARE = 0.2
"""A scene has drifted when more than this share of its pixels is unusual for every class."""

Validity = dict[str, float | bool | None]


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
