"""From the numbers that a file or array stores to physical values and their validity."""

import copy
import datetime
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.bad_data import Flags, ValidRange, is_quality_name
from fuzzyseg.io.band_choice import choose_bands
from fuzzyseg.io.dates import DAY_FORMS, date_in, without_days
from fuzzyseg.io.impossible_values import FLOAT32_LIMIT, clear_impossible, fill_note, is_clean
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params.input import InputParams

COLOURS = ("red", "green", "blue")


class BandTime(NamedTuple):
    """A band's place on a time axis."""

    time: datetime.datetime
    step: int
    name: str
    """Of the band among those of its step."""


@dataclass(frozen=True, eq=False)
class Band:
    index: int
    """Of the stored layer, from 0. The colours of a palette share one."""
    name: str
    nodata: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    palette: np.ndarray | None = None
    colour: str | None = None
    unit: str | None = None
    """Of the physical values, as the file spells it."""
    time: BandTime | None = None
    valid_range: ValidRange | None = None
    """Stored numbers outside it are nodata."""
    is_bad: bool = False
    """Whether the file rules the whole band out."""
    is_coded: bool = False
    """Whether the file says that it holds flags. Its name may say so too."""
    flags: Flags | None = None
    """Those of its codes that rule out the other bands."""

    @property
    def title(self) -> str:
        """With its name among the bands of its time step, as `name` may be only a number."""
        return f"{self.name} {self.time.name}" if self.time else self.name

    @property
    def is_quality(self) -> bool:
        return self.is_coded or is_quality_name(self.title)

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def stored(self, physical: float) -> float:
        return round((physical - self.offset) / self.scale) if self.is_scaled else physical


def plain_bands(count: int, names: Sequence[str | None] = ()) -> list[Band]:
    """Bands with the given names, or numbered where names are missing or repeat."""
    times = _times_in(names if len(names) == count else [None] * count)
    if len(names) != count or len(set(names)) != count:
        names = [None] * count
    return [Band(at, name or f"band {at + 1}", time=times[at]) for at, name in enumerate(names)]


def _times_in(names: Sequence[str | None]) -> list[BandTime | None]:
    """From names such as `2024-05-31 VV`. A name that repeats is a further step of its day."""
    times: list[BandTime | None] = []
    seen: Counter[tuple[datetime.date, str]] = Counter()
    for name in names:
        if not (name and (date := date_in([name], DAY_FORMS))):
            return [None] * len(names)
        rest = without_days(name) or "band 1"
        times.append(BandTime(datetime.datetime(*date.timetuple()[:3]), seen[date, rest], rest))
        seen[date, rest] += 1
    return times


