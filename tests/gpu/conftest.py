"""These tests run on a GPU where `--device cuda` works, and elsewhere in Numba's simulator."""

import importlib
import runpy
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from fuzzyseg import InputError
from fuzzyseg.kernels import kernels_for


@pytest.fixture(scope="session")
def has_gpu():
    try:
        kernels_for("cuda")
    except InputError:
        return False
    return True


@pytest.fixture(scope="module")
def gpu(has_gpu):
    """The module of GPU kernels."""
    if has_gpu:
        yield importlib.import_module("fuzzyseg.kernels.cuda")
        return
    stand_in = runpy.run_path(str(Path(__file__).with_name("stand_in.py")))
    interval = sys.getswitchinterval()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba.config, "ENABLE_CUDASIM", 1)
        patch.setattr(importlib.import_module("numba.cuda"), "external_stream", int, raising=False)
        with pytest.MonkeyPatch.context() as while_importing:
            while_importing.setitem(sys.modules, "cupy", stand_in["simulated_cupy"]())
            while_importing.setitem(sys.modules, "numba_cuda", numba.cuda)
            kernels = importlib.import_module("fuzzyseg.kernels.cuda")
        names = [name for name in sys.modules if name.startswith("fuzzyseg.kernels.cuda")]
        stand_in["mend_simulator"](patch, [sys.modules[name] for name in names])
        # Each simulated thread is a real one, so launches are made small.
        sizes = {
            kernels.compiling: {"THREADS": 2, "MOST_BLOCKS": 2},
            kernels.fused: {"SWEEPS": 2, "WIDTH": 8, "HEIGHT": 12, "ROWS": 6},
            kernels.sums: {"PARTIAL_SUMS": 1, "WARP": 3},
        }
        for module, constants in sizes.items():
            for name, value in constants.items():
                patch.setattr(module, name, value)
        sys.setswitchinterval(1e-4)
        yield kernels
    sys.setswitchinterval(interval)
    for name in names:
        del sys.modules[name]


@pytest.fixture
def hardware(has_gpu):
    if not has_gpu:
        pytest.skip("needs a GPU")


@pytest.fixture
def scene(has_gpu):
    """Makes noisy uint16 stripes of three classes with a hole of 0s: tiny for the simulator."""

    def make(bands=2, volume=False):
        flat, solid = ((1, 601, 733), (70, 81, 90)) if has_gpu else ((1, 7, 9), (3, 4, 6))
        z, y, x = np.indices(solid if volume else flat)
        period = 37 if has_gpu else x.shape[2] // 3
        classes = (x + (y + z) // 5) // period % 3
        levels = np.array([[1000, 2000, 3000], [2500, 1000, 1800], [900, 1500, 800]])[:bands]
        noisy = np.random.default_rng(0).normal(levels[:, classes], 450 if has_gpu else 150)
        image = np.clip(noisy, 1, None).astype(np.uint16)
        image[:, :, 2:4, 4] = 0
        return image if volume else image[:, 0]

    return make
