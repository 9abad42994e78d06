"""A made-up satellite scene whose true classes are known."""

from pathlib import Path

import numpy as np
import rasterio

BANDS = ("blue", "green", "red", "nir")
# Reflectance × 10,000, in the order of brightness that a fit numbers its classes by.
SPECTRA = {
    "water": (700, 800, 600, 400),
    "forest": (500, 750, 550, 2600),
    "crops": (700, 1150, 900, 3500),
    "town": (1700, 1800, 1900, 2200),
    "bare soil": (1500, 2000, 2600, 3200),
}
WATER, FOREST, CROPS, TOWN, SOIL = range(1, 6)


def landscape(side: int, rng: np.random.Generator) -> np.ndarray:
    """(y, x) classes: fields, woods, towns, roads and a river, with 0 beyond the swath."""
    y, x = np.mgrid[:side, :side].astype(np.float32)

    def hills(wavelength: float) -> np.ndarray:
        waves = rng.normal(0, 2 * np.pi / wavelength, (12, 2))
        return sum(np.sin(a * y + b * x + rng.uniform(0, 7)) for a, b in waves) / np.sqrt(6)

    row, column = (y + x / 4) // 28, (x - y / 4 + side) // 44
    fields = rng.choice([CROPS, CROPS, SOIL], (int(row.max()) + 1, int(column.max()) + 1))
    classes = fields[row.astype(int), column.astype(int)].astype(np.uint8)
    classes[hills(side / 2) + hills(40) / 4 > 0.6] = FOREST
    classes[(hills(side / 3) > 1.4) | ((y + x / 4) % 224 < 3)] = TOWN
    river = side * (0.55 + 0.12 * np.sin(9 * x / side) - 0.2 * x / side)
    classes[(abs(y - river) < side / 70) | (hills(side / 2) > 1.9)] = WATER
    classes[x + 0.2 * y < 0.15 * side] = 0
    return classes


def observe(classes: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """(band, y, x) uint16 with Gaussian noise, and 0 only where there is no class."""
    clean = np.array([(0,) * len(BANDS), *SPECTRA.values()]).T[:, classes]
    noisy = np.clip(np.rint(rng.normal(clean, noise)), 1, None)
    return (noisy * (classes > 0)).astype(np.uint16)


def write_sample(
    scene: Path, truth: Path | None = None, side: int = 1024, noise: float = 400, seed: int = 0
) -> None:
    """GeoTIFFs of 10 m pixels."""
    rng = np.random.default_rng(seed)
    classes = landscape(side, rng)
    _write(scene, observe(classes, noise, rng), BANDS)
    if truth:
        _write(truth, classes[None], ("class",))


def _write(path: Path, values: np.ndarray, names: tuple[str, ...]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    bands, height, width = values.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)}
    layout = {"dtype": values.dtype, "nodata": 0, "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", width, height, bands, **place, **layout) as file:
        file.descriptions = names
        file.write(values)
