"""The values that writers fill with, and how a mosaic's bands show them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fuzzyseg.geometry.georeference import is_georeferenced
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.fill.shapes import without_tips
from fuzzyseg.io.mosaic.views import files_of
from fuzzyseg.mosaic import Block, Mosaic

Kind = Literal["margin", "other"]
"""White and a JPEG's black are fill only as a margin. They are judged apart, since nearly every
8-bit image has some, and a look at its rim is enough to clear it."""

BRIGHTEST = (255, 65535)
WHITES = (*BRIGHTEST, 1, 256, 1023, 4095, 10000, 16383)
"""Also as a fraction, as ArcGIS pads 8 bits, in 10, 12 or 14 bits, and as reflectance × 10,000."""
LIMITS = (0, -1, 127, 32767)
"""Fills that data can run into. So can the whites."""
NINES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, 999, 999.9, 9999, 99999)
RESCALED = (-0.1, -0.2, -0.9999)
"""The fills of Sentinel-2, Landsat and HLS, once someone has scaled them with the data."""
LOW, HIGH = -99, 65536
"""From these outwards, writers use too many values to list: −3024, −28672, 2³² − 1, 1e20."""
AIR = (-1024.5, -990)
"""In a scan, where 0 is water, values between these are air."""
BELOW_AIR = -1200
"""Lower than noise takes air. What resampling makes of a CT's padding lies below it."""
SLACK = 0.01
"""More than rounding moves a number on its way through a scale and offset."""
SMEAR = 16
"""Any stretch of a JPEG's fringe comes this close to its fill in every band."""


