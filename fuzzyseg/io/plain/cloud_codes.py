"""Which code is clear ground in a layer that is only called a cloud mask.

s2cloudless, Theia and most people write 0 for clear, and any of 1 to 255 for cloud or shadow.
Earth Engine's scripts often write 1 for clear, since that is what `updateMask` takes.
"""

from functools import partial

import numpy as np

from fuzzyseg.io.fill.windows import spread_over
from fuzzyseg.io.optical import FEWEST_BANDS, optical_bands
from fuzzyseg.io.quality_rules import QualityRule
from fuzzyseg.mosaic import Mosaic, join_blocks

BRIGHTER = 1.5
"""Cloud is brighter than the ground in every band, and by this factor in some."""
FEWEST_PIXELS = 25


def _is_unmarked(stored: np.ndarray) -> np.ndarray:
    # A wider type's nodata value stands where a script kept only the clouds.
    return (stored[0] <= 0) | (stored[0] > 255)


def _holds(code: float, stored: np.ndarray) -> np.ndarray:
    return stored[0] == code


CLOUD_MASK = QualityRule("The cloud mask", (0,), _is_unmarked, "the pixels where it is not 0")


def cloud_mask_rule(image: Mosaic, mask: Mosaic) -> QualityRule:
    """`CLOUD_MASK`, unless the image plainly contradicts it."""
    if len(image.band_names) < FEWEST_BANDS or not (code := _clear_code(image, mask)):
        return CLOUD_MASK
    hides = f"the pixels where it is not {code:g}, as those are the bright ones"
    return QualityRule(CLOUD_MASK.layer, (0,), partial(_holds, code), hides)


def _clear_code(image: Mosaic, mask: Mosaic) -> float:
    """A code that covers most of the image, and is far darker than the rest, or else 0.

    A dark code that covers less may be shadow.
    """
    boxes = spread_over(image)
    block, flags = (join_blocks([each.read(box) for box in boxes], 1) for each in (image, mask))
    values, codes = block.values[:, block.valid], flags.values[0][block.valid]
    code = float(np.median(codes)) if codes.size else 0
    dark = codes == code
    if not code or dark.mean() <= 0.5 or np.sum(~dark) < FEWEST_PIXELS:
        return 0
    light = values[optical_bands(image, values, np.zeros(len(values), int))]
    if not len(light):
        return 0
    ground, rest = (np.median(light[:, part], axis=1) for part in (dark, ~dark))
    return code if (rest > ground).all() and (rest > BRIGHTER * ground).any() else 0
