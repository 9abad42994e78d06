"""The pixels that a model keeps of the scenes it was fitted on, to match later scenes to."""

import base64
from typing import Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator

from fuzzyseg.geometry.grid import Grid
from fuzzyseg.preprocess.step import ModelPart


class ReferenceScene(ModelPart):
    """Some pixels of one scene, and where they lie."""

    shape: tuple[PositiveInt, PositiveInt]
    crs: str | None
    transform: tuple[float, float, float, float, float, float] | None
    pixels: str
    """In base 64, little-endian float32: all their rows, then their columns, then each band."""

    @classmethod
    def of(cls, grid: Grid, places: np.ndarray, values: np.ndarray) -> Self:
        packed = base64.b64encode(np.vstack([places, values]).astype("<f4").tobytes()).decode()
        crs = grid.crs if grid.transform else None
        return cls(shape=grid.shape[1:], crs=crs, transform=grid.transform, pixels=packed)

    @property
    def grid(self) -> Grid:
        return Grid((1, *self.shape), crs=self.crs, transform=self.transform)

    def unpacked(self, bands: int) -> tuple[np.ndarray, np.ndarray]:
        """(2, pixel) rows and columns, and (band, pixel) values."""
        table = np.frombuffer(base64.b64decode(self.pixels), "<f4").reshape(2 + bands, -1)
        if not table.size or not np.isfinite(table).all():
            raise ValueError("pixels should hold finite numbers")
        return table[:2].astype(int), table[2:]


class Reference(ModelPart):
    bands: tuple[int, ...]
    """The model's optical bands, counted from 0. No other is matched."""
    scenes: tuple[ReferenceScene, ...]
    """One for each place. Later ones have been matched to the first."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if not (self.bands and [scene.unpacked(len(self.bands)) for scene in self.scenes]):
            raise ValueError("it should hold bands and scenes")
        return self

    @property
    def values(self) -> np.ndarray:
        """(band, pixel), of all the scenes."""
        return np.hstack([scene.unpacked(len(self.bands))[1] for scene in self.scenes])


class SceneMatch(ModelPart):
    """A scene is labelled as `gains · values + offsets`, in the model's bands."""

    by: str
    """What they were fitted on: `unchanged pixels` or `class statistics`."""
    gains: tuple[PositiveFloat, ...]
    offsets: tuple[float, ...]

    def __str__(self) -> str:
        def span(numbers: tuple[float, ...]) -> str:
            return " to ".join(dict.fromkeys(f"{end:.3g}" for end in (min(numbers), max(numbers))))

        return f"by {self.by}, with gains of {span(self.gains)} and offsets of {span(self.offsets)}"
