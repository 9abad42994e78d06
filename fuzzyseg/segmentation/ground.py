"""The scaled sample, in the forms that fitting works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyseg.methods.base import Field, Method
from fuzzyseg.methods.neighbours import neighbour_distances
from fuzzyseg.preprocess.sample import Sample

PROBES = 4096
PROBES_PER_CLASS = 256


@dataclass(frozen=True)
class Ground:
    method: Method
    sample: Sample
    seed: int

    @cached_property
    def field(self) -> Field:
        return self.method.prepare(self.sample.block, self.sample.place)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sample.counted.astype(np.float32)

    @cached_property
    def probes(self) -> np.ndarray:
        """Flat indices of a few thousand counted pixels, one from each stretch of the sample."""
        settings, pixels = self.method.settings, np.flatnonzero(self.sample.counted)
        classes = settings.max_classes if settings.classes == "auto" else settings.classes
        edges = np.linspace(
            0, len(pixels), min(max(PROBES, PROBES_PER_CLASS * classes), len(pixels)) + 1
        ).astype(int)
        return pixels[np.random.default_rng(self.seed).integers(edges[:-1], edges[1:])]

    def at_probes(self, planes: np.ndarray) -> np.ndarray:
        return np.take(planes.reshape(len(planes), -1), self.probes, axis=1)

    @cached_property
    def points(self) -> np.ndarray:
        """(band, probe): the values that the method clusters."""
        return self.at_probes(self.field.values)

    def local_means(self, radius: int) -> np.ndarray:
        """(band, probe): the mean of the valid pixels in a window around each probe."""
        valid, bands = self.field.valid, self.field.values
        window = neighbour_distances(self.method.grid, radius).shape
        steps = np.indices(window).reshape(3, -1, 1) - np.reshape(window, (3, 1, 1)) // 2
        middles = np.array(np.unravel_index(self.probes, valid.shape))[:, None]
        around = np.ravel_multi_index(middles + steps, valid.shape, mode="clip")
        live = valid.ravel()[around]
        sums = [(band.ravel()[around] * live).sum(axis=0) for band in bands]
        return (sums / live.sum(axis=0)).astype(np.float32)
