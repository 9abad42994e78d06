"""Patches from all over a mosaic, laid out as one block so that they need no code of their own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Block, Mosaic


@dataclass(frozen=True)
class Place:
    """Where a block's pixels lie in their mosaic."""

    grid: Grid
    coordinates: tuple[np.ndarray, np.ndarray, np.ndarray]
    """Integer z, y and x, each broadcasting to the block's shape.

    They are arrays because the sample is one block of patches from all over the mosaic.
    """

    @classmethod
    def of(cls, grid: Grid, box: Box) -> "Place":
        z, y, x = np.ogrid[box]
        return cls(grid, (z, y, x))


class _Step(Protocol):
    """What a sample needs of `step.Step`, which is itself fitted on samples."""

    per_scene: ClassVar[bool]

    def for_scene(self, sample: "Sample") -> Self: ...

    def apply(self, block: Block, place: Place) -> Block: ...


@dataclass(frozen=True)
class Sample:
    """Equal patches, each inside a margin that keeps windows from reaching the next."""

    block: Block
    place: Place
    core: np.ndarray
    """(z, y, x) booleans: the patches without their margins."""
    sources: tuple[tuple[Mosaic, np.ndarray], ...] = ()
    """Each mosaic that gave patches, and which pixels are its own. Empty for a whole image."""

    @classmethod
    def whole(cls, block: Block, grid: Grid) -> "Sample":
        """An image that is its own sample."""
        return cls(block, Place.of(grid, grid.box), np.ones(grid.shape, bool))

    @cached_property
    def counted(self) -> np.ndarray:
        """The pixels that statistics are taken from."""
        return self.core & self.block.valid

    def pixels(self) -> np.ndarray:
        """(band, pixel) values of the counted pixels."""
        bands = self.block.values.reshape(len(self.block.values), -1)
        return np.compress(self.counted.ravel(), bands, axis=1)

    def points(self, most: int) -> Block:
        """(band, point) values of the `spread_pixels`."""
        z, y, x = self.spread_pixels(most)
        return self.block.rearranged(lambda planes: planes[..., z, y, x])

    def spread_pixels(self, most: int) -> tuple[np.ndarray, ...]:
        """z, y and x in the block of up to so many pixels with data, one from each stretch."""
        pixels = np.flatnonzero(self.core & self.block.has_data)
        if len(pixels) > most:
            edges = np.linspace(0, len(pixels), most + 1).astype(int)
            pixels = pixels[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
        return np.unravel_index(pixels, self.core.shape)

    def in_mosaic(self, at: tuple[np.ndarray, ...]) -> np.ndarray:
        """(3, pixel): where the pixels at these z, y and x of the block lie in their mosaic."""
        axes = (np.broadcast_to(axis, self.core.shape) for axis in self.place.coordinates)
        return np.array([axis[at] for axis in axes], np.int64)

    def scenes(self) -> list["Sample"]:
        """A sample for each mosaic, in which the others' patches are nodata."""
        return [
            Sample(
                Block(self.block.values, self.block.valid & own),
                replace(self.place, grid=mosaic.grid),
                self.core,
                ((mosaic, own),),
            )
            for mosaic, own in self.sources
        ] or [self]

    def after(self, step: _Step) -> "Sample":
        block = step.apply(self.block, self.place)
        # The step was fitted to the first scene's lighting, and the others have their own.
        for scene in self.scenes()[1:] if step.per_scene else ():
            own = step.for_scene(scene).apply(scene.block, scene.place)
            block = Block(np.where(own.valid, own.values, block.values), block.valid)
        return replace(self, block=block)
