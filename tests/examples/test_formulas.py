"""The kernels and the regression against plain float64 references."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge

import fuzzyseg
from fuzzyseg.examples.regression import DescribedExamples, _held_out_scores, share_shifts
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Block


def matern(first, second):
    distances = cdist(first, second)
    return (1 + distances) * np.exp(-distances)


def smoothed(planes, valid, dilations, edge=None):
    for dilation in dilations:
        for axis in (1, 2):
            frame = [(dilation,) * 2 if each == axis else (0, 0) for each in range(3)]
            wide, live = np.pad(planes, frame), np.pad(valid[None], frame)
            total, weights = planes.copy(), 1
            for start in (0, 2 * dilation):
                span = range(start, start + planes.shape[axis])
                other = wide.take(span, axis)
                likeness = (1 + ((other - planes) ** 2).sum(axis=0) / edge) ** -2 if edge else 0.5
                weight = live.take(span, axis) * likeness
                total, weights = total + weight * other, weights + weight
            planes = total / weights
    return planes


def test_descriptors_and_probabilities_follow_their_formulas(site):
    classifier = fuzzyseg.fit(site.image, examples=site.array()).classifier
    how, valid = classifier.descriptors, np.random.default_rng(0).random(site.looks.shape) > 0.1
    block = Block(np.where(valid, site.image, np.nan)[:, None], valid[None])
    found = how.at(block, Grid((1, *valid.shape)), np.array(np.nonzero(valid[None])))

    bands = ((site.image.T - np.array(how.offsets)) * how.factors).T
    components = np.tensordot(how.components, bands, 1)
    zeros = np.multiply(how.offsets, how.factors)
    ratios = ((bands.T + zeros) / np.hypot(zeros, 1)).T
    levels = [smoothed(components, valid, [1, 2, 4, 8][:count]) for count in range(5)]
    details = [np.linalg.norm(levels[at + 1] - levels[at], axis=0) for at in range(3)]
    details.append(np.abs(levels[1] - levels[0])[0])
    expected = np.concatenate(
        [
            *(bands, components, ratios / np.linalg.norm(ratios, axis=0)),
            *(smoothed(components, valid, [1, 2, 4], how.edge), levels[4]),
            np.log(smoothed(np.array(details), valid, [1, 2, 4]) + 0.05),
        ]
    )
    assert_allclose(found, expected[:, valid].T, atol=2e-4)

    scores = matern(found * classifier.weights, classifier.landmarks) @ classifier.coefficients
    expected = softmax(scores + classifier.intercepts, axis=1)
    assert_allclose(classifier.probabilities(found), expected, atol=2e-3)


def test_the_closed_form_equals_fitting_without_each_group():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 9, 40)
    examples = DescribedExamples(rng.normal(size=(40, 3)), groups % 3, groups)
    (found,) = _held_out_scores(examples.values, examples, np.array([0.05]))
    kernel = matern(examples.values, examples.values) + 1
    targets = np.eye(3)[examples.classes] - np.bincount(examples.classes) / 40
    for group in range(9):
        rest = groups != group
        ridge = KernelRidge(0.05, kernel="precomputed")
        ridge.fit(kernel[rest][:, rest], targets[rest], examples.votes[rest])
        assert_allclose(found[~rest], ridge.predict(kernel[~rest][:, rest]), atol=1e-6)


def test_shares_are_estimated_unless_the_examples_tell_them():
    rng = np.random.default_rng(0)
    values = rng.normal(np.repeat([-1.5, 1.5], [8000, 2000]))
    probabilities = softmax(np.outer(values, [-1.5, 1.5]), axis=1)

    def shifts(*counts):
        classes = np.repeat([0, 1], counts)
        return share_shifts(
            probabilities, DescribedExamples(classes, classes, np.arange(len(classes)))
        )

    # Each ratio of shares has a tenth added.
    assert_allclose(np.exp(shifts(10, 10)), [0.8 / 0.5 + 0.1, 0.2 / 0.5 + 0.1], atol=0.05)
    assert not shifts(32, 8).any() and not shifts(1, 1).any()
