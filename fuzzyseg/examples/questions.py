"""Choosing the places that are most worth labelling."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.evaluate.points import coordinates_of
from fuzzyseg.examples.learner import Learner
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.adapt import sample_scene
from fuzzyseg.fitting.described import DescribedSample
from fuzzyseg.fitting.drift import as_classifier_sees
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.spreadsheet import write_csv

DOUBTFUL_SHARE = 0.05
"""The share of the sample that counts as doubtful, by the gap between its two likeliest classes."""
FEWEST_LOOKS = 4
"""The fewest clusters. The centre of a single one would be a blend of covers."""


def described_sample(
    mosaic: Mosaic, model: FittedModel, params: Params, executor: Executor
) -> DescribedSample:
    """The scene's sample as a model of examples sees it, or as one would."""
    if model.classifier is None:
        return Learner.open([mosaic], params, executor).sample
    return as_classifier_sees(
        model, sample_scene(model, mosaic, params.seed, executor), params.seed
    )


@one_blas_thread()
def choose_questions(
    sample: DescribedSample,
    count: int,
    model: FittedModel | None = None,
    skip: ArrayLike = (),
) -> np.ndarray:
    """(count, 3) pixels, the most valuable first, and none of the (n, 3) pixels in `skip`.

    Each is typical of one cluster of the sample, or of the part of it that a model of examples is
    unsure of.
    """
    from sklearn.cluster import KMeans

    taken = set(map(tuple, np.asarray(skip).tolist()))
    free = np.array([pixel not in taken for pixel in map(tuple, sample.pixels.tolist())])
    pixels, values = sample.pixels[free], sample.values[free]
    if model and (classifier := model.classifier):
        second, best = np.sort(classifier.probabilities(values), axis=1)[:, -2:].T
        doubtful = np.argsort(best - second)[: max(int(DOUBTFUL_SHARE * len(best)), 2 * count)]
        # Far from every example, the map can be sure and still wrong.
        strange = np.flatnonzero(classifier.strangeness(values) > model.usual_costs[0])
        chosen = np.union1d(doubtful, strange)
        pixels, values = pixels[chosen], values[chosen] * classifier.weights
    else:
        values = values * sample.descriptors.weights(sample.values.std(axis=0))
    distinct = np.unique(values, axis=0, return_index=True)[1]
    if len(distinct) <= max(count, FEWEST_LOOKS):
        return np.concatenate([pixels[distinct], np.delete(pixels, distinct, axis=0)])[:count]
    clusters = KMeans(max(count, FEWEST_LOOKS), n_init=1, max_iter=20, random_state=0).fit(values)
    gaps = np.linalg.norm(values - clusters.cluster_centers_[clusters.labels_], axis=1)
    order = np.argsort(gaps, kind="stable")
    _, medoids, sizes = np.unique(clusters.labels_[order], return_index=True, return_counts=True)
    return pixels[order[medoids[np.argsort(-sizes, kind="stable")]]][:count]


def write_questions(path: Path, pixels: np.ndarray, grid: Grid) -> None:
    places = coordinates_of(np.ravel_multi_index(tuple(pixels.T), grid.shape), grid)
    order = dict.fromkeys(["column", "row", *places])
    rows = ({name: places[name][at] for name in order} for at in range(len(pixels)))
    write_csv(path, (row | {"class": None} for row in rows))
