"""What every preparation step has in common."""

from collections.abc import Iterable, Sized
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from fuzzyseg.geometry.box import NO_REACH, Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.sample import Place, Sample

Matrix = tuple[tuple[float, ...], ...]


class ModelPart(BaseModel):
    """Something that is saved in `model.json`, and checked when that is loaded."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Step(ModelPart):
    """Told apart in `model.json` by a literal `step` field.

    A pixel's result depends only on its place and on the valid pixels within `reach`, to
    the last bit. Pixels outside the block count as nodata. That makes tiling seamless.
    """

    per_scene: ClassVar[bool] = False
    """Whether a saved model must call `for_scene` before it labels another scene."""

    def fitted(self, sample: Sample) -> Self:
        """This step with whatever it learns from the training sample."""
        return self

    def for_scene(self, sample: Sample) -> Self:
        """This step with what belongs to one scene, such as its lighting, estimated afresh."""
        return self

    def reach(self, grid: Grid) -> Triple:
        return NO_REACH

    def bands_after(self, bands: int, axes: int) -> int:
        """How many bands `apply` makes of so many, in an image (2 axes) or a volume (3).

        Raises ValueError if this fitted step does not suit them, as in a damaged `model.json`.
        """
        return bands

    def apply(self, block: Block, place: Place) -> Block:
        """A block of the same extent, perhaps with other bands."""
        raise NotImplementedError


def bands_after(steps: Iterable[Step], bands: int, axes: int) -> int:
    for step in steps:
        bands = step.bands_after(bands, axes)
    return bands


def check_counts(count: int, **lists: Sized) -> None:
    for name, values in lists.items():
        if len(values) != count:
            raise ValueError(f"{name} should hold {count} values, not {len(values)}")


def check_indices(bands: int, indices: Iterable[int]) -> None:
    if not all(0 <= index < bands for index in indices):
        raise ValueError(f"a step reads a band that is not among the {bands} it is given")


def apply_steps(steps: Iterable[Step], block: Block, place: Place) -> Block:
    for step in steps:
        block = step.apply(block, place)
    return block
