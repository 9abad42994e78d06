"""Fuzzy local information c-means (Krinidis and Chatzis 2010)."""

import numpy as np

from fuzzyseg.kernels.coefficients import Pricing
from fuzzyseg.methods.base import Classes
from fuzzyseg.methods.iterative import IterativeMethod


class Flicm(IterativeMethod):
    """A class costs `d + Σ (1 − u)^m · d / (1 + distance)`, summed over the neighbours."""

    def weights(self, distances: np.ndarray) -> np.ndarray:
        return 1 / (1 + distances)

    def pricing(self, classes: Classes) -> Pricing:
        return Pricing.by_distance(classes.centres, self.settings.distance == "squared")
