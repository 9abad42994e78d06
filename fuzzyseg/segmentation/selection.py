"""Choosing the number of classes."""

from fuzzyseg.segmentation.fitting import fit_classes
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import Indices
from fuzzyseg.segmentation.validity import Verdict


def choose_count(ground: Ground, most: int) -> tuple[int, tuple[Indices, ...]]:
    tried = tuple(
        Verdict(ground, fit_classes(ground, n).classes).indices() for n in range(2, most + 1)
    )
    return max(tried, key=lambda indices: indices.silhouette or -1).classes, tried