@dataclass(frozen=True, eq=False)
class Sentinels:
    """Fill is one stored number in every band, whatever each band's scale and offset."""

    scales: np.ndarray
    offsets: np.ndarray
    dtypes: tuple[np.dtype, ...]
    """Of each band's physical values, before bands are joined."""
    firsts: tuple[int, ...]
    """The first band of each file."""
    is_integer: bool
    is_lossy: bool
    is_photo: bool
    """Whether it has colours of 8 bits, and so may once have been a JPEG."""
    declared: frozenset[float]
    is_scan: bool
    is_measured: bool
    """Whether it is a scan or a map. In a plain picture, black and white are the background."""

    @classmethod
    def of(cls, mosaic: Mosaic) -> "Sentinels | None":
        """None for a mosaic that cannot hold fill, such as one of a palette's colours."""
        files = [file for file in files_of(mosaic) if isinstance(file, StoredMosaic)]
        bands = [band for file in files for band in file.bands]
        if len(bands) != len(mosaic.band_names) or any(b.palette is not None for b in bands):
            return None
        is_scan = mosaic.grid.spacing_in_mm
        is_lossy = all(file.is_lossy for file in files)
        # Only a mask can declare a JPEG's footprint exactly, so one that has a mask is believed.
        is_masked = is_lossy and any(file.masks for file in files)
        is_measured = (is_scan or is_georeferenced(mosaic.grid)) and not is_masked
        if not is_measured and all(file.stored_dtype.kind in "bu" for file in files):
            return None
        return cls(
            np.array([band.scale or 1.0 for band in bands]),
            np.array([band.offset for band in bands]),
            tuple(file.dtype for file in files for _ in file.bands),
            tuple(np.cumsum([0] + [len(file.bands) for file in files[:-1]]).tolist()),
            is_integer=all(file.stored_dtype.kind in "iu" for file in files),
            is_lossy=is_lossy,
            is_photo=not is_scan
            and len(files) == 1
            and len(bands) > 2
            and mosaic.dtype == np.uint8,
            declared=frozenset.intersection(*(frozenset(band.nodata) for band in bands)),
            is_scan=is_scan,
            is_measured=is_measured,
        )

    def physical(self, number: float, band: int) -> np.generic:
        """A stored number as a band's reader would return it, or NaN if it could not."""
        value, dtype = number * self.scales[band] + self.offsets[band], self.dtypes[band]
        if dtype.kind in "iu" and (
            value % 1 or not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
        ):
            return np.float32("nan")
        with np.errstate(over="ignore"):
            return dtype.type(value)

    def stored(self, values: np.ndarray, band: int) -> np.ndarray:
        """The numbers behind a band's physical values."""
        scale, offset = self.scales[band], self.offsets[band]
        if (scale, offset) == (1, 0):
            return values
        numbers = (values - offset) / scale
        return np.rint(numbers) if self.is_integer else numbers

    def equal(self, block: Block, number: float, bands: range | None = None) -> np.ndarray:
        """Where all of some bands store a number, but for those that are nodata there."""
        bands = bands or range(len(block.values))
        found: Any = None
        for band in bands:
            same = block.values[band] == self.physical(number, band)
            if block.present is not None:
                same |= ~block.present[band]
            found = same if found is None else found & same
            if not found.any():
                return found
        if block.present is not None:
            found &= block.present[bands.start : bands.stop].any(axis=0)
        return found

    @property
    def is_raw(self) -> bool:
        """Whether no band has a scale or an offset."""
        return bool((self.scales == 1).all() and not self.offsets.any())

    @property
    def files(self) -> list[range]:
        """The bands of each file."""
        return list(map(range, self.firsts, (*self.firsts[1:], len(self.scales))))

    def ragged_parts(self, number: float) -> list[range]:
        """The bands that may each end at another pixel, where a number is the fill.

        Those are the files of a band set. But a Landsat 7 scene's gaps differ from band to band,
        also once it has been stacked in one file.
        """
        count = len(self.scales)
        if number == 0 and count > 1 and self.is_integer and self.is_measured:
            return [range(band, band + 1) for band in range(count)]
        return self.files if number <= 0 and len(self.firsts) > 1 else []

    def listed(self, kind: Kind) -> tuple[float, ...]:
        """The sentinels of a kind, besides those beyond `LOW` and `HIGH`."""
        count = len(self.scales)
        if kind == "other" and self.is_integer:
            if self.is_measured:
                return (*LIMITS, *NINES)
            # A lone band of counts nearly always has 999 somewhere.
            return NINES if count > 1 else tuple(nines for nines in NINES if nines < 0)
        if kind == "other":
            exact = (
                (*LIMITS, *NINES, *(RESCALED if count > 1 else ())) if self.is_measured else NINES
            )
            return tuple({*exact, *np.array(exact, np.float32).tolist()})
        if self.is_scan or not self.is_measured:
            return ()
        # In a lone band the other whites are ordinary values, and so is 1 among integers.
        has_colours = count > 2 and len(self.firsts) == 1
        return tuple(
            white
            for white in WHITES
            if white in BRIGHTEST or (has_colours and not (white == 1 and self.is_integer))
        )

    def met(self, block: Block, kinds: Collection[Kind]) -> set[Kind]:
        """The kinds of fill that some pixel may be. It is quick when there is none.

        It must meet every pixel that a `Fill` could cover, even one whose area lies in the next
        block. Otherwise the map would depend on which block a worker read first.
        """
        if self.is_lossy or not kinds:
            return {kind for kind in kinds if kind == "margin"}
        found: set[Kind] = set()
        if self.is_photo and "margin" in kinds:
            is_white = all(band.max() >= 255 - SMEAR for band in block.values)
            if is_white or all(band.min() <= SMEAR for band in block.values):
                found.add("margin")
        if "other" in kinds and 0 not in self.declared:
            zeros = (self.equal(block, 0, bands) for bands in self.ragged_parts(0))
            if any(zero.any() and (zero & block.has_data).any() for zero in zeros):
                found.add("other")
        searches = [(range(len(self.scales)), np.inf)]
        searches += [(bands, 0) for bands in self.ragged_parts(LOW)]
        for bands, highest in searches:
            for band, pixels in self._suspects(block, bands):
                ends = np.array([np.fmin.reduce(pixels, None), np.fmax.reduce(pixels, None)])
                low, high = sorted(self.stored(ends, band).tolist())
                is_far_out = low <= LOW or HIGH <= high <= highest or self.is_below_air(low)
                found |= {
                    kind
                    for kind in {*kinds} - found
                    if (kind == "other" and is_far_out)
                    or any(
                        (pixels == self.physical(number, band)).any()
                        and self._may_be_fill(block, number, bands, high)
                        for number in self.listed(kind)
                        if low - SLACK <= number <= min(high + SLACK, highest)
                    )
                }
        return found

    def _may_be_fill(self, block: Block, number: float, bands: range, high: float) -> bool:
        equal = self.equal(block, number, bands)
        is_chance = self.may_be_chance(number) and high > number + SLACK
        return bool((without_tips(equal) if is_chance else equal).any())

    def may_be_chance(self, number: float) -> bool:
        """Whether a lone band could go higher, and so have 255 or 999 in single pixels."""
        is_top = self.dtypes[0].kind in "iu" and number == np.iinfo(self.dtypes[0]).max
        return len(self.scales) == 1 and 0 < number < HIGH and not is_top

    def _suspects(self, block: Block, bands: range) -> Iterator[tuple[int, np.ndarray]]:
        """Bands, and values in them: one for each pixel that may have one number in all `bands`."""
        first, last = bands[0], bands[-1]
        values, present = block.values, block.valid_by_band
        are_alike = (self.scales[first], self.offsets[first]) == (
            self.scales[last],
            self.offsets[last],
        )
        unseen = block.has_data
        for band in bands:
            chosen = unseen if block.present is None else unseen & present[band]
            # Bytes are often equal by chance, and are scanned quickly anyway.
            if band == first != last and are_alike and values.itemsize > 1:
                same = values[first] == values[last]
                chosen = chosen & (same if block.present is None else same | ~present[last])
            if chosen.any():
                yield band, values[band] if chosen.all() else values[band][chosen]
            if block.present is None or not (unseen := unseen & ~present[band]).any():
                return

    def is_limit(self, number: float, data: np.ndarray) -> bool:
        """Outside colour images, the largest integer is no white where the data stays far below."""
        is_colour = self.is_photo or len(self.scales) == 3
        return number in BRIGHTEST and not is_colour and not (data > 0.4 * number).any()

    def is_below_air(self, number: float) -> bool:
        is_ct = self.is_scan and len(self.scales) == 1
        return is_ct and float(self.physical(number, 0)) < BELOW_AIR

    def is_air(self, number: float) -> bool:
        return self.is_scan and AIR[0] < float(self.physical(number, 0)) < AIR[1]
