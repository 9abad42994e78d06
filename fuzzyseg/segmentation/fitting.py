"""Fitting a given number of classes: try the starts on a draft, then finish the best."""

from dataclasses import replace

import numpy as np

from fuzzyseg.kernels.cpu.pixelwise import distances
from fuzzyseg.methods.base import Classes, Method
from fuzzyseg.segmentation import starts
from fuzzyseg.segmentation.ground import Ground, as_pixels
from fuzzyseg.segmentation.kmeans import cluster_means
from fuzzyseg.segmentation.rounds import Fit, fit_in_memory, go_on
from fuzzyseg.segmentation.verdict import Verdict, doubled

TRIAL_ROUNDS = 16
"""Rounds after which rival starts are compared."""
DOUBT = 0.01
"""Prices this close are a tie within the draft's noise, and the plainest start wins it."""
REPAIRS = 2
SAMPLING_ERROR = 1e-3
"""Patches place a centre no better than this, so iterating further on them gains nothing."""


def draft_classes(ground: Ground, count: int, centres: np.ndarray | None = None) -> Fit:
    """The best fit on the draft, from the given centres or else from the chosen kind of start."""
    # A quarter of the rounds is kept for the whole sample.
    method, rounds = ground.method, ground.method.settings.max_rounds * 3 // 4
    if centres is not None:
        return fit_in_memory(method, ground.draft, _around(ground, centres), rounds)
    rivals = [
        method.first_classes(cluster_means(ground.points, start, count), ground.points, start)
        for start in _starts(ground, count)
    ]
    if len(rivals) == 1:
        return fit_in_memory(method, ground.draft, rivals[0], rounds)
    trials = [
        fit_in_memory(method, ground.draft, rival, min(TRIAL_ROUNDS, rounds)) for rival in rivals
    ]
    prices = [_price(Verdict(ground, ground.draft, trial.classes)) for trial in trials]
    best = trials[np.argmin([prices[0] - DOUBT, *prices[1:]])]
    is_done = best.converged or len(best.history) >= rounds
    return best if is_done else go_on(method, ground.draft, best, rounds)


def fix_classes(ground: Ground, centres: np.ndarray) -> tuple[Fit, Verdict]:
    """Classes that are known beforehand, and so are not fitted."""
    classes = _around(ground, centres)
    return Fit(classes, (), converged=True), Verdict(ground, ground.whole, classes)


def finish_classes(ground: Ground, draft: Fit) -> tuple[Fit, Verdict]:
    """Go on over the whole sample, giving any collapsed class a new start."""
    method, rounds = ground.method, ground.method.settings.max_rounds
    fit, verdict = _polished(ground, draft)
    for _ in range(REPAIRS):
        if not (collapsed := verdict.collapsed()):
            break
        # An empty class restarts from a rare pixel, which the draft may not hold.
        pixels = ground.draft if doubled(fit.classes) else ground.whole
        restart = fit_in_memory(
            method, pixels, _reseeded(ground, fit.classes, collapsed), rounds // 2
        )
        retry, second = _polished(ground, restart)
        if len(second.collapsed()) >= len(collapsed):
            break
        fit, verdict = retry, second
    return fit, verdict


def _polished(ground: Ground, draft: Fit) -> tuple[Fit, Verdict]:
    method, settings = ground.method, ground.method.settings
    if settings.tolerance is None and not ground.sample.core.all():
        looser = {"tolerance": max(method.tolerance, SAMPLING_ERROR)}
        method = replace(method, settings=settings.model_copy(update=looser))
    # Doubled centres part, if ever, far too slowly to wait for.
    rounds = 0 if doubled(draft.classes) else settings.max_rounds
    fit = go_on(method, ground.whole, draft, rounds)
    return fit, Verdict(ground, ground.whole, fit.classes)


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
    warm = fit_in_memory(
        fcm,
        as_pixels(points),
        Classes(cluster_means(points, start, count)),
        fcm.settings.max_rounds,
    )
    return distances(points, warm.classes.centres).argmin(axis=0)


def _around(ground: Ground, centres: np.ndarray) -> Classes:
    nearest = distances(ground.calm_points, centres).argmin(axis=0)
    return ground.method.first_classes(centres, ground.points, nearest)


def _reseeded(ground: Ground, classes: Classes, collapsed: list[int]) -> Classes:
    """Each collapsed centre moves to the sample pixel that is furthest from all the others."""
    centres, field = classes.centres.copy(), ground.whole.field
    for index in collapsed:
        gaps = distances(field.values, centres).min(axis=0) * ground.whole.counts
        centres[index] = field.values.reshape(len(field.values), -1)[:, gaps.argmax()]
    return _around(ground, centres)


def _price(verdict: Verdict) -> float:
    """Nats per pixel: low for pixels that fit their class, in few regions, around tight centres.

    Likelihood alone favours cutting a large class in two over keeping a small distinct one,
    when the bands are correlated. So with several bands, plain tightness has a vote too.
    """
    if verdict.collapsed():
        return np.inf
    ground, classes = verdict.ground, verdict.classes
    if not ground.method.learns_shapes:
        # Plain distances are the costs of round classes with one variance.
        return np.log(verdict.mean_cost() + 1e-12) / 2 + verdict.map_cost()
    calm = ground.calm_points
    looseness = ((calm - classes.centres[ground.classify(calm, classes)].T) ** 2).sum(axis=0).mean()
    vote = (1 - 1 / len(calm)) * np.log(looseness + 1e-12) / 2
    return verdict.mean_cost() + verdict.map_cost() + vote
