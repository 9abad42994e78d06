"""One scene through the command line, Python, a flow and DVC, beside a flow that does nothing."""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.files import CLASSES, scene
from benchmarks.measure import FUZZYSEG, command_cost
from tasks import SETTINGS

SIDES = (512, 8192)
SCENE = "data/scene.tif"
PYTHON = [sys.executable, "-c"]
IDLE_FLOW = [*PYTHON, "import prefect; prefect.flow(lambda: 0, name='idle')()"]
DOORS = {
    "`fuzzyseg run`": [*FUZZYSEG, "run", SCENE, "--out", "data/result", "--classes", CLASSES],
    "`fuzzyseg.run`": [
        *PYTHON,
        f"import fuzzyseg as f; f.run('{SCENE}', 'data/result', {CLASSES})",
    ],
    "A Prefect flow that does nothing": IDLE_FLOW,
    "`flows.evaluate`": [sys.executable, "-m", "flows.evaluate"],
    "`dvc repro`, two flows": [sys.executable, "-m", "dvc", "repro", "--force", "--no-run-cache"],
    "`dvc repro`, up to date": [sys.executable, "-m", "dvc", "repro"],
}


def seconds(command, environment):
    if command[-1] != "repro":
        for earlier in ("data/result", "data/segmented"):
            shutil.rmtree(earlier, ignore_errors=True)
    return command_cost(command, **environment).seconds


def rows(folder):
    table = {name: {"Seconds": name} for name in DOORS}
    sources = [scene(folder.resolve(), side) for side in SIDES]
    with tempfile.TemporaryDirectory(dir=folder.resolve()) as scratch:
        project, environment = Path(scratch, "project"), SETTINGS | {"PREFECT_HOME": scratch}
        command_cost([*FUZZYSEG, "init", project], **environment)
        with chdir(project):
            params = (yaml := YAML()).load(Path("params.yaml"))
            params["project"]["scene"], params["segment"]["classes"] = SCENE, CLASSES
            yaml.dump(params, Path("params.yaml"))
            for side, source in zip(SIDES, sources, strict=True):
                shutil.copy(source, SCENE)
                for name, command in DOORS.items():
                    table[name][f"{side}²"] = min(seconds(command, environment) for _ in range(2))
    return table.values()
