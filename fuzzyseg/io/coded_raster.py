"""A raster of categories, whatever its values, as a layer of classes numbered from 1."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.clustering import MAX_CLASSES


def reading_tiles(mosaic: Mosaic) -> Tiles:
    tiles = Tiles.for_reading(mosaic.grid.shape)
    return replace(tiles, footprints=mosaic.footprints)


@dataclass(frozen=True)
class CodedRaster:
    mosaic: Mosaic
    values: np.ndarray
    """The value of each class, ascending. A colour is packed as 0xRRGGBB."""

    @classmethod
    def scan(cls, mosaic: Mosaic, ignored: float | None, executor: Executor) -> "CodedRaster":
        """Read the whole raster to find its classes."""
        bands = len(mosaic.band_names)
        if bands > 1 and (bands != 3 or mosaic.dtype != np.uint8):
            raise InputError(
                f"{mosaic.name} has {bands} bands of {mosaic.dtype}, so it is not a class map. "
                "Give one band of class codes, or an 8-bit picture with a colour per class."
            )
        values = np.empty(0)
        for found in executor.map(
            partial(_distinct, mosaic), reading_tiles(mosaic).filled, "Reading classes"
        ):
            values = np.union1d(values, found)
            values = values[_as_typed(values, mosaic) != ignored]
            if len(values) > MAX_CLASSES:
                raise InputError(
                    f"{mosaic.name} has more than {MAX_CLASSES} different values, so it is not a "
                    "class map. Give one value per class, saved losslessly (PNG or TIFF, not JPEG)."
                )
        return cls(mosaic, values)

    @property
    def names(self) -> tuple[str, ...]:
        typed = _as_typed(self.values, self.mosaic)
        return tuple(
            f"#{int(value):06x}" if np.isnan(number) else f"{number:.10g}"
            for value, number in zip(self.values, typed, strict=True)
        )

    def __getitem__(self, box: Box) -> np.ndarray:
        values, lengths = _runs(self.mosaic, box)
        places = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        codes = np.where(self.values[places] == values, places + 1, 0).astype(np.uint8)
        return np.repeat(codes, lengths).reshape(box.shape)

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        raise TypeError(f"{self.mosaic.name} is read-only")


def _as_typed(values: np.ndarray, mosaic: Mosaic) -> np.ndarray:
    """The number that a person would give each value: a grey's level, and NaN for a colour."""
    if len(mosaic.band_names) == 1:
        return values
    return np.where(values % 0x010101 == 0, values // 0x010101, np.nan)


def _distinct(mosaic: Mosaic, box: Box) -> np.ndarray:
    values = np.unique(_runs(mosaic, box)[0])
    return values[~np.isnan(values)][: MAX_CLASSES + 2]


def _runs(mosaic: Mosaic, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The value (NaN for nodata) and length of each run. There are far fewer runs than pixels."""
    block = mosaic.read(box)
    bands, valid = block.values.reshape(-1, box.size), block.valid.ravel()
    changes = (bands[:, 1:] != bands[:, :-1]).any(axis=0) & valid[1:] | (valid[1:] != valid[:-1])
    starts = np.flatnonzero(np.concatenate([[True], changes]))
    values = np.ldexp(1.0, 8 * np.arange(len(bands))[::-1]) @ np.where(
        valid[starts], bands[:, starts], 0
    )
    return np.where(valid[starts], values, np.nan), np.diff(starts, append=box.size)
