"""Store this release's files beside the earlier ones: `python -m tests.formats.write`.

Run it when a format changes. Never rewrite the folder of a release that users have.

| File | Content |
|---|---|
| `params.yaml`, `model.json`, `labels.tif`, `result.zarr` | One whole run on `scene.tif` |
| `NAME.model.json`, `NAME.labels.tif` | A model, and its map of `NAME.scene*` or of `scene.tif` |
| `NAME.result.zarr`, `NAME.params.yaml` | What those two formats can hold besides |
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import rasterio
from pydantic import BaseModel

import fuzzyseg
from fuzzyseg.model import FittedModel
from fuzzyseg.params.loading import load_params
from fuzzyseg.params.writing import params_yaml
from fuzzyseg.synthetic import write_sample
from tests.products import downloads

COMMON = {"segment.classes": 3, "output.report": False}
MAIN = {"output.memberships": True, "output.names": ["a", "b", "c"], "postprocess.min_size": 4}
SETTINGS = {
    "hmrf": {},
    "flicm-impulse": {"segment.method": "flicm", "denoise.impulse": "always"},
    "frfcm-percentile": {"segment.method": "frfcm", "normalize.method": "percentile"},
    "fgfcm-filters": {"segment.method": "fgfcm", "features.median": 3, "features.gaussian": 1},
    "smooth-lighting": {"segment.method": "smooth", "features.bias_field": True},
    "fcm-features": {
        "segment.method": "fcm",
        "features": {"clahe": 2, "deviation": 1, "differences": [[4, 3]]},
    },
    "enfcm-colour": {
        "segment.method": "enfcm",
        "features": {"rgb": [3, 2, 1], "lab": 1, "grey": 1, "bilateral": 1, "coordinates": 0.2},
    },
    "superpixel-texture": {
        "segment.method": "superpixel",
        "features": {"mean": 1, "gradient": 0.3, "orientation": 0.1, "spots": 0.1, "spot_size": 4},
        "normalize.components": 3,
    },
    "auto-picked": {"segment.classes": "auto", "input.bands": [4, 3, 1]},
    "named-merged": {
        "segment.classes": 4,
        "postprocess.merge": [[2, 3]],
        "output": {"names": ["água", "forest", "town"], "colours": {"forest": "#1b7837"}},
    },
    "gaps": {},
    "units": {"features.mean": 0.5},
    "radar": {},
    "product": {},
    "monthly": {"input.composite": "monthly"},
    "matched": {},
    "sharded": {"output.memberships": True},
    "examples-named": {},
    "examples-radar": {},
    "examples-numbered": {"output.memberships": True},
}
OTHER_PARAMS = {
    "input": {
        **{"area": "districts.gpkg|Santarém", "bbox": [15, 45.1, 15.2, 45.3], "balance": "never"},
        **{"collection": "sentinel-2-l2a", "cloud_cover": 60, "clouds": "keep"},
        **{"dates": "2024-05/..", "composite": "monthly", "bands": ["red", "nir"]},
    },
    "denoise.min_bands": "all",
    "change.direction": "decrease",
    "normalize": {"per_band": True, "match": "never"},
    "postprocess": {"merge": [[2, 3]], "min_size": "0.5 ha"},
    "output": {"colours": {1: "#1b7837"}, "composite": True, "questions": 9, "zone_field": "NAME"},
}
PROJECT = """project:
  scenes: https://stac.example/v1
  group_by: month
  examples: [inputs/field.gpkg, inputs/answers.csv]
  zones: inputs/districts.gpkg
