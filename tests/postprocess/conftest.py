"""Maps to clean, and a way to clean them in memory."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.postprocess import clean_up
from fuzzyseg.store.layers import ClassMap, MemoryLayer, MemoryStore


@dataclass
class Scene:
    """A raw map with its evidence. `finer` stands for the memberships at a 3×3 window."""

    labels: np.ndarray
    fractions: np.ndarray
    finer: np.ndarray

    def costs(self, box):
        return 1 - self.finer[:, *box]

    def memberships(self, box, window=None):
        return (self.fractions if window is None else self.finer)[:, *box]

    def class_map(self, tile=1024, memberships=False):
        layers = self.labels, self.fractions.max(axis=0), self.fractions
        labels, confidence, planes = map(MemoryLayer, layers)
        tiles = Tiles.cubes(self.labels.shape, tile)
        return ClassMap(
            tiles, len(self.fractions), labels, confidence, planes if memberships else None
        )

    def clean_map(self, raw, grid=None, executor=Executor(), **params):  # noqa: B008
        store, grid = MemoryStore(raw.tiles), grid or Grid(self.labels.shape)
        return clean_up(raw, PostprocessParams(**params), grid, store, store, executor, self)

    def clean(self, tile=1024, **options):
        return self.clean_map(self.class_map(tile), **options).labels.array


def noisy_scene(shape=(1, 60, 71), classes=4, noise=0.15, nodata=True, seed=0):
    """Blobs with specks; nodata comes as scattered pixels and a block across seams."""
    rng = np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(rng.normal(size=(classes, *shape)), (0, 3, 3, 3))
    blobs /= blobs.std()
    valid = rng.random(shape) > 0.03 * nodata
    valid[:, 12:18, 20:25] = not nodata
    weights = np.exp(blobs + 4 * noise * rng.normal(size=(2, *blobs.shape)))
    fractions, finer = (weights / weights.sum(axis=1, keepdims=True) * valid).astype(np.float32)
    labels = ((fractions.argmax(axis=0) + 1) * valid).astype(np.uint8)
    labels.flags.writeable = False
    return Scene(labels, fractions, finer)


def scene_of(labels):
    """A scene that is sure of these labels, given as an array or as rows of digits."""
    if isinstance(labels, str):
        labels = [[int(digit) for digit in row] for row in labels.split()]
    labels = np.array(labels, np.uint8, ndmin=3)
    planes = np.stack([labels == k for k in range(1, max(labels.max(), 2) + 1)]).astype(np.float32)
    return Scene(labels, planes, planes.copy())


@pytest.fixture(scope="session")
def noisy():
    return noisy_scene


@pytest.fixture(scope="session")
def drawn():
    return scene_of
