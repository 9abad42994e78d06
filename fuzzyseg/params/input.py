"""Parameters that decide which pixels are read."""

import calendar
import datetime
import math
import os
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator

from fuzzyseg.params.section import Section

Bounds = tuple[float, float, float, float]
Location = Annotated[
    str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
]
_HOW_TO_WRITE_DATES = "write the period with the year first, as 2024-05-01/2024-09-30"


def _as_period(given: Any) -> str:
    """YAML reads a lone day as a date, and a year as a number."""
    ends = given if isinstance(given, list | tuple) else [given]
    text = "/".join(".." if end is None else str(end) for end in ends)
    first, last = _period(text)
    if first > last:
        raise ValueError("the first date comes after the last")
    return text


Period = Annotated[str, BeforeValidator(_as_period)]


class InputParams(Section):
    is_version_1: ClassVar[bool] = False

    bands: tuple[Annotated[int, Field(ge=1)] | str, ...] | None = Field(None, min_length=1)
    """The bands to use, by position from 1 or by name: `4,3,2` or `[red, nir]`. If unset,
    all of a file's, and the land bands of a satellite product."""
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """The variables of a NetCDF, HDF5 or Zarr dataset to use as bands. If unset, all those
    on its largest grid."""
    series: int | None = Field(None, ge=1)
    """Which DICOM series (by its number) or which image of a TIFF to use, if there are several."""
    nodata: float | None = None
    """A value that means no data, on top of NaN and whatever the file declares. It is compared
    before a raster's scale and offset, but after those of NIfTI and DICOM."""
    detect_fill: bool = True
    """Leave out fill that the file does not declare, such as a black or white collar, a CT's
    padding, or −9999."""
    area: Location | None = None
    """The area of interest: polygons in any CRS, to which the map is clipped and cropped. Pick
    one by name with `FILE|NAME`. It is also the area of a STAC search."""
    mask: Location | None = None
    """Map only inside these polygons, or where this raster is not 0, on the scene's whole grid."""
    combine: Literal["auto", "bands", "tiles", "slices"] = "auto"
    """Whether several files are the bands of one scene, the tiles of a mosaic or the slices of a
    volume. `auto` goes by their footprints and names."""
    overlap: Literal["first", "last"] = "first"
    """Where tiles overlap, whether the first or the last file with data there gives the pixel."""
    balance: Literal["auto", "never"] = "auto"
    """`auto` removes steps in brightness between overlapping files of uncalibrated imagery, such
    as aerial and drone tiles."""
    clouds: Literal["auto", "keep"] = "auto"
    """`auto` masks cloud and shadow by a satellite product's quality layer."""
    collection: str | None = None
    """The collection to take from a STAC API or catalogue, such as `sentinel-2-l2a`."""
    cloud_cover: float | None = Field(None, ge=0, le=100)
    """Leave out STAC items with more than this percentage of cloud."""
    dates: Period | None = None
    """The period to use, both ends included: `2024-05-01/2024-09-30`, `2024-05/2024-09`, `2024`
    or `2024-05-01/..`. Every date if unset."""
    composite: Literal["median", "monthly", "stack"] | None = None
    """How several dates become one image: the `median` of each pixel's clear dates, a `monthly`
    median as bands, or a `stack` of every date as bands. If unset it is `median`, but the times
    inside one file or array stay bands, unless it is a cube of satellite bands."""
    crs: str | None = None
    """The CRS to warp to, such as `EPSG:32633`. If unset, that of most of the files."""
    resolution: float | None = Field(None, gt=0)
    """The pixel size to resample to, in the CRS's units. If unset, the finest of the files."""
    bounds: Bounds | None = None
    """Crop to `left, bottom, right, top`, in the CRS's units. Longitudes may cross the
    antimeridian, as in `170, -20, -170, -10`."""
    bbox: Bounds | None = None
    """Crop to `west, south, east, north`, in degrees. It is also the area of a STAC search."""
    crop: tuple[int, int, int, int] | None = None
    """Crop to `column, row, width, height`, in pixels from the top left corner."""
    downsample: int = Field(1, ge=1, le=1024)
    """Average squares of this many pixels a side, after cropping, to try settings quickly."""

    @property
    def period(self) -> tuple[datetime.date, datetime.date]:
        """The first and the last day of `dates`."""
        return _period(self.dates or "../..")

    def includes(self, date: datetime.date) -> bool:
        first, last = self.period
        return first <= date <= last

    @field_validator("variables", "bounds", "bbox", "crop", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        """Accept `a,b,c`, a lone value and an array."""
        given = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(given, str):
            return [item.strip() for item in given.split(",") if item.strip()]
        return [given] if isinstance(given, int | float) else given

    @field_validator("bands", mode="before")
    @classmethod
    def _digits_are_positions(cls, given: Any) -> Any:
        bands = cls._as_list(given)
        if not isinstance(bands, list | tuple):
            return bands
        bands = [int(band) if str(band).lstrip("-").isdecimal() else band for band in bands]
        if any(isinstance(band, int) and band < 1 for band in bands):
            raise ValueError("bands are counted from 1")
        return bands

    @field_validator("nodata", mode="before")
    @classmethod
    def _non_finite_is_always_nodata(cls, given: Any) -> Any:
        is_number = isinstance(given, str) or hasattr(given, "__float__")
        return None if is_number and not math.isfinite(float(given)) else given

    @field_validator("crs", mode="before")
    @classmethod
    def _number_is_epsg(cls, given: Any) -> Any:
        return f"EPSG:{given}" if str(given).isdecimal() else given

    @field_validator("bounds")
    @classmethod
    def _encloses_an_area(cls, bounds: Bounds | None) -> Bounds | None:
        if not bounds:
            return None
        left, bottom, right, top = bounds
        may_cross_antimeridian = -180 <= right < left <= 360 and -90 <= bottom < top <= 90
        if not ((left < right and bottom < top) or may_cross_antimeridian):
            raise ValueError("the order is left, bottom, right, top")
        return bounds

    @field_validator("bbox")
    @classmethod
    def _is_in_degrees(cls, bbox: Bounds | None) -> Bounds | None:
        if bbox:
            west, south, east, north = bbox
            if not (-90 <= south < north <= 90 and 0 < abs(east - west) <= 360 >= max(west, east)):
                raise ValueError("give west, south, east, north, in degrees")
        return bbox

    @field_validator("crop")
    @classmethod
    def _has_pixels(cls, crop: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if crop and (min(crop[:2]) < 0 or min(crop[2:]) < 1):
            raise ValueError("give a column and a row from 0, then a width and a height from 1")
        return crop


def _period(text: str) -> tuple[datetime.date, datetime.date]:
    ends = text.split("/")
    if len(ends) > 2:
        raise ValueError(_HOW_TO_WRITE_DATES)
    return _days(ends[0].strip())[0], _days(ends[-1].strip())[1]


def _days(text: str) -> tuple[datetime.date, datetime.date]:
    """The first and the last day of a year, a month or a day. A time of day is ignored."""
    if text in ("", ".."):
        return datetime.date.min, datetime.date.max
    if not (found := re.fullmatch(r"(\d{4})(?:-?(\d\d)(?:-?(\d\d)(?:[T ].*)?)?)?", text)):
        raise ValueError(_HOW_TO_WRITE_DATES)
    year, month, day = found.groups()
    first = datetime.date(int(year), int(month or 1), int(day or 1))
    last_month = int(month or 12)
    last_day = int(day or calendar.monthrange(first.year, last_month)[1])
    return first, first.replace(month=last_month, day=last_day)


class Version1Input(InputParams):
    """For a model of format version 1, whose classes took in fill, flags and bad bands."""

    is_version_1 = True
