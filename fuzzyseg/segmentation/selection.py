"""Choosing the number of classes: the most that all stand clearly apart.

The classic indices are recorded but do not decide, because they reward the one widest gap in
the data, and so answer 2 for almost any real scene.
"""

import numpy as np

from fuzzyseg.segmentation.fitting import draft_classes
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import Indices
from fuzzyseg.segmentation.rounds import Fit
from fuzzyseg.segmentation.validity import indices
from fuzzyseg.segmentation.verdict import Verdict

APART = 3.75
"""In standard deviations. The halves of a bell curve are 2.6 apart, and of an even ramp 3.5."""


def choose_count(ground: Ground, most: int) -> tuple[Fit, tuple[Indices, ...]]:
    """The chosen count's draft, and the indices of every count tried."""
    fits = [draft_classes(ground, count) for count in range(2, most + 1)]
    tried = tuple(indices(Verdict(ground, ground.whole, fit.classes)) for fit in fits)
    separations = np.array([count.separation for count in tried])
    apart = np.flatnonzero(separations >= APART)
    return fits[apart[-1] if len(apart) else separations.argmax()], tried
