"""What people with no GPU meet."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import tifffile

NO_DRIVER = """
class cuda:
    class runtime:
        def getDeviceCount():
            raise RuntimeError("cudaErrorInsufficientDriver")
"""


def refusal(tmp_path, **environment):
    # The input does not exist, so any work before the check would give another message.
    command = ["run", "absent.tif", "--out", str(tmp_path / "out"), "--device", "cuda"]
    done = subprocess.run(
        [sys.executable, "-m", "fuzzyseg", *command],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()
    return " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("cupy", "advice"),
    [("raise ImportError('no cupy')", 'pip install ".[cuda]"'), (NO_DRIVER, "install the driver")],
    ids=["no extra", "no driver"],
)
def test_the_command_says_what_to_install(tmp_path, cupy, advice):
    (tmp_path / "cupy.py").write_text(cupy)
    if not find_spec("numba_cuda"):
        (tmp_path / "numba_cuda.py").touch()
    assert advice in refusal(tmp_path, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))


def test_the_command_refuses_when_no_gpu_is_visible(hardware, tmp_path):
    assert "no usable GPU" in refusal(tmp_path, CUDA_VISIBLE_DEVICES="")


def test_a_run_on_the_cpu_imports_nothing_of_cuda(tmp_path):
    tifffile.imwrite(tmp_path / "scene.tif", np.random.default_rng(0).random((32, 32), np.float32))
    script = """
import sys, fuzzyseg
fuzzyseg.run(sys.argv[1] + "/scene.tif", sys.argv[1] + "/out")
print([name for name in sys.modules if {"cuda", "cupy"} & set(name.split("."))])
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
