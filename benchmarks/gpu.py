"""Time the GPU beside the same machine's cores: `python -m benchmarks.gpu [sweep arrays files]`.

It prints the Markdown tables of docs/benchmarks.md. Every time is taken after a first run, which
compiles the kernels.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.transform import from_origin

import fuzzyseg
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.kernels import kernels_for
from fuzzyseg.kernels.coefficients import CostModel
from fuzzyseg.methods import method_for
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.params.resources import Resources
from fuzzyseg.synthetic import SPECTRA, landscape, observe

SIDE = 8192
CORES = count_workers(Resources())
FEW_CORES = 2

gpu = kernels_for("cuda")
cupy = gpu.cupy


@cache
def scene() -> np.ndarray:
    """Four noisy uint16 bands of five classes, where 0 is nodata."""
    rng = np.random.default_rng(0)
    return np.tile(observe(landscape(SIDE // 4, rng), 400, rng), (1, 4, 4))


def volume(side: int = 384) -> np.ndarray:
    """One noisy band of three wavy tissues."""
    z, y, x = np.sin(np.arange(side, dtype=np.float32) / np.array([[11], [17], [13]], np.float32))
    tissue = np.digitize(z[:, None, None] + y[:, None] + x, [-0.5, 0.5])
    return np.random.default_rng(0).normal(1000 + 300 * tissue, 120).astype(np.uint16)[None]


def hyperspectral(side: int = 1024, bands: int = 128) -> np.ndarray:
    mixing = np.random.default_rng(0).dirichlet(np.ones(4), bands).astype(np.float32)
    return np.tensordot(mixing, scene()[:, :side, :side], 1).astype(np.uint16)


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The median seconds, and the result."""
    seconds = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        result = work()
        cupy.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:]), result


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def flicm_in_cupy(costs: Any, stencils: tuple[np.ndarray, ...]) -> Any:
    """The formula as array code, with each neighbour a shifted slice."""
    _, _, height, width = costs.shape

    def memberships(total: Any) -> Any:
        affinities = 1 / cupy.maximum(total, 1e-30)
        return affinities / affinities.sum(axis=0)

    shares = memberships(costs)
    for stencil in stencils:
        sent = cupy.pad((1 - shares) ** 2 * costs, ((0, 0), (0, 0), (1, 1), (1, 1)))
        total = costs.copy()
        for _, y, x in np.argwhere(stencil):
            total += float(stencil[0, y, x]) * sent[..., y : y + height, x : x + width]
        shares = memberships(total)
    return shares


def sweep() -> None:
    values = gpu.to_device(scene()[:, None], np.float32)
    cost_model = CostModel.by_distance(np.array([*SPECTRA.values()]))
    costs, valid = gpu.costs(values, cost_model), cupy.ones((1, SIDE, SIDE), bool)
    schedule = method_for(SegmentParams(method="flicm"), Grid(valid.shape)).schedule
    sweeps = len(schedule.stencils)
    plain, expected = timed(partial(flicm_in_cupy, costs, schedule.stencils))
    ours, found = timed(partial(gpu.sweep, costs, valid, schedule), 9)
    whole, _ = timed(lambda: gpu.sweep(gpu.costs(values, cost_model), valid, schedule), 9)
    header(f"FLICM, {sweeps} sweeps of {SIDE}², 5 classes", "ps per pixel and sweep", "Speed-up")
    for name, seconds in [
        ("CuPy array code, from the costs", plain),
        ("fuzzyseg, from the costs", ours),
        ("fuzzyseg, from the 4 bands", whole),
    ]:
        row(name, f"{seconds / valid.size / sweeps * 1e12:.1f}", f"{plain / seconds:.0f}×")
    print(f"\nMemberships differ by at most {float(abs(found - expected).max()):.0e}.")


def arrays() -> None:
    quarter = np.ascontiguousarray(scene()[:, : SIDE // 2, : SIDE // 2])
    header(
        "`fuzzyseg.segment`, seconds",
        *(f"{FEW_CORES} cores", f"{CORES} cores", "GPU, NumPy in", "GPU, CuPy in", "Equal labels"),
    )
    for name, image, options in [
        (f"{SIDE}², 4 bands", scene(), {}),
        (f"{SIDE // 2}², `flicm`, 64 sweeps", quarter, {"method": "flicm", "sweeps": 64}),
        (f"{SIDE // 2}², window 7", quarter, {"window": 7}),
        (f"{SIDE // 2}², exact `flicm`", quarter, {"method": "flicm", "exact": True}),
        (f"{SIDE // 2}², `auto`", quarter, {"classes": "auto"}),
        ("1024², 128 bands", hyperspectral(), {"band_axis": -3}),
        ("384³ volume, 3 classes", volume(), {"classes": 3}),
    ]:
        segment = partial(fuzzyseg.segment, **{"classes": 5, "nodata": 0} | options)
        many, expected = timed(partial(segment, image), 1)
        started = time.perf_counter()
        segment(image, workers=FEW_CORES)
        few = time.perf_counter() - started
        sent, found = timed(partial(segment, image, device="cuda"), 1)
        resident, _ = timed(partial(segment, gpu.to_device(image)), 1)
        equal = np.mean(found.labels == expected.labels)
        row(name, *(f"{seconds:.2f}" for seconds in (few, many, sent, resident)), f"{equal:.5%}")


def files() -> None:
    header(
        "`fuzzyseg run`, seconds",
        *(f"{n} cores{gpu}" for n in (FEW_CORES, CORES) for gpu in ("", " and GPU")),
        "Equal labels",
    )
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "scene.tif"), Path(folder, "out")
        place = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_300_000, 10, 10)}
        layout = {"nodata": 0, "tiled": True, "compress": "deflate", "num_threads": CORES}
        with rasterio.open(
            path, "w", "GTiff", SIDE, SIDE, 4, dtype="uint16", **place, **layout
        ) as f:
            f.write(scene())

        def run(settings: list[str], workers: int, device: str) -> tuple[float, np.ndarray]:
            command = [sys.executable, "-m", "fuzzyseg", "run", str(path), "--out", str(out)]
            command += ["--classes=5", f"--workers={workers}", f"--device={device}", *settings]
            started = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - started
            with rasterio.open(out / "labels.tif") as labels:
                found = labels.read(1)
            shutil.rmtree(out)
            return seconds, found

        for device in ("cpu", "cuda"):
            run([], CORES, device)
        for name, settings in [
            (f"{SIDE}² GeoTIFF to COG", []),
            ("window 7, 32 sweeps", ["--set=segment.window=7", "--set=segment.sweeps=32"]),
        ]:
            runs = [run(settings, n, d) for n in (FEW_CORES, CORES) for d in ("cpu", "cuda")]
            equal = np.mean(runs[0][1] == runs[1][1])
            row(name, *(f"{seconds:.1f}" for seconds, _ in runs), f"{equal:.5%}")


if __name__ == "__main__":
    model = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{model}, {CORES} cores, CuPy {cupy.__version__}, NumPy {np.__version__}")
    parts = {part.__name__: part for part in (sweep, arrays, files)}
    for name in sys.argv[1:] or parts:
        parts[name]()
