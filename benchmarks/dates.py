"""Whether a class means the same on every date: real pairs, and real scenes under made-up haze.

    python -m benchmarks.dates FOLDER

FOLDER holds the scenes and pairs that docs/benchmarks.md credits.
"""

import argparse
import logging
import shutil
import warnings
from pathlib import Path

import numpy as np
import rasterio

import fuzzyseg
from benchmarks.tables import publish
from fuzzyseg.commands.reprocess import ReprocessRequest, reprocess
from fuzzyseg.params import Params
from fuzzyseg.temporary import temporary_folder

PAIRS = ("taizhou", "oscd_hongkong")
SCENES = (
    "sentinel2_amazon",
    "landsat5_amazon",
    "landsat7_nc",
    "slovenia",
    "loveda_2",
    "samson",
    "indian_pines",
)
SIDE = 64
OFFSET = 0.055
"""As a share of the scene's median value. On `sentinel2_amazon` that is 0.01."""


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(masked=True).astype(float).filled(np.nan)


def pair_row(folder: Path, match: str) -> dict[str, str]:
    """Two dates through `reprocess`, with four classes."""
    settings = {"segment": {"classes": 4}, "normalize": {"match": match}}
    params = Params.model_validate(settings | {"output": {"report": False}})
    with temporary_folder() as place:
        scenes, maps = Path(place) / "scenes", Path(place) / "maps"
        scenes.mkdir()
        for date in ("before", "after"):
            shutil.copy(folder / f"{date}.tif", scenes)
        summary = reprocess(ReprocessRequest(scenes, maps, params))
        is_kept = read(maps / "before/labels.tif") == read(maps / "after/labels.tif")
    truth = read(folder / "truth.tif")
    return {
        "Pair": f"`{folder.name}`",
        "Match": f"`{match}`",
        "Unchanged pixels that keep their class": f"{is_kept[truth == 1].mean():.1%}",
        "Changed pixels that move": f"{1 - is_kept[truth == 2].mean():.1%}",
        "Status": ", ".join(row.status for row in summary.rows),
    }


def scene_row(folder: Path, match: str) -> dict[str, str]:
    """The share of a six-class model's labels that each altered copy keeps."""
    image = read(folder / "image.tif")
    model = fuzzyseg.fit(image, 6)
    labels, (_, height, width) = model.predict(image).labels, image.shape
    offset = OFFSET * np.nanmedian(image)

    def kept(altered: np.ndarray, own: np.ndarray, rows: slice = slice(None)) -> float:
        found = model.predict(altered, match=match).labels[rows]
        return float(np.mean((found == own[rows])[own[rows] > 0]))

    corners = [
        (y, x) for y in np.linspace(0, height - SIDE, 3) for x in np.linspace(0, width - SIDE, 3)
    ]
    boxes = [np.s_[..., int(y) : int(y) + SIDE, int(x) : int(x) + SIDE] for y, x in corners]
    # The darkest twentieth of the pixels, at random over the upper half.
    pixels, flooded = image[:, labels > 0], image.copy()
    water = pixels[:, np.argsort(pixels.sum(axis=0))[: pixels.shape[1] // 20]]
    picks = np.random.default_rng(0).integers(water.shape[1], size=(height // 2, width))
    flooded[:, : height // 2], dry = water[:, picks], slice(height // 2, None)
    shares = {
        "Offset": kept(image + offset, labels),
        "Gain": kept(image * 1.08, labels),
        # Another shape, so that no pixel can be paired.
        "Offset, unpaired": kept(image[:, 1:] + offset, labels[1:]),
        "Gain, unpaired": kept(image[:, 1:] * 1.08, labels[1:]),
        "Worst 64² part": min(kept(image[box], labels[box]) for box in boxes),
        "Beside a flood": kept(flooded, labels, dry),
        "Flood and offset": kept(flooded + offset, labels, dry),
    }
    about = {"Scene": f"`{folder.name}`", "Match": f"`{match}`"}
    return about | {name: f"{share:.1%}" for name, share in shares.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root, modes = parser.parse_args().folder, ("auto", "never")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    publish("pairs", [pair_row(root / name, mode) for name in PAIRS for mode in modes])
    publish("haze", [scene_row(root / name, mode) for name in SCENES for mode in modes])
