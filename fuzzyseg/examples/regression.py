"""From described examples to a classifier: kernel ridge regression on one-hot classes.

The examples choose how much each scale counts, how closely to fit, and how sure to be, all by
predicting each polygon or point from the others. The unlabelled sample gives the classes' shares.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import euclidean_distances

from fuzzyseg.preprocess.classifier import Classifier
from fuzzyseg.preprocess.descriptors import Descriptors

LANDMARKS = 256
"""Labelling takes time in proportion to these. Further examples still shape the coefficients."""
SPREAD = 0.4
"""The sample's standard deviation among the weighted descriptors, in units of the kernel."""
TILTS = np.array([-4.0, -2.0, 0.0, 2.0, 4.0])
"""Candidates for how much more the wide descriptors count than the pixel's own, as logarithms."""
TILT_SPREAD = 2.5
"""The standard deviation of the prior on the tilt."""
RIDGES = np.array([0.001, 0.01, 0.1])
SHARPNESSES = np.geomspace(2, 30, 16)
"""Candidates for the factor from regression scores to log-odds."""
USUAL_SHARPNESS = 8.0
RELEVANCE = 0.7
"""The power of a descriptor's ratio of total to within-class variance that weights it."""
LEAST_SHARE = 0.1
"""A floor under a class's estimated share of the scene, relative to its share of the examples."""
ENOUGH_EXAMPLES = 7
"""From this many in a typical class, the examples are fully trusted to tell the descriptors'
relevance and the classes' shares. With fewer, both estimates are too noisy, and are damped."""


class DescribedExamples(NamedTuple):
    """The descriptors of the example pixels, with their classes."""

    values: np.ndarray
    """(pixel, descriptor)."""
    classes: np.ndarray
    """From 0. Every class occurs."""
    groups: np.ndarray
    """The polygon or point that each came from."""

    def take(self, chosen: np.ndarray) -> "DescribedExamples":
        return DescribedExamples(*(part[chosen] for part in self))

    def spread_out(self, count: int) -> "DescribedExamples":
        """At most `count`, shared evenly among the classes and then among their groups."""
        shuffled = np.random.default_rng(0).permutation(len(self.classes))
        order = shuffled[np.argsort(ranks(self.groups[shuffled]), kind="stable")]
        order = order[np.argsort(ranks(self.classes[order]), kind="stable")]
        return self.take(np.sort(order[:count]))

    @property
    def votes(self) -> np.ndarray:
        """What each pixel counts for. Those of one polygon repeat one another, so they share."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return sizes[group] ** -0.5

    @property
    def group_counts(self) -> np.ndarray:
        return np.bincount(self.classes[np.unique(self.groups, return_index=True)[1]])

    @property
    def evidence(self) -> float:
        """From 0 for one group a class, to 1 for `ENOUGH_EXAMPLES`."""
        return min((float(np.median(self.group_counts)) - 1) / (ENOUGH_EXAMPLES - 1), 1)

    @property
    def testable(self) -> np.ndarray:
        """The pixels whose class has another group to learn from while theirs is held out."""
        return self.group_counts[self.classes] > 1


@dataclass(frozen=True)
class Tuning:
    """The hyperparameters, which are chosen by holding out each example in turn."""

    descriptors: Descriptors
    classes: int
    deviations: np.ndarray
    """Of each descriptor in the unlabelled sample."""
    emphasis: np.ndarray
    """Each descriptor's squared weight by its scale alone."""
    ridge: float
    sharpness: float
    tilt: float

    @classmethod
    def choose(
        cls, descriptors: Descriptors, examples: DescribedExamples, sample: np.ndarray
    ) -> Self:
        """Candidates are averaged by their held-out likelihood: a few examples cannot pick one."""
        classes = int(examples.classes.max()) + 1
        few, deviations = examples.spread_out(max(LANDMARKS, 2 * classes)), sample.std(axis=0)
        deviations = deviations.astype(float) + 1e-6
        sizes, widths, _ = np.transpose(descriptors.groups)
        emphases = np.exp(np.outer(TILTS, np.repeat(widths, sizes.astype(int))))
        base = _weights(descriptors, deviations, few)
        emphases /= emphases @ (base * deviations)[:, None] ** 2

        def held_out(emphasis: np.ndarray, ridges: np.ndarray) -> list[np.ndarray]:
            points = few.values * _normalised(base * np.sqrt(emphasis), deviations)
            return _held_out_scores(points, few, ridges)

        def likelihood(scores: np.ndarray) -> float:
            own = softmax(scores, axis=1)[np.arange(len(scores)), few.classes]
            return float(np.log(own + 0.01) @ votes)

        votes = few.testable * few.votes
        fits = [
            [likelihood(scores * USUAL_SHARPNESS) for scores in held_out(emphasis, RIDGES)]
            for emphasis in emphases
        ]
        belief = softmax(fits - (TILTS[:, None] / TILT_SPREAD) ** 2 / 2)
        emphasis = belief.sum(axis=1) @ emphases
        ridge = np.exp(belief.sum(axis=0) @ np.log(RIDGES))
        (scores,) = held_out(emphasis, np.array([ridge]))
        calibrations = [likelihood(scores * sharpness) for sharpness in SHARPNESSES]
        trust = softmax(calibrations - np.log(SHARPNESSES / USUAL_SHARPNESS) ** 2)
        sharpness, tilt = np.exp(trust @ np.log(SHARPNESSES)), belief.sum(axis=1) @ TILTS
        return cls(descriptors, classes, deviations, emphasis, ridge, sharpness, tilt)

    def fit(self, examples: DescribedExamples) -> Classifier:
        """A classifier for ground where the classes are as common as among the examples."""
        weights = _weights(self.descriptors, self.deviations, examples) * np.sqrt(self.emphasis)
        weights = _normalised(weights, self.deviations)
        landmarks = examples.spread_out(max(LANDMARKS, 2 * self.classes)).values * weights
        kernel = Matern(length_scale=np.sqrt(3), nu=1.5)
        basis = Nystroem(kernel, n_components=len(landmarks), random_state=0).fit(landmarks)
        regression = Ridge(self.ridge).fit(
            basis.transform(examples.values * weights),
            np.eye(self.classes)[examples.classes],
            examples.votes,
        )
        return Classifier(
            descriptors=self.descriptors,
            weights=weights.tolist(),
            landmarks=basis.components_.tolist(),
            coefficients=(self.sharpness * basis.normalization_.T @ regression.coef_.T).tolist(),
            intercepts=(self.sharpness * regression.intercept_).tolist(),
        )


