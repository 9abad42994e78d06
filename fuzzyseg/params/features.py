"""Parameters of the steps before clustering."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from fuzzyseg.params.input import Period
from fuzzyseg.params.section import Section

Weight = Annotated[float, Field(ge=0, le=1000)]
BandReference = int | str
"""A band's number among those read, counted from 1, or its name."""
Direction = Literal["both", "increase", "decrease"]


class Difference(Section):
    bands: tuple[BandReference, BandReference]
    """The bands `a` and `b` of `(a − b) / (a + b)`, by number or by name."""
    weight: Weight = 1.0
    """The weight of this difference."""

    @model_validator(mode="before")
    @classmethod
    def _bands_alone(cls, given: object) -> object:
        return {"bands": given} if isinstance(given, list | tuple) else given


class FeatureParams(Section):
    bias_field: bool = False
    """Divide by a smooth field estimated from each scene: MRI bias, or uneven light."""
    bias_stiffness: float = Field(1, gt=0)
    """Raise it tenfold if the field follows the anatomy; lower it if ripples remain."""
    median: int = Field(0, ge=0, le=15)
    """The side of a median filter in pixels, odd; 0 is off."""
    gaussian: float = Field(0, ge=0, le=10)
    """The standard deviation of a Gaussian filter in pixels; 0 is off."""
    bilateral: float = Field(0, ge=0, le=5)
    """The spatial standard deviation of a bilateral filter in pixels; 0 is off."""
    bilateral_range: float = Field(2, gt=0)
    """The contrast that the bilateral filter still smooths, as a multiple of the noise."""
    clahe: float = Field(0, ge=0)
    """CLAHE's clip limit, as a multiple of a flat histogram's height: try 2 to 4; 0 is off."""
    clahe_cells: int = Field(8, ge=1, le=16)
    """CLAHE's cells along each side of an image. Volumes get half as many."""

    bands: Weight | None = None
    """The weight of the bands themselves. Unset, it is 1, or 0 when `grey`, `lab`, `decibels`
    or `spots` stands in for them."""
    grey: Weight = 0
    """The weight of the luma of red, green and blue."""
    lab: Weight = 0
    """The weight of CIELAB colour."""
    rgb: tuple[BandReference, BandReference, BandReference] | None = None
    """The red, green and blue bands, where the file does not say."""
    decibels: Weight = 0
    """The weight of the bands in decibels. Bands that are in decibels already are kept."""
    differences: tuple[Difference, ...] = ()
    """Normalised differences, such as `[[nir, red]]` or `[{bands: [4, 3], weight: 2}]`."""
    coordinates: Weight = 0
    """The weight of a pixel's position, which makes classes compact. Try 0.3."""
    mean: Weight = 0
    """The weight of the local mean."""
    deviation: Weight = 0
    """The weight of the local standard deviation, which tells rough from smooth."""
    gradient: Weight = 0
    """The weight of the local gradient's size, which tells fine texture from coarse."""
    orientation: Weight = 0
    """The weight of the local gradient's direction, which tells stripes apart."""
    window: int = Field(7, ge=3, le=31)
    """The side in pixels, odd, of the window of the four local features."""
    spots: Weight = 0
    """The weight of how far a pixel stands out from an otherwise uniform surface."""
    spot_shade: Literal["dark", "bright", "both"] = "dark"
    """Which spots count."""
    spot_size: int = Field(60, ge=2, le=128)
    """The side of the largest spot, in pixels."""

    @property
    def band_weight(self) -> float:
        replaced = self.grey or self.lab or self.decibels or self.spots
        return float(not replaced) if self.bands is None else self.bands

    @property
    def is_local(self) -> bool:
        return any((self.mean, self.deviation, self.gradient, self.orientation))

    @property
    def is_derived(self) -> bool:
        """Whether anything but the bands is clustered."""
        weights = [self.grey, self.lab, self.decibels, self.coordinates, self.spots]
        return self.is_local or any(weights + [pair.weight for pair in self.differences])

    @field_validator("median", "window")
    @classmethod
    def _has_a_middle(cls, side: int) -> int:
        if side and side % 2 == 0:
            raise ValueError("the side must be odd, such as 3, 5 or 7")
        return side

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if not self.band_weight and not self.is_derived:
            raise ValueError("every weight is 0; give `bands` or another feature a weight")
        return self


class ChangeParams(Section):
    before_dates: Period | None = None
    """`input.dates` for the earlier input alone, so that one folder or search can give both."""
    after_dates: Period | None = None
    """The same for the later input."""
    measure: Literal["auto", "ratio", "vector"] = "auto"
    """How `fuzzyseg change` compares the dates. `auto` takes the log-ratio of a single band or of
    radar polarisations, unless they are in decibels, and otherwise the change vector."""
    direction: Direction = "both"
    """Which change counts: ground that brightened, or darkened, summed over the bands. Open water
    is a `decrease`."""
    smoothing: float = Field(1.0, ge=0, le=4)
    """The standard deviation, in pixels, of the Gaussian that despeckles each date first."""
    calibrate: bool = True
    """Match the dates' brightness on their unchanged pixels. Turn it off when they are calibrated
    already and nearly everything changed."""
