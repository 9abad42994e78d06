"""Rules that say which pixels a quality layer leaves clear."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class QualityRule:
    layer: str
    indices: tuple[int, ...]
    """The layer's bands that the rule needs, from 0."""
    is_clear: Callable[[np.ndarray], np.ndarray]
    """From those bands' stored numbers to booleans without the band axis."""
    hides: str = "cloud, shadow and fill"

    @property
    def note(self) -> str:
        return f"{self.layer} masks {self.hides}. input.clouds=keep turns that off."


def classes_rule(layer: str, hidden: tuple[int, ...], **details: str) -> QualityRule:
    """A quality layer that holds one class for each pixel."""
    return QualityRule(layer, (0,), _NotAmong(hidden), **details)


def bits_rule(layer: str, bits: tuple[int, ...], **details: str) -> QualityRule:
    """A quality layer of flags, any of which hides a pixel."""
    return QualityRule(layer, (0,), _NoneSet(sum(1 << bit for bit in bits)), **details)


def zero_rule(layer: str, indices: tuple[int, ...], hides: str) -> QualityRule:
    """A quality layer whose bands are all 0 where a pixel is clear."""
    return QualityRule(layer, indices, _all_zero, hides)


def _clear_or_snow(stored: np.ndarray) -> np.ndarray:
    return (stored == 1).any(axis=0)


def _all_zero(stored: np.ndarray) -> np.ndarray:
    return (stored == 0).all(axis=0)


@dataclass(frozen=True)
class _NotAmong:
    hidden: tuple[int, ...]

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        clear = stored[0] == stored[0]  # Not NaN, which a GIS leaves around a clipped copy.
        for value in self.hidden:
            clear &= stored[0] != value
        return clear


@dataclass(frozen=True)
class _NoneSet:
    flags: int

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        codes = stored[0]
        if codes.dtype.kind == "f":
            codes = np.nan_to_num(codes, nan=self.flags).astype(np.int32)
        return codes & self.flags == 0


# Fill, dilated cloud, cirrus, cloud and shadow.
QA_PIXEL = bits_rule("QA_PIXEL", (0, 1, 2, 3, 4))
# Cloud, next to cloud, and shadow. Its fill, 255, has every bit set.
FMASK = bits_rule("Fmask", (1, 2, 3))
UDM2 = QualityRule("udm2", (0, 1), _clear_or_snow, "cloud, haze, shadow and fill")
MSK_CLASSI = zero_rule("MSK_CLASSI", (0, 1), "cloud and cirrus (it marks no shadow)")
# No data, defective, cloud shadow, cloud of medium and high probability, and cirrus.
SCL = classes_rule("SCL", (0, 1, 3, 8, 9, 10))

CLOUD_RULES = {rule.layer.lower(): rule for rule in (QA_PIXEL, FMASK, UDM2, MSK_CLASSI, SCL)}
"""By their layers' names, which are distinctive enough to apply outside their products too."""
