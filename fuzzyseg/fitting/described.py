"""The unlabelled sample, as a classifier sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzyseg.preprocess.classifier import Classifier
from fuzzyseg.preprocess.descriptors import Descriptors
from fuzzyseg.preprocess.sample import Sample

POINTS = 8192


@dataclass(frozen=True)
class DescribedSample:
    descriptors: Descriptors
    pixels: np.ndarray
    """(point, 3): where each lies in its mosaic."""
    values: np.ndarray
    """(point, descriptor)."""

    @classmethod
    def of(cls, sample: Sample, descriptors: Descriptors, seed: int) -> Self:
        """Of a sample that has been through the steps before the classifier."""
        counted, shape = np.flatnonzero(sample.counted), sample.core.shape
        chosen = np.random.default_rng(seed).choice(counted, min(POINTS, len(counted)), False)
        at = np.array(np.unravel_index(np.sort(chosen), shape))
        values = descriptors.at(sample.block, sample.place.grid, at)
        return cls(descriptors, sample.in_mosaic(tuple(at)).T, values)

    def usual_strangeness(self, classifier: Classifier) -> float:
        return float(np.quantile(classifier.strangeness(self.values), 0.99))
