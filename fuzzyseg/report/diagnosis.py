"""Symptoms of a poor map, the settings that help, and the rating that follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fuzzyseg.params import Params
from fuzzyseg.report.page import percent
from fuzzyseg.report.signs import Signs
from fuzzyseg.segmentation.model import FittedModel


class Rating(IntEnum):
    ACCEPTABLE = 0
    NEEDS_FIXING = 1
    UNUSABLE = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Finding(NamedTuple):
    symptom: str
    rating: Rating
    evidence: str
    """What was measured, whether or not it is a fault."""
    remedies: list[str]
    """As `--set` takes them."""


@dataclass(frozen=True)
class Case:
    params: Params
    """With the model's own `segment` section."""
    model: FittedModel
    metrics: Mapping[str, Any]
    signs: Signs
    unsure: float
    """The share of pixels whose top membership is under a half."""
    fitted_here: bool


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    """The worst first."""

    @classmethod
    def of(cls, case: Case) -> "Diagnosis":
        findings = filter(None, (check(case) for check in CHECKS))
        return cls(sorted(findings, key=lambda finding: -finding.rating))

    @property
    def rating(self) -> Rating:
        return self.findings[0].rating

    @property
    def reason(self) -> str:
        if self.rating:
            return self.findings[0].evidence
        return "The classes are distinct, form coherent regions and keep the input's detail."


def _rate(value: float, fix: float, unusable: float = np.inf) -> Rating:
    return Rating(int(value > fix) + int(value > unusable))


def _only(remedies: Mapping[str, object]) -> list[str]:
    return [remedy for remedy, applies in remedies.items() if applies]


def _fewer_classes(case: Case) -> dict[str, bool]:
    return {f"segment.classes={case.model.classes - 1}": case.model.classes > 2}


def _softer_than_usual(case: Case) -> dict[str, bool]:
    segment = case.params.segment
    return {"segment.fuzziness=2": segment.fuzziness > 2 and segment.method != "hmrf"}


def _less_smoothing(case: Case) -> dict[str, object]:
    segment, features, clean = case.params.segment, case.params.features, case.params.postprocess
    return {
        "segment.window=3": segment.window > 3,
        **{f"features.{key}=0": getattr(features, key) for key in ("median", "gaussian")},
        **{f"postprocess.{key}=0": getattr(clean, key) for key in ("opening", "closing", "smooth")},
        **_softer_than_usual(case),
        f"segment.sigma_space={segment.sigma_space / 2:g}": segment.method == "smooth",
        f"segment.beta={(segment.beta or 1) / 2:g}": segment.method in ("hmrf", "smooth"),
        "segment.method=hmrf": segment.method != "hmrf",
    }


def _filters_impulses(case: Case) -> bool:
    return any(step.step == "switching_median" for step in case.model.steps)


def _pure_noise(case: Case) -> Finding | None:
    structure, pairs = case.signs.structure, case.signs.pairs
    if pairs < 1000:
        return None
    silent = structure < max(0.015, 3.5 / pairs**0.5)
    evidence = f"Neighbouring input pixels have a correlation of {structure:.2f}"
    return Finding(
        "Pure noise",
        Rating.UNUSABLE if silent else Rating.ACCEPTABLE,
        evidence
        + (": the scene looks like pure noise, so any regions are chance." if silent else "."),
        ["input.downsample=4"],
    )


def _truth(case: Case) -> Finding | None:
    if "accuracy" not in case.metrics:
        return None
    worst = min(case.metrics["truth_classes"], key=lambda entry: entry["dice"])
    kappa, classes = case.metrics["kappa"] or 0, len(case.metrics["truth_classes"])
    remedies = {
        f"segment.classes={max(classes, case.model.classes + 1)}": True,
        "normalize.per_band=true": len(case.model.band_names) > 1
        and not case.params.normalize.per_band,
        "features.bias_field=true": not case.params.features.bias_field,
        "segment.method=hmrf": case.model.method != "hmrf",
    }
    return Finding(
        "Disagreement with the truth",
        max(_rate(1 - kappa, 0.4, 0.8), _rate(1 - worst["dice"], 0.5)),
        f"{percent(case.metrics['accuracy'])} of the labelled pixels are right (kappa "
        f"{kappa:.2f}), and the weakest class, {worst['name']}, has a Dice of {worst['dice']:.2f}.",
        _only(remedies),
    )


def _drift(case: Case) -> Finding | None:
    if case.fitted_here:
        return None
    validity = case.metrics["validity"]
    share = validity["unusual_share"]
    advice = " Fit a new model, or check the scene's units." if validity["drifted"] else ""
    return Finding(
        "A scene unlike the model's",
        _rate(share, 0, 0.6) if validity["drifted"] else Rating.ACCEPTABLE,
        f"{percent(share)} of the pixels fit none of the saved model's classes.{advice}",
        [],
    )


