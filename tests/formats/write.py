"""Store this release's files beside the earlier ones: `python -m tests.formats.write`.

Run it when a format changes. Never rewrite the folder of a release that users have.
"""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import fuzzyseg
from fuzzyseg.params.loading import load_params
from fuzzyseg.report.page import params_yaml
from fuzzyseg.synthetic import write_sample

MAIN = {"output.memberships": True, "output.names": ["a", "b", "c"], "postprocess.min_size": 4}
MODELS = {
    "hmrf": {},
    "flicm-impulse": {"segment.method": "flicm", "denoise.impulse": "always"},
    "frfcm-percentile": {"segment.method": "frfcm", "normalize.method": "percentile"},
    "fgfcm-filters": {"segment.method": "fgfcm", "features.median": 3, "features.gaussian": 1},
    "smooth-lighting": {"segment.method": "smooth", "features.bias_field": True},
    "fcm-features": {
        "segment.method": "fcm",
        "features": {"clahe": 2, "deviation": 1, "differences": [[4, 3]]},
    },
}


def write_release(folder: Path, scratch: Path) -> None:
    scene, common = folder / "scene.tif", {"segment.classes": 3, "output.report": False}
    folder.mkdir()
    write_sample(scene, side=32, noise=150)

    params = load_params(overrides=common | MAIN)
    (folder / "params.yaml").write_text(params_yaml(params))
    fuzzyseg.run(scene, scratch, params=folder / "params.yaml")
    shutil.copytree(scratch / "result.zarr", folder / "result.zarr")
    for name in ("labels.tif", "model.json"):
        shutil.copy(scratch / name, folder)

    for name, settings in MODELS.items():
        fuzzyseg.run(scene, scratch, params=load_params(overrides=common | settings))
        shutil.copy(scratch / "model.json", folder / f"{name}.model.json")
        shutil.copy(scratch / "labels.tif", folder / f"{name}.labels.tif")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_release(Path(__file__).parent / version("fuzzyseg"), Path(scratch))
