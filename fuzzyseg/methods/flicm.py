"""Fuzzy local information c-means (Krinidis and Chatzis 2010)."""

import numpy as np

from fuzzyseg.kernels import kernels_for
from fuzzyseg.methods.base import Classes, Field
from fuzzyseg.methods.iterative import IterativeMethod


class Flicm(IterativeMethod):
    """A class costs `d + Σ (1 − u)^m · d / (1 + distance)`, summed over the neighbours."""

    def weights(self, distances: np.ndarray) -> np.ndarray:
        return 1 / (1 + distances)

    def costs(self, field: Field, classes: Classes) -> np.ndarray:
        squared = self.settings.distance == "squared"
        return kernels_for(self.device).distances(field.values, classes.centres, squared=squared)