def share_shifts(probabilities: np.ndarray, examples: DescribedExamples) -> np.ndarray:
    """Log-odds to add, since a class is seldom as common in the scene as among the examples.

    The shares are estimated from the sample's probabilities by EM (Saerens et al. 2002).
    """
    among_examples = np.bincount(examples.classes, examples.votes) / examples.votes.sum()
    ratios = np.ones(len(among_examples))
    for _ in range(20):
        shares = ratios * (1 / (probabilities @ ratios) @ probabilities) / len(probabilities)
        ratios = shares / among_examples + LEAST_SHARE
    trust = examples.evidence
    # Points in unequal numbers were drawn at random or asked for, and already tell the shares.
    if np.median(examples.votes) == 1:
        counts = np.sort(examples.group_counts)
        trust *= np.interp(counts[(len(counts) - 1) // 2] / counts[-1], (0.7, 0.95), (0, 1))
    return np.log(ratios) * trust


def ranks(values: np.ndarray) -> np.ndarray:
    """How many times each value has occurred before."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), int)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts


def _weights(
    descriptors: Descriptors, deviations: np.ndarray, examples: DescribedExamples
) -> np.ndarray:
    """Each group counts alike, and then each descriptor by how well it parts the classes."""
    values, classes = examples.values.astype(float), examples.classes
    members = np.eye(classes.max() + 1)[classes]
    means = members.T @ values / np.maximum(members.sum(axis=0), 1)[:, None]
    # Small classes count for more than their share, or nothing that parts them would matter.
    balance = np.bincount(classes)[classes] ** -0.5
    balance /= balance.sum()
    within, total = (balance @ (values - mean) ** 2 for mean in (means[classes], balance @ values))
    tiny = 1e-4 * deviations**2
    relevance = (total + tiny) / (within + 0.05 * total + tiny)
    return descriptors.weights(deviations) * relevance ** (RELEVANCE * examples.evidence**0.5)


def _normalised(weights: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return weights * SPREAD / np.linalg.norm(weights * deviations)


def _held_out_scores(
    points: np.ndarray, examples: DescribedExamples, ridges: np.ndarray
) -> list[np.ndarray]:
    """For each ridge, every group's scores by a fit without it, which have a closed form."""
    distances = euclidean_distances(points)
    kernel = (1 + distances) * np.exp(-distances) + 1
    targets = np.eye(examples.classes.max() + 1)[examples.classes]
    targets -= targets.mean(axis=0)
    together, scores = examples.groups[:, None] == examples.groups, []
    for ridge in ridges:
        inverse = np.linalg.inv(kernel + np.diag(ridge / examples.votes))
        scores.append(targets - np.linalg.solve(inverse * together, inverse @ targets))
    return scores
