"""Made-up scenes whose true classes are known.

`python -m fuzzyseg.synthetic FOLDER` writes some to try the manual's commands on.
"""

from itertools import product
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
BACKSCATTER = (0, 0.005, 0.16, 0.1, 0.5, 0.06)
"""Radar power by class number."""
CRS = "EPSG:32633"
TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)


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


def write_examples(folder: Path, side: int = 512) -> None:
    """Cloudy downloads and their districts, four tiles, a flood, a photograph and a head scan."""
    import nibabel
    from PIL import Image
    from scipy.ndimage import binary_dilation

    from fuzzyseg.synthetic.downloads import write_downloads

    rng = np.random.default_rng(0)
    classes = landscape(side, rng)
    _write(folder / "truth.tif", classes[None], ("class",))
    write_downloads(folder / "downloads", classes)
    _write_districts(folder / "districts.gpkg", side)
    scene, half = observe(classes, 400, rng), side // 2
    for top, left in product((0, half), repeat=2):
        tile = scene[:, top : top + half, left : left + half]
        _write(folder / "tiles" / f"{top}_{left}.tif", tile, BANDS, top, left)

    flooded = binary_dilation(classes == WATER, iterations=side // 25) & (classes > WATER)
    _write(folder / "flooded.tif", ((classes > 0) * np.uint8(1) + flooded)[None], ("class",))
    for date, cover in (("before", classes), ("after", np.where(flooded, WATER, classes))):
        power = np.take(BACKSCATTER, cover) * rng.gamma(4, 1 / 4, cover.shape)
        _write(folder / f"{date}.tif", power[None].astype(np.float32), ("VV",))

    colours = observe(classes, 150, rng)[2::-1, :, side // 5 :] / 12
    Image.fromarray(np.dstack(colours.clip(0, 255)).astype(np.uint8)).save(folder / "photo.jpg")
    scan = nibabel.Nifti1Image(_brain(side // 8, rng), np.diag([*[1280 / side] * 3, 1]))
    nibabel.save(scan, folder / "brain.nii.gz")


def _write_districts(path: Path, side: int) -> None:
    import pyogrio
    import shapely

    corners = [(0, 0), (side, 0), (side, 0.5 * side), (0, 0.7 * side)]
    north = shapely.Polygon([TRANSFORM @ corner for corner in corners])
    south = shapely.box(*TRANSFORM @ (0, side), *TRANSFORM @ (side, 0)) - north
    outlines, names = shapely.to_wkb([north, south]), np.array(["North", "South"], object)
    pyogrio.raw.write(path, outlines, [names], ["name"], geometry_type="Polygon", crs=CRS)


def _brain(side: int, rng: np.random.Generator) -> np.ndarray:
    """Folded shells of white matter, grey matter and fluid, under a 40% bias field."""
    x, y, z = np.mgrid[(slice(-1, 1, side * 1j),) * 3]
    radius = np.sqrt((1.15 * x) ** 2 + y**2 + (1.1 * z) ** 2)
    folded = radius + 0.08 * np.sin(11 * x) * np.sin(11 * y) * np.cos(9 * z)
    tissue = np.select([folded > 0.82, folded > 0.6], [300, 700], 1000)
    scan = rng.normal(tissue * (1 + 0.2 * y), 50).clip(min=1)
    return (scan * (radius < 0.95)).astype(np.int16)


def _write(
    path: Path, values: np.ndarray, names: tuple[str, ...], top: int = 0, left: int = 0
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    bands, height, width = values.shape
    place = {"crs": CRS, "transform": TRANSFORM @ rasterio.Affine.translation(left, top)}
    layout = {"dtype": values.dtype, "nodata": 0, "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", width, height, bands, **place, **layout) as file:
        file.descriptions = names
        file.write(values)
