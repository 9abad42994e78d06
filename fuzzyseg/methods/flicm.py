"""Fuzzy local information c-means (Krinidis and Chatzis 2010)."""

import numpy as np

from fuzzyseg.kernels.coefficients import CostModel
from fuzzyseg.methods.base import Classes
from fuzzyseg.methods.iterative import IterativeMethod


class Flicm(IterativeMethod):
    """A class costs `d + Σ (1 − u)^m · d / (1 + distance)`, summed over the neighbours."""

    @property
    def can_label_in_one_pass(self) -> bool:
        return not self.adaptive

    def weights(self, distances: np.ndarray) -> np.ndarray:
        return 1 / (1 + distances)

    def cost_model(self, classes: Classes) -> CostModel:
        return CostModel.by_distance(classes.centres, self.settings.distance == "squared")
