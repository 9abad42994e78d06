"""What the codes of a quality layer mean, where one name stands for several conventions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzyseg.io.fill.windows import spread_over
from fuzzyseg.io.optical import FEWEST_BANDS, optical_bands
from fuzzyseg.io.quality_rules import FMASK, QA_PIXEL, QualityRule, bits_rule, classes_rule
from fuzzyseg.mosaic import Mosaic

Scenes = Iterable[tuple[Mosaic, Mosaic]]
"""Images, each with its layer of codes on the same grid."""

BRIGHTER = 1.5
"""Cloud is this much brighter than the ground in some band. Over snow, that is a shortwave one."""
AS_BRIGHT = 0.9
"""In no band is it much darker."""
DARK, WHITE = 1 / 3, 1 / 2
"""A `_whiteness` under the first is ground's, and one over the second cloud's or snow's."""
CLEAR_LEAD = 3
"""Once so many more scenes speak for a code than against it, the rest are not read."""
FEWEST_PIXELS = 25
WINDOW_STEP = 5
FMASK_CLASSES = 5
"""Larger codes are HLS's bits."""
COLLECTION_1_END = 1 << 11
"""Collection 1 sets no bit from this one up, and Collection 2 always does, except in its fill."""

_COLLECTION_1 = bits_rule("pixel_qa", (0, 3, 5))  # Fill, shadow and cloud.
_SURE_CIRRUS = 0b11 << 8


def _is_clear_landsat(stored: np.ndarray) -> np.ndarray:
    is_cirrus = np.nan_to_num(stored[0]).astype(np.int32) & _SURE_CIRRUS == _SURE_CIRRUS
    in_first = _COLLECTION_1.is_clear(stored) & ~is_cirrus
    return np.where(stored[0] < COLLECTION_1_END, in_first, QA_PIXEL.is_clear(stored))


def _is_clear_fmask(classes: QualityRule, stored: np.ndarray) -> np.ndarray:
    return np.where(stored[0] <= FMASK_CLASSES, classes.is_clear(stored), FMASK.is_clear(stored))


def _fmask(hidden: tuple[int, ...], **details: str) -> QualityRule:
    classes = classes_rule("Fmask", hidden, **details)
    return replace(classes, is_clear=partial(_is_clear_fmask, classes))


def _is_unmarked(stored: np.ndarray) -> np.ndarray:
    # A wider type's nodata value stands where a script kept only the clouds.
    return (stored[0] <= 0) | (stored[0] > 255)


def _holds(code: float, stored: np.ndarray) -> np.ndarray:
    return stored[0] == code


PIXEL_QA = QualityRule("pixel_qa", (0,), _is_clear_landsat)
CLOUD_MASK = QualityRule("The cloud mask", (0,), _is_unmarked, "the pixels where it is not 0")
# 0 clear, 1 water, 2 shadow, 3 snow, 4 cloud.
ZHU_FMASK = _fmask((2, 4))
# 0 fill, 1 clear, 2 cloud, 3 shadow, 4 snow, 5 water, as in Digital Earth Australia too.
PYTHON_FMASK = _fmask((0, 2, 3))
ANY_FMASK = _fmask((2, 3, 4), hides="cloud, shadow, fill and snow")
"""Snow in one numbering is cloud or shadow in the other."""


def fmask_rule(scenes: Scenes) -> QualityRule:
    """The numbering that the first telling window shows."""
    for image, layer in scenes:
        for _, codes in _windows(image, layer):
            if ((codes > FMASK_CLASSES) & (codes < 255)).any():
                return FMASK
            if (codes == 5).any():
                return PYTHON_FMASK
            if np.sum(codes == 0) > codes.size / 10:
                return ZHU_FMASK
    return ANY_FMASK


def cloud_mask_rule(scenes: Scenes) -> QualityRule:
    """0 is clear, unless more of the scenes show another code to be.

    s2cloudless and Theia write 0 for clear, and any of 1 to 255 for cloud or shadow. Earth
    Engine's scripts often write 1 for clear, since that is what `updateMask` takes.
    """
    votes: Counter[float] = Counter({0: 0})
    for scene in scenes:
        if (vote := _clear_code(*scene)) is not None:
            votes[vote] += 1
            if 2 * votes[vote] - votes.total() >= CLEAR_LEAD:
                break
    [(code, _)] = votes.most_common(1)
    if not code:
        return CLOUD_MASK
    hides = f"the pixels where it is not {code:g}, as those with that code look like ground"
    return QualityRule(CLOUD_MASK.layer, (0,), partial(_holds, code), hides)


def _clear_code(image: Mosaic, mask: Mosaic) -> float | None:
    """None if the scene does not tell."""
    if len(image.band_names) < FEWEST_BANDS:
        return None
    values, codes = map(np.hstack, zip(*_windows(image, mask), strict=True))
    if codes.size < FEWEST_PIXELS:
        return None
    light = values[optical_bands(image, values, np.zeros(len(values), int))]
    if not len(light):
        return None
    codes = np.where(_is_unmarked(codes[None]), 0, np.nan_to_num(codes))
    found, counts = np.unique(codes[codes != 0], return_counts=True)
    for code in 0, *found[counts.argsort()[-1:]].tolist():
        own, rest = light[:, codes == code], light[:, codes != code]
        if own.shape[1] < FEWEST_PIXELS:
            continue
        if rest.shape[1] < FEWEST_PIXELS:
            return code if _whiteness(own) < DARK else None
        # A dark code that covers little of ordinary ground may be shadow.
        if _is_brighter(rest, own) and (
            not code or own.size > rest.size or _whiteness(rest) > WHITE
        ):
            return code
    return None


def _is_brighter(cloud: np.ndarray, ground: np.ndarray) -> bool:
    # Upper quartiles, since a mask may give clouds and their shadows one code.
    high, low = (np.quantile(part, 0.75, axis=1) for part in (cloud, ground))
    return bool((high > AS_BRIGHT * low).all() and (high > BRIGHTER * low).any())


def _whiteness(light: np.ndarray) -> float:
    """The darkest visible light as a share of the brightest light of any kind.

    The first three bands are taken to be the visible ones. Cloud can be dark at longer waves.
    """
    low, high = np.quantile(light, [0.05, 0.95], axis=1)
    return float(low[:3].min() / high.max())


def _windows(image: Mosaic, layer: Mosaic) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(band, pixel) values and their codes, without a collar that is yet to be found."""
    boxes = spread_over(image)
    for box in boxes[:: WINDOW_STEP if len(boxes) > WINDOW_STEP**2 else 1]:
        block = image.read(box)
        is_lit = block.valid & (block.values > 0).any(axis=0)
        yield block.values[:, is_lit].astype(np.float32), layer.read(box).values[0][is_lit]
