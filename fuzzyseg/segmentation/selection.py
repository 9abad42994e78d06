"""Choosing the number of classes."""

from fuzzyseg.segmentation.fitting import draft_classes
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import Indices
from fuzzyseg.segmentation.rounds import Fit
from fuzzyseg.segmentation.validity import indices
from fuzzyseg.segmentation.verdict import Verdict


def choose_count(ground: Ground, most: int) -> tuple[Fit, tuple[Indices, ...]]:
    fits = [draft_classes(ground, count) for count in range(2, most + 1)]
    tried = tuple(indices(Verdict(ground, ground.whole, fit.classes)) for fit in fits)
    return fits[max(tried, key=lambda indices: indices.silhouette or -1).classes - 2], tried
