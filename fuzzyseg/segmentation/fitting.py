"""Fitting a given number of classes: try the starts on a draft, then finish the best."""

import os

import numpy as np

from fuzzyseg.kernels import cpu
from fuzzyseg.methods.base import Classes, Field, Method
from fuzzyseg.segmentation import starts
from fuzzyseg.segmentation.ground import Ground, Pixels
from fuzzyseg.segmentation.kmeans import cluster_means
from fuzzyseg.segmentation.merging import BOUNDARY_COST
from fuzzyseg.segmentation.rounds import Fit, fit_in_memory
from fuzzyseg.segmentation.verdict import Verdict

TRIAL_ROUNDS = int(os.environ.get("TR", 16))
"""Rounds after which rival starts are compared."""
REPAIRS = 2


def draft_classes(ground: Ground, count: int, centres: np.ndarray | None = None) -> Fit:
    """The best fit on the draft, from the given centres or else from the chosen kind of start."""
    method = ground.method
    if centres is not None:
        return fit_in_memory(method, ground.draft, _around(ground, centres))
    rivals = [
        method.first_classes(cluster_means(ground.points, start, count), ground.points, start)
        for start in _starts(ground, count)
    ]
    if len(rivals) == 1:
        return fit_in_memory(method, ground.draft, rivals[0])
    trials = [fit_in_memory(method, ground.draft, rival, TRIAL_ROUNDS) for rival in rivals]
    best = min(trials, key=lambda trial: _price(Verdict(ground, ground.draft, trial.classes)))
    return best if best.converged else best.then(fit_in_memory(method, ground.draft, best.classes))


def finish_classes(ground: Ground, draft: Fit) -> tuple[Fit, Verdict]:
    """Go on over the whole sample, giving any collapsed class a new start."""
    method = ground.method
    fit = draft.then(fit_in_memory(method, ground.whole, draft.classes))
    verdict = Verdict(ground, ground.whole, fit.classes)
    for _ in range(REPAIRS):
        if not (collapsed := verdict.collapsed()):
            break
        retry = fit_in_memory(method, ground.whole, _reseeded(ground, fit.classes, collapsed))
        second = Verdict(ground, ground.whole, retry.classes)
        if len(second.collapsed()) >= len(collapsed):
            break
        fit, verdict = fit.then(retry), second
    return fit, verdict


def _starts(ground: Ground, count: int) -> list[np.ndarray]:
    match ground.method.settings.start:
        case "histogram":
            return [starts.histogram_peaks(ground, count)]
        case "quarter":
            return [starts.quarter_resolution(ground, count)]
        case "fcm":
            return [_warmed_by_fcm(ground, starts.kmeans_starts(ground, count)[0], count)]
    return starts.kmeans_starts(ground, count)


def _warmed_by_fcm(ground: Ground, start: np.ndarray, count: int) -> np.ndarray:
    points, fcm = ground.points, Method(ground.method.settings, ground.method.grid)
    valid = np.ones((1, 1, points.shape[1]), bool)
    pixels = Pixels(Field(points[:, None, None], valid), valid.astype(np.float32))
    warm = fit_in_memory(fcm, pixels, Classes(cluster_means(points, start, count)))
    return cpu.distances(points, warm.classes.centres).argmin(axis=0)


def _around(ground: Ground, centres: np.ndarray) -> Classes:
    nearest = cpu.distances(ground.calm_points, centres).argmin(axis=0)
    return ground.method.first_classes(centres, ground.points, nearest)


def _reseeded(ground: Ground, classes: Classes, collapsed: list[int]) -> Classes:
    """Each collapsed centre moves to the sample pixel that is furthest from all the others."""
    centres, field = classes.centres.copy(), ground.whole.field
    for index in collapsed:
        gaps = cpu.distances(field.values, centres).min(axis=0) * ground.whole.counts
        centres[index] = field.values.reshape(len(field.values), -1)[:, gaps.argmax()]
    return _around(ground, centres)


def _price(verdict: Verdict) -> tuple[int, float]:
    """Lower is better: no collapsed class, then pixels that fit their class in few regions."""
    return len(verdict.collapsed()), verdict.mean_cost() + BOUNDARY_COST * verdict.boundary_share()