def _fragments(case: Case) -> Finding:
    segment, figures = case.params.segment, case.metrics["fragmentation"]
    isolated, edges = figures["isolated_share"] or 0, figures["boundary_share"] or 0
    # Narrow classes have more boundary by nature.
    allowance = max(case.model.classes / 6, 1) ** 0.5
    uses_window = segment.method not in ("fcm", "kmeans", "superpixel")
    remedies = {
        "segment.method=hmrf": segment.method != "hmrf",
        f"segment.window={segment.window + 2}": uses_window and segment.window < 7,
        f"segment.sigma_mean={segment.sigma_mean + 1:g}": segment.method == "smooth",
        "denoise.impulse=auto": case.params.denoise.impulse == "never",
        "postprocess.min_size=8": not case.params.postprocess.min_size,
    }
    return Finding(
        "Fragments and specks",
        max(_rate(isolated / allowance, 0.03, 0.12), _rate(edges / allowance, 0.25, 0.45)),
        f"{percent(isolated)} of the pixels are unlike all their neighbours, and "
        f"{percent(edges)} of neighbouring pairs lie across a boundary.",
        _only(remedies | _fewer_classes(case)),
    )


def _class_of_noise(case: Case) -> Finding | None:
    cohesion = case.signs.cohesion
    if not cohesion:
        return None
    label = min(cohesion, key=cohesion.__getitem__)
    remedies = {
        "denoise.impulse=always": not _filters_impulses(case),
        "features.median=3": not case.params.features.median,
    }
    return Finding(
        "A class made of noise",
        _rate(1 - cohesion[label], 0.75),
        f"In the most scattered class, {case.metrics['classes'][label - 1]['name']}, "
        f"{percent(cohesion[label], 0)} of a pixel's neighbours share its class.",
        _only(remedies | _fewer_classes(case)),
    )


def _same_centres(case: Case) -> Finding:
    model, overlap = case.model, case.metrics["validity"]["xie_beni"]
    gaps = np.linalg.norm(model.scaled_centres[:, None] - model.scaled_centres, axis=2)
    np.fill_diagonal(gaps, np.inf)
    first, second = np.unravel_index(gaps.argmin(), gaps.shape)
    # Xie and Beni's index is the classes' variance over the smallest squared gap.
    gap = 0 if overlap is None else 1 / max(overlap, 1e-6) ** 0.5
    rating = Rating.NEEDS_FIXING if gap < 0.5 and case.fitted_here else Rating.ACCEPTABLE
    distance = f"{gap:.2g}" if gap < 10 else "over 10"
    remedies = {f"segment.restarts={4 * model.settings.restarts}": True}
    return Finding(
        "Identical centres",
        rating,
        f"The nearest centres, of the model's classes {first + 1} and {second + 1}, are "
        f"{distance} times the classes' spread apart.",
        _only(_fewer_classes(case) | _softer_than_usual(case) | remedies),
    )


def _weak_memberships(case: Case) -> Finding:
    remedies = _softer_than_usual(case) or {}
    remedies |= {"segment.fuzziness=1.5": 1.5 < case.params.segment.fuzziness <= 2}
    return Finding(
        "Weak memberships",
        _rate(case.unsure, 0.3, 0.9),
        f"{percent(case.unsure)} of the pixels have a top membership under 0.5.",
        _only(({} if case.model.method == "hmrf" else remedies) | _fewer_classes(case)),
    )


def _unsettled(case: Case) -> Finding | None:
    model, settings = case.model, case.model.settings
    if not model.history:
        return None
    rounds, moved = len(model.history), model.history[-1].centre_change
    if model.converged:
        return Finding("Oscillation", Rating.ACCEPTABLE, f"The fit settled in {rounds} rounds.", [])
    turns = np.diff(np.sign(np.diff([each.objective for each in model.history[-10:]])))
    swings = np.count_nonzero(turns) >= 4
    remedies = {
        f"segment.max_rounds={4 * settings.max_rounds}": not swings,
        "normalize.method=percentile": case.params.normalize.method != "percentile",
        f"segment.fuzziness={settings.fuzziness + 0.5:g}": swings and model.method != "hmrf",
        f"segment.restarts={4 * settings.restarts}": True,
    }
    return Finding(
        "Oscillation" if swings else "An unfinished fit",
        _rate(moved, 0.003),
        f"After {rounds} rounds the centres still {'swung' if swings else 'moved'} by "
        f"{percent(moved, 2)} of their spread in each.",
        _only(remedies | _fewer_classes(case)),
    )


def _lost_lines(case: Case) -> Finding:
    return Finding(
        "Blurred edges and lost lines",
        _rate(case.signs.lost_lines, 0.01),
        f"{percent(case.signs.lost_lines, 2)} of the pixels form lines or edges that plainly "
        "belong to another class than the map gives them.",
        _only(_smaller_regions(case) | _less_smoothing(case)),
    )


def _smaller_regions(case: Case) -> dict[str, object]:
    clean = case.params.postprocess
    return {
        "postprocess.min_size=0": clean.min_size,
        "postprocess.fill_holes=false": clean.fill_holes,
    }


def _lost_targets(case: Case) -> Finding:
    return Finding(
        "Small targets missed",
        _rate(case.signs.lost_spots, 0.003),
        f"{percent(case.signs.lost_spots, 2)} of the pixels form small spots that plainly "
        "belong to another class than the map gives them.",
        _only(_smaller_regions(case) | _less_smoothing(case)),
    )


CHECKS: tuple[Callable[[Case], Finding | None], ...] = (
    *(_pure_noise, _drift, _fragments, _class_of_noise, _same_centres, _weak_memberships),
    *(_unsettled, _lost_lines, _lost_targets, _truth),
)