"""


def write_release(folder: Path, scratch: Path) -> None:
    folder.mkdir()
    write_sample(scene := folder / "scene.tif", truth := scratch / "truth.tif", side=32, noise=150)
    (folder / "params.yaml").write_text(params_yaml(load_params(overrides=COMMON | MAIN)), "utf-8")
    others = params_yaml(load_params(overrides=OTHER_PARAMS)) + PROJECT
    (folder / "other.params.yaml").write_text(others, "utf-8")
    fuzzyseg.run(scene, out := scratch / "main", params=folder / "params.yaml")
    shutil.copytree(out / "result.zarr", folder / "result.zarr")
    for name in ("labels.tif", "model.json"):
        shutil.copy(out / name, folder)

    write_scenes(folder)
    examples = write_examples(truth, scratch)
    for name, settings in SETTINGS.items():
        own, out = scene_of(folder, name), scratch / name
        common = {"output.report": False} if name in examples else COMMON
        params = load_params(overrides=common | settings)
        fitted_on = scene if name == "matched" else own
        # A cluster keeps several tiles in each of the store's files.
        with cluster() if name == "sharded" else nullcontext() as client:
            where = {"scheduler": client.scheduler.address, "tile": 16} if client else {}
            fuzzyseg.run(fitted_on, out, params=params, examples=examples.get(name), **where)
        model = Path(shutil.copy(out / "model.json", folder / f"{name}.model.json"))
        if name == "matched":
            fuzzyseg.run(own, out, model=model, report=False)
        shutil.copy(out / "labels.tif", folder / f"{name}.labels.tif")
        if name in ("named-merged", "examples-numbered", "sharded"):
            shutil.copytree(out / "result.zarr", folder / f"{name}.result.zarr")


def cluster() -> AbstractContextManager:
    from distributed import Client

    return Client(n_workers=1, host="127.0.0.1", dashboard_address=None)


def scene_of(folder: Path, name: str) -> Path:
    return next(folder.glob(f"{name}.scene*"), folder / "scene.tif")


def write_scenes(folder: Path) -> None:
    """For the models that need another input than the sample."""
    with rasterio.open(folder / "scene.tif") as file:
        bands, profile, names = file.read().astype("f4"), file.profile, file.descriptions
    bands[bands == 0] = np.nan

    def write(name: str, values: np.ndarray, band_names: tuple[str, ...]) -> None:
        own = {"count": len(values), "dtype": "float32", "nodata": np.nan}
        with rasterio.open(folder / f"{name}.scene.tif", "w", **profile | own) as file:
            file.write(values)
            file.descriptions = band_names

    with_gaps = np.concatenate([bands, np.full_like(bands[:1], np.nan)])
    with_gaps[1, 10:14], with_gaps[2, 20, 20] = np.nan, 1e9
    write("gaps", with_gaps, (*names, "empty"))
    write("units", np.concatenate([bands[:3] / 1e4, bands[3:]]), (*names[:3], "elevation"))
    speckle = np.random.default_rng(0).gamma(1, size=bands[2:].shape).astype("f4")
    write("radar", power := 10 ** (bands[2:] / 1000 - 4) * speckle, ("VV", "VH"))
    write("examples-radar", power, ("first", "second"))
    write("matched", 0.7 * bands + 500, names)
    downloads.cogs(folder / "product.scene", hidden=downloads.cloud())
    for day, left in (("20230701", 0), ("20230801", 24)):
        downloads.cogs(folder / "monthly.scene", day, downloads.cloud(0, left))


def write_examples(truth: Path, scratch: Path) -> dict[str, Path]:
    """Twelve points of each of three classes, one that is wrong and one that is off the scene."""
    with rasterio.open(truth) as file:
        classes = file.read(1)
    rng, points = np.random.default_rng(0), [(99, 99, 0)]
    for at, number in enumerate(np.bincount(classes.ravel())[1:].argsort()[-3:] + 1):
        *sound, wrong = rng.permutation(np.argwhere(classes == number))[:13]
        points += [(*place, at) for place in sound] + [(*wrong, 0)] * (at == 2)
    files = {}
    for name, titles in (("named", ("water", "forest", "town")), ("numbered", (10, 30, 80))):
        rows = "".join(f"{row},{column},{titles[at]}\n" for row, column, at in points)
        files[f"examples-{name}"] = scratch / f"{name}.csv"
        files[f"examples-{name}"].write_text(f"row,column,class\n{rows}")
    return files | {"examples-radar": files["examples-named"]}


def uncovered(folder: Path) -> list[str]:
    """The fields of `model.json` that are absent, None or empty in every stored model."""

    def declared(kind: object) -> Iterator[str]:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            for name, field in kind.model_fields.items():
                # Settings are parameters, which params.yaml covers.
                if name != "settings":
                    yield from (f"{kind.__name__}.{name}", *declared(field.annotation))
        for part in get_args(kind):
            yield from declared(part)

    def held(value: object) -> Iterator[str]:
        if isinstance(value, BaseModel):
            for name, part in value:
                if not (part is None or (isinstance(part, tuple | dict) and not part)):
                    yield from (f"{type(value).__name__}.{name}", *held(part))
        elif isinstance(value, tuple):
            for part in value:
                yield from held(part)

    models = tuple(map(FittedModel.load, folder.glob("*model.json")))
    return sorted(set(declared(FittedModel)) - set(held(models)))


if __name__ == "__main__":
    release = Path(__file__).parent / (sys.argv[1] if sys.argv[1:] else version("fuzzyseg"))
    with TemporaryDirectory() as scratch:
        write_release(release, Path(scratch))
    print(f"Wrote {release}. No model there holds: {', '.join(uncovered(release)) or 'nothing'}.")
