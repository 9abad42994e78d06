"""Fitting a given number of classes: initialise, then alternate the E step and the M step.

Each start is fitted on a coreset, and the likeliest is then refined on the whole sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fuzzyseg.fitting.fit_sample import FitSample, WeightedPixels, as_pixels
from fuzzyseg.fitting.initialise import initial_labels
from fuzzyseg.fitting.kmeans import cluster_means
from fuzzyseg.fitting.ranking import best_start
from fuzzyseg.fitting.sample_labels import SampleLabels, duplicates
from fuzzyseg.kernels.cpu.pixelwise import distances
from fuzzyseg.kernels.sums import ClassSums
from fuzzyseg.methods.base import Classes, Field, Method
from fuzzyseg.methods.fcm import Fcm
from fuzzyseg.model import Round

TRIAL_ROUNDS = 24
"""Rounds after which the starts of a small image are compared."""
REPAIRS = 2
SAMPLING_ERROR = 1e-3
"""Patches place a centre no better than this, so iterating further on them gains nothing."""


@dataclass(frozen=True)
class FitResult:
    classes: Classes
    history: tuple[Round, ...] = ()
    converged: bool = False


def fit_coreset(fit_sample: FitSample, starts: list[Classes]) -> FitResult:
    """The likeliest of the fits that the starts reach on the coreset."""
    # A quarter of the rounds is kept for the whole sample.
    method, rounds = fit_sample.method, fit_sample.method.settings.max_rounds * 3 // 4
    if len(starts) == 1:
        return run_em(method, fit_sample.coreset, FitResult(starts[0]), rounds)
    # A large scene's sample varies with the seed, so its starts are fitted to the end,
    # except by `auto`, which has many counts to fit.
    to_the_end = not fit_sample.sample.core.all() and method.settings.classes != "auto"
    trial_rounds, pixels = rounds if to_the_end else min(TRIAL_ROUNDS, rounds), fit_sample.coreset
    fits = [run_em(method, pixels, FitResult(start), trial_rounds) for start in starts]
    best = fits[best_start([SampleLabels(fit_sample, pixels, fit.classes) for fit in fits])]
    is_done = best.converged or len(best.history) >= rounds
    return best if is_done else run_em(method, pixels, best, rounds)


def refine(fit_sample: FitSample, start: FitResult) -> tuple[FitResult, SampleLabels]:
    """Continue a fit on the whole sample, giving any collapsed class a new start."""
    method, rounds = fit_sample.method, fit_sample.method.settings.max_rounds
    fit, sample_labels = _fit_whole(fit_sample, start)
    for _ in range(REPAIRS):
        if not (collapsed := sample_labels.collapsed()):
            break
        # An empty class restarts from a rare pixel, which the coreset may not hold.
        pixels = fit_sample.coreset if duplicates(fit.classes) else fit_sample.whole
        restart = FitResult(_reseeded(fit_sample, fit.classes, collapsed))
        retry, second = _fit_whole(fit_sample, run_em(method, pixels, restart, rounds // 2))
        if len(second.collapsed()) >= len(collapsed):
            break
        fit, sample_labels = retry, second
    return fit, sample_labels


def initialise(fit_sample: FitSample, counts: range) -> list[list[Classes]]:
    """For each number of classes, the classes of each start."""
    method, points = fit_sample.method, fit_sample.points

    def classes_of(start: np.ndarray, count: int) -> Classes:
        if method.settings.start == "fcm":
            plain = FitResult(Classes(cluster_means(points, start, count)))
            fcm = Fcm(method.settings, method.grid)
            warm = run_em(fcm, as_pixels(points), plain, method.settings.max_rounds)
            start = distances(points, warm.classes.centres).argmin(axis=0)
        return method.first_classes(cluster_means(points, start, count), points, start)

    return [
        [classes_of(start, count) for start in starts]
        for count, starts in initial_labels(fit_sample, counts).items()
    ]


def classes_at(fit_sample: FitSample, centres: np.ndarray) -> Classes:
    """Classes with the given centres."""
    nearest = distances(fit_sample.smoothed_points, centres).argmin(axis=0)
    return fit_sample.method.first_classes(centres, fit_sample.points, nearest)


def e_step(
    method: Method, field: Field, counts: np.ndarray, classes: Classes, previous: np.ndarray | None
) -> tuple[np.ndarray, ClassSums]:
    """A block's new memberships, and their sufficient statistics over its counted pixels."""
    costs = method.costs(field, classes)
    memberships = method.sweep(field, classes, costs, start=previous)
    before = memberships if previous is None else previous
    return memberships, method.sums(field, classes, counts, memberships, before, costs)


