"""Finding the settings that would have no effect, so that none is ignored in silence."""

from collections.abc import Collection, Iterator
from typing import Literal

from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams

JobKind = Literal["model", "arrays", "files"]
FITTING = ("denoise", "features", "normalize", "segment")

_SWEEPING = ("hmrf", "flicm", "smooth")
_BLENDING = ("fcm_s", "fcm_s1", "fcm_s2", "enfcm")
_METHODS_THAT_READ = {
    "window": (*_SWEEPING, *_BLENDING, "fgfcm", "frfcm"),
    "window_mode": _SWEEPING,
    "sweeps": _SWEEPING,
    "fuzziness": ("flicm", "smooth", "fcm", *_BLENDING, "fgfcm", "frfcm", "superpixel"),
    "distance": ("flicm",),
    "alpha": (*_BLENDING, "smooth"),
    "beta": ("hmrf", "smooth"),
    "sigma_space": ("smooth",),
    "sigma_mean": ("smooth",),
    "superpixel_size": ("superpixel",),
}
_NEEDS_ONE_OF = {
    "features.bias_stiffness": ("bias_field",),
    "features.bilateral_range": ("bilateral",),
    "features.clahe_cells": ("clahe",),
    "features.rgb": ("grey", "lab"),
    "features.window": ("mean", "deviation", "gradient", "orientation"),
    "features.spot_shade": ("spots",),
    "features.spot_size": ("spots",),
    "postprocess.target": ("threshold", "opening", "closing", "fill_holes"),
    "postprocess.corrections_field": ("corrections",),
}
_SAVED = ("postprocess.merge", "output.names", "output.colours")
_READ_WITH_EXAMPLES = (
    *("segment.window", "segment.window_mode", "segment.sweeps", "segment.beta"),
    "normalize.match",
    *("evaluate.field", "evaluate.unlabelled", "evaluate.background"),
)
_OUTPUTS_IN_MEMORY = ("names", "colours", "memberships", "confidence")
_READ_ELSEWHERE = {
    "evaluate": "there is no truth to score against",
    "change": "only `fuzzyseg change` reads that section",
    "project": "only a project's flows read that section, and commands take options instead",
}


def unused_settings(
    params: Params,
    makes: JobKind,
    model: SegmentParams | None = None,
    applied: Collection[str] = (),
    has_examples: bool = False,
) -> Iterator[str]:
    """A sentence for each reason why some settings do not apply.

    `model` holds a given model's settings, and `applied` names the sections that the caller has
    used itself. A key at its default needs no word, since a parameter file may list every key.
    """
    keys_by_reason: dict[str, list[str]] = {}
    for key, value in _changed(params):
        section, _, name = key.partition(".")
        if section in applied or key == "normalize.match":
            continue
        if model and section in FITTING:
            is_the_models = (
                section != "segment" or name == "classes" or getattr(model, name) == value
            )
            reason = None if is_the_models else "the model has its own settings"
        elif has_examples and key in _READ_WITH_EXAMPLES:
            reason = None
        elif has_examples and not applies_to_examples(key):
            reason = "the classes are learnt from the examples"
        elif section in ("postprocess", "output") and makes == "model" and key not in _SAVED:
            reason = "`fit` makes no map"
        elif section == "output" and makes == "arrays" and name not in _OUTPUTS_IN_MEMORY:
            reason = "no file is written until Result.save"
        else:
            reason = _READ_ELSEWHERE.get(section) or _why_unused(params, section, name)
        if reason:
            keys_by_reason.setdefault(reason, []).append(key)
    for reason, keys in keys_by_reason.items():
        yield f"{', '.join(keys)} {'do' if keys[1:] else 'does'} not apply: {reason}."


def applies_to_examples(key: str) -> bool:
    """False for the settings that only clustering reads."""
    return key in _READ_WITH_EXAMPLES or not key.startswith(("normalize.", "segment."))


def _why_unused(params: Params, section: str, name: str) -> str | None:
    segment, key = params.segment, f"{section}.{name}"
    if section == "segment" and segment.method not in _METHODS_THAT_READ.get(
        name, [segment.method]
    ):
        return f"the method {segment.method} has no such setting"
    if key == "segment.max_classes" and segment.classes != "auto":
        return "the number of classes is given"
    if key in ("segment.start", "segment.restarts") and segment.centres:
        return "segment.centres gives the start"
    needed = _NEEDS_ONE_OF.get(key, ())
    if needed and not any(getattr(getattr(params, section), each) for each in needed):
        return f"{' or '.join(f'{section}.{each}' for each in needed)} is not on"
    return None


def _changed(params: Params) -> Iterator[tuple[str, object]]:
    for section in sorted(params.model_fields_set - {"seed"}):
        part = getattr(params, section)
        for name, field in type(part).model_fields.items():
            if name in part.model_fields_set and getattr(part, name) != field.default:
                yield f"{section}.{name}", getattr(part, name)
