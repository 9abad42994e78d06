"""Maps from ten examples of each of 2 and of 30 classes, beside a random forest."""

import numpy as np
import rasterio
from scipy import ndimage

from benchmarks.features import PYTHON, Case

FOREST = """
import sys
import numpy as np, rasterio
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
with rasterio.open(sys.argv[1]) as file:
    image, profile = file.read(), file.profile
columns, rows, classes = np.loadtxt(sys.argv[2], int, delimiter=",", skiprows=1).T
trees = RandomForestClassifier(100, n_jobs=-1, random_state=0)
trees.fit(image[:, rows, columns].T, classes)
pixels = image.reshape(len(image), -1).T
parts = np.array_split(pixels, len(pixels) // 500_000 + 1)
labels = np.concatenate([trees.predict(part) for part in parts]).reshape(image.shape[1:])
most, majority = np.zeros(labels.shape, "f4"), np.zeros(labels.shape, "u1")
for k in trees.classes_:
    votes = ndimage.uniform_filter((labels == k).astype("f4"), 5)
    majority[votes > most], most = k, np.maximum(votes, most)
with rasterio.open("forest.tif", "w", **profile | {"count": 1, "dtype": "uint8"}) as file:
    file.write(majority, 1)
"""
BANDS, PER_CLASS, FIELD = 10, 10, 24


def write_scene(path, table, side, classes):
    """Fields with a spectrum for each class, under noise that is partly smooth."""
    rng, cells = np.random.default_rng(classes), -(-side // FIELD)
    truth = rng.integers(classes, size=(cells, cells)).repeat(FIELD, 0).repeat(FIELD, 1)
    truth = truth[:side, :side]
    grid = {"crs": 32633, "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    layout = {"count": BANDS, "dtype": "uint16", "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", width=side, height=side, **grid, **layout) as file:
        noise = rng.standard_normal((BANDS, side, side), np.float32)
        noise = 150 * noise + 500 * ndimage.uniform_filter(noise, (0, 5, 5))
        file.write((rng.normal(2000, 200, (BANDS, classes))[:, truth] + noise).astype("uint16"))
    lines = ["column,row,class"]
    for k in range(classes):
        places = rng.choice(np.argwhere(truth == k), PER_CLASS, replace=False)
        lines += [f"{column},{row},{k + 1}" for row, column in places]
    table.write_text("\n".join(lines))


def cases(folder, scenes, is_large):
    side = 2048 if is_large else 512
    for classes in (2, 30):
        path, table = (folder / f"examples-{classes}-{side}.{end}" for end in ("tif", "csv"))
        if not table.exists():
            write_scene(path, table, side, classes)
        yield Case(
            f"Examples of {classes} classes, {side}²",
            "Forest and majority filter",
            [*PYTHON, FOREST, path, table],
            path,
            files={"examples": table},
        )
