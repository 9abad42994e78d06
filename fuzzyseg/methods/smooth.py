"""Fuzzy c-means with a penalty on memberships that the neighbours do not share."""

from dataclasses import replace

import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.kernels.formulas import Family, Rule
from fuzzyseg.methods.base import Classes, Field
from fuzzyseg.methods.iterative import IterativeMethod
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.windows import gaussian_taps, weighted_mean

BETA = 4.0


class Smooth(IterativeMethod):
    """A class costs `α·d + β·variance·Σ w·(1 − u)²`; centres are means of a blurred image.

    Scaling β by the within-class variance lets one value serve any noise level and units.
    """

    @property
    def rule(self) -> Rule:
        return Rule(Family.SMOOTH, self.settings.fuzziness)

    @property
    def filter_reach(self) -> Triple:
        z, y, x = map(max, self.window_reach, super().filter_reach)
        return z, y, x

    @property
    def can_label_in_one_pass(self) -> bool:
        """The blurred image only moves centres."""
        return not self.adaptive

    def weights(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * (distances / self.settings.sigma_space) ** 2)

    def strength(self, classes: Classes) -> float:
        beta = BETA if self.settings.beta is None else self.settings.beta
        return beta * classes.variance / (self.settings.alpha or 1.0)

    def prepare(self, block: Block, place: Place) -> Field:
        taps = gaussian_taps(self.settings.sigma_mean, self.grid, self.window_reach)
        blurred = weighted_mean(block.values, block.valid, taps)
        return replace(super().prepare(block, place), centre_values=blurred)
