"""Features side by side, each scaled so that its weight means the same whatever its units."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, PositiveFloat

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.pixelwise import Coordinates, Decibels, Grey, Lab, NormalisedDifference
from fuzzyseg.preprocess.sample import Place, Sample
from fuzzyseg.preprocess.spots import Spots
from fuzzyseg.preprocess.step import Step, apply_steps, bands_after, check_counts
from fuzzyseg.preprocess.texture import LocalDeviation, LocalGradient, LocalMean, LocalOrientation
from fuzzyseg.preprocess.units import UnitGains
from fuzzyseg.preprocess.windows import filled

Derivation = Annotated[
    Grey
    | Lab
    | Decibels
    | NormalisedDifference
    | Coordinates
    | LocalMean
    | LocalDeviation
    | LocalGradient
    | LocalOrientation
    | Spots
    | UnitGains,
    Field(discriminator="step"),
]

AnyStep = TypeVar("AnyStep", bound=Step)


def fit_in_turn(steps: Iterable[AnyStep], sample: Sample) -> tuple[list[AnyStep], Sample]:
    """Fit each step to the sample as the steps before it leave it."""
    fitted = []
    for step in steps:
        fitted.append(step.fitted(sample))
        sample = sample.after(fitted[-1])
    return fitted, sample


class Feature(Step):
    """Planes that are centred, and share one gain that makes their joint deviation `weight`."""

    derivation: tuple[Derivation, ...]
    """What leads from the bands to the planes; nothing for the bands themselves."""
    weight: float
    centre: tuple[float, ...] = ()
    gain: PositiveFloat = 1.0

    def fitted(self, sample: Sample) -> Self:
        derivation, derived = fit_in_turn(self.derivation, sample)
        planes = derived.pixels()
        spread = float(np.sqrt(planes.var(axis=1, dtype=np.float64).sum()))
        return self.model_copy(
            update={
                "derivation": tuple(derivation),
                "centre": tuple(planes.mean(axis=1, dtype=np.float64).tolist()),
                "gain": self.weight / (spread or 1.0),
            }
        )

    def reach(self, grid: Grid) -> Triple:
        return add_reaches(*(step.reach(grid) for step in self.derivation))

    def bands_after(self, bands: int, axes: int) -> int:
        planes = bands_after(self.derivation, bands, axes)
        check_counts(planes, centre=self.centre)
        return planes

    def apply(self, block: Block, place: Place) -> Block:
        planes = filled(apply_steps(self.derivation, block, place))
        if len(planes) != len(self.centre):
            raise InputError(
                "This model's features were fitted on an image with another number of "
                "dimensions. Fit a new model on this one."
            )
        planes -= np.array(self.centre, np.float32).reshape(-1, 1, 1, 1)
        return Block(planes * self.gain, block.valid)


class FeatureStack(Step):
    step: Literal["features"] = "features"
    features: tuple[Feature, ...]

    def fitted(self, sample: Sample) -> Self:
        return self.model_copy(
            update={"features": tuple(feature.fitted(sample) for feature in self.features)}
        )

    def reach(self, grid: Grid) -> Triple:
        z, y, x = map(max, zip(*(feature.reach(grid) for feature in self.features), strict=True))
        return z, y, x

    def bands_after(self, bands: int, axes: int) -> int:
        return sum(feature.bands_after(bands, axes) for feature in self.features)

    def apply(self, block: Block, place: Place) -> Block:
        planes = [feature.apply(block, place).values for feature in self.features]
        return Block(np.concatenate(planes), block.valid)