class StoredMosaic(Mosaic):
    """One file or array. Subclasses fetch stored numbers, and this class interprets them."""

    is_lossy = False
    """Whether compression, such as JPEG's, has smeared the borders between values."""
    source_boxes: tuple[Box, ...] = ()
    """In a VRT or a layer of features, the boxes outside which all pixels are alike."""
    background: Mapping[int, float] = {}
    """The numbers that its stored layers have there, unless they are 0."""

    def __init__(
        self,
        name: str,
        grid: Grid,
        stored_dtype: np.dtype,
        bands: Sequence[Band],
        masks: Sequence[Band] = (),
    ) -> None:
        """`masks` are layers, such as alpha, that only say where the bands hold data."""
        if stored_dtype.kind not in "biufc":
            raise InputError(f"{name} holds {stored_dtype} values. Only numbers can be segmented.")
        if not bands or grid.size == 0:
            raise InputError(f"{name} is empty: it has {len(bands)} bands of shape {grid.shape}.")
        self.name, self.grid = name, grid
        self.stored_dtype = stored_dtype.newbyteorder("=")
        self.masks = tuple(masks)
        self.detect_fill = False
        self.use(bands)
        if stored_dtype.kind == "c":
            self.notes += ("The values are complex, so their amplitude is used.",)

    @abstractmethod
    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        """(layer, z, y, x) numbers as they are stored, in a plain or a masked array."""

    def selecting(self, params: InputParams) -> Self:
        """A copy that follows the user's choice of bands and nodata."""
        positions, notes = choose_bands(self.bands, params, self.name)
        bands = [self.bands[at] for at in positions]
        if params.is_version_1:
            bands = [replace(band, valid_range=None) for band in bands]
        is_scan = self.grid.spacing_in_mm
        if (nodata := params.nodata) is not None:
            # A GIS shows the stored numbers of a raster, but a viewer those of a scan rescaled.
            bands = [
                replace(band, nodata=(*band.nodata, band.stored(nodata) if is_scan else nodata))
                for band in bands
            ]
        chosen = self.with_bands(bands)
        chosen.notes += notes
        # Scanners use the whole range of their integers, so no value is a fill wherever it occurs.
        chosen.detect_fill = params.detect_fill and not is_scan
        return chosen

    def with_bands(self, bands: Sequence[Band]) -> Self:
        chosen = copy.copy(self)
        chosen.use(bands)
        return chosen

    def use(self, bands: Sequence[Band]) -> None:
        self.bands = tuple(bands)
        self.band_names = tuple(band.name for band in bands)
        self.rgb = find_rgb([band.colour or band.name for band in bands])
        self.dtype = np.result_type(*(_physical_dtype(band, self.stored_dtype) for band in bands))

    @property
    def indices(self) -> tuple[int, ...]:
        """The stored layers that the bands and masks need."""
        return tuple(dict.fromkeys(layer.index for layer in self.bands + self.masks))

    @property
    def outside(self) -> Block:
        """A pixel that lies in none of the `source_boxes`."""
        stored = np.array([self.background.get(index, 0) for index in self.indices])
        with np.errstate(invalid="ignore", over="ignore"):
            return self.as_block(stored.reshape(-1, 1, 1, 1))

    @property
    def footprints(self) -> tuple[Box, ...]:
        is_sparse = self.source_boxes and not self.outside.has_data.any()
        return self.source_boxes if is_sparse else super().footprints

    def read(self, box: Box) -> Block:
        return self.as_block(self.stored(self.indices, box))

    def as_block(self, fetched: np.ndarray) -> Block:
        hidden = getattr(fetched, "mask", None)
        return self.interpret(
            np.asarray(fetched, self.stored_dtype), hidden if getattr(hidden, "ndim", 0) else None
        )

    def interpret(self, stored: np.ndarray, hidden: np.ndarray | None = None) -> Block:
        """Decode a NumPy or CuPy array. `hidden` is the mask of a masked one."""
        values, layers = self._physical_values(stored), self.bands + self.masks
        nodata = {number for layer in layers for number in layer.nodata}
        may_be_bad = not is_clean(stored, nodata)
        if not (may_be_bad or hidden is not None or any(layer.valid_range for layer in layers)):
            return Block(values, np.ones_like(stored[0], bool, order="C"))
        places = {index: at for at, index in enumerate(self.indices)}

        def clear_bad(layer: Band, valid: np.ndarray) -> None:
            plane = stored[places[layer.index]]
            if hidden is not None:
                valid &= ~hidden[places[layer.index]]
            if layer.valid_range:
                with np.errstate(over="ignore"):
                    valid &= (plane >= layer.valid_range[0]) & (plane <= layer.valid_range[1])
            if may_be_bad:
                self._clear_bad_numbers(plane, layer, valid)

        shown = np.ones_like(stored[0], bool, order="C")
        for layer in self.masks:
            clear_bad(layer, shown)
        is_limited = hidden is not None or any(b.nodata or b.valid_range for b in self.bands)
        if self.masks and not is_limited and is_clean(stored, ()):
            return Block(values, shown)
        present = np.empty_like(values, bool, order="C")
        present[...] = shown
        for band, own in zip(self.bands, present, strict=True):
            clear_bad(band, own)
        return Block.of_bands(values, present)

    def _physical_values(self, stored: np.ndarray) -> np.ndarray:
        count, indices = len(self.bands), self.indices
        if self.dtype == stored.dtype and all(
            band.index == index and not band.is_scaled and band.palette is None
            for band, index in zip(self.bands, (*indices, *[None] * count), strict=False)
        ):
            return stored[:count]
        planes = dict(zip(indices, stored, strict=True))
        values = np.empty((count, *stored.shape[1:]), self.dtype, like=stored)
        with np.errstate(over="ignore", invalid="ignore"):
            for band, physical in zip(self.bands, values, strict=True):
                physical[...] = _physical(planes[band.index], band)
        return values

    def _clear_bad_numbers(self, plane: np.ndarray, band: Band, valid: np.ndarray) -> None:
        for nodata in band.nodata:
            if not math.isnan(nodata):
                valid &= _differs(plane, nodata)
        if plane.dtype.kind in "fc":
            valid &= np.isfinite(plane)
        # Packed integers spread over their whole range, so any of them may be data.
        is_packed = band.is_scaled and bool(band.nodata)
        if self.detect_fill and plane.dtype.kind in "if" and plane.itemsize > 1 and not is_packed:
            for fill in clear_impossible(plane, valid):
                # Programs round the lowest float as they declare it, and that is worth no note.
                is_declared = any(math.isclose(fill, each, rel_tol=0.01) for each in band.nodata)
                note = fill_note(f"Pixels of {fill:.10g}")
                if not (is_declared and abs(fill) >= FLOAT32_LIMIT) and note not in self.notes:
                    self.notes += (note,)


def find_rgb(names: Sequence[str]) -> tuple[int, int, int] | None:
    lowered = [name.lower() for name in names]
    if not set(COLOURS) <= set(lowered):
        return None
    red, green, blue = (lowered.index(colour) for colour in COLOURS)
    return red, green, blue


def _differs(plane: np.ndarray, value: float) -> np.ndarray:
    """Compare in the plane's own type, as the file's writer rounded the value."""
    with np.errstate(over="ignore"):
        return plane != (int(value) if float(value).is_integer() else float(value))


def _physical(plane: np.ndarray, band: Band) -> np.ndarray:
    if band.palette is not None:
        return band.palette.take(plane, mode="clip")
    plane = np.abs(plane) if plane.dtype.kind == "c" else plane
    return plane * np.float64(band.scale) + band.offset if band.is_scaled else plane


def _physical_dtype(band: Band, stored: np.dtype) -> np.dtype:
    if band.palette is not None:
        return band.palette.dtype
    if stored.kind == "b":
        return np.dtype(np.uint8)
    if stored.kind in "iu" and not band.is_scaled:
        return stored
    real = np.empty(0, stored).real.dtype
    # float32 holds 2**24 steps: enough for 16-bit data, unless the offset takes most of them.
    is_far = abs(band.offset) > abs(band.scale) * 2**17
    return np.dtype(np.float64 if real.itemsize > 8 or is_far else np.result_type(real, np.float32))