def m_step(method: Method, classes: Classes, sums: ClassSums) -> tuple[Classes, Round]:
    """The classes that the statistics give, and how much changed."""
    after = method.update(classes, sums)
    moved = np.linalg.norm(after.centres - classes.centres, axis=1).max()
    spread = max(np.linalg.norm(after.centres.std(axis=0)), 1e-30)
    objective = float(sums.objectives.sum() / sums.sizes.sum())
    return after, Round(
        objective=objective, centre_change=moved / spread, membership_change=sums.change
    )


def converge(
    method: Method, classes: Classes, statistics: Callable[[Classes], ClassSums], max_rounds: int
) -> FitResult:
    """Alternate the two steps. `statistics` runs the E step, wherever the memberships are kept."""
    settings, history, converged = method.settings, list[Round](), False
    tolerance = settings.tolerance or method.tolerance
    while not converged and len(history) < max_rounds:
        classes, latest = m_step(method, classes, statistics(classes))
        # One round cannot show a change in the objective or the memberships.
        may_stop = bool(history) or (settings.stop == "centres" and not method.schedule.stencils)
        converged = may_stop and _change(history, latest, settings.stop) < tolerance
        history.append(latest)
    return FitResult(classes, tuple(history), converged)


def run_em(method: Method, pixels: WeightedPixels, fit: FitResult, max_rounds: int) -> FitResult:
    """Continue a fit on pixels in memory, for one round at least and up to `max_rounds` in all."""
    field = method.field_on_device(pixels.field)
    counts = method.backend.to_device(pixels.counts)
    memberships = None

    def statistics(classes: Classes) -> ClassSums:
        nonlocal memberships
        memberships, sums = e_step(method, field, counts, classes, memberships)
        return sums

    later = converge(method, fit.classes, statistics, max(max_rounds - len(fit.history), 1))
    return replace(later, history=fit.history + later.history)


def _change(history: list[Round], after: Round, measure: str) -> float:
    if measure == "objective":
        before = history[-1].objective
        return abs(after.objective - before) / max(abs(before), 1e-30)
    return after.centre_change if measure == "centres" else after.membership_change


def _fit_whole(fit_sample: FitSample, start: FitResult) -> tuple[FitResult, SampleLabels]:
    method, settings = fit_sample.method, fit_sample.method.settings
    if settings.tolerance is None and not fit_sample.sample.core.all():
        looser = {"tolerance": max(method.tolerance, SAMPLING_ERROR)}
        method = replace(method, settings=settings.model_copy(update=looser))
    # Duplicate centres separate, if ever, far too slowly to wait for.
    rounds = 0 if duplicates(start.classes) else settings.max_rounds
    fit = run_em(method, fit_sample.whole, start, rounds)
    return fit, SampleLabels(fit_sample, fit_sample.whole, fit.classes)


def _reseeded(fit_sample: FitSample, classes: Classes, collapsed: list[int]) -> Classes:
    """Each collapsed centre moves to the sample pixel that is furthest from all the others."""
    centres, field = classes.centres.copy(), fit_sample.whole.field
    for index in collapsed:
        gaps = distances(field.values, centres).min(axis=0) * fit_sample.whole.counts
        centres[index] = field.values.reshape(len(field.values), -1)[:, gaps.argmax()]
    return classes_at(fit_sample, centres)
