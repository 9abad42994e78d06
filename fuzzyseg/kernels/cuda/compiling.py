"""How GPU kernels are compiled and launched."""

import hashlib
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fuzzyseg.kernels.cuda.runtime import cupy  # isort: skip  # It explains a missing GPU.

from numba import cuda
from numba.extending import overload

from fuzzyseg.kernels import formulas
from fuzzyseg.kernels.formulas import f32

Shape = int | tuple[int, ...]

LEGACY_STREAM = 1
"""The default stream's handle in DLPack, which forbids CuPy's own 0."""
THREADS = 256
MOST_BLOCKS = 2**16

# Numba's cache misses edits to callees in other files, so kernels carry this in their names.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(formulas.DIGEST.encode() + _SOURCES).hexdigest()

# The sample is small on purpose.
warnings.filterwarnings("ignore", r".*Grid size \d+ will likely result in GPU under-utilization")

device_function = cuda.jit(device=True, fastmath=True)


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and cache on disk. Fast maths here does not reorder sums."""
    function.__qualname__ += f"_{_DIGEST[:8]}"
    return cuda.jit(cache=True, fastmath=True)(function)


def launch(compiled: Any, blocks: Shape, threads: Shape, *arguments: Any) -> None:
    """Queue a kernel behind the work that CuPy has queued for this thread."""
    stream = cuda.external_stream(cupy.cuda.get_current_stream().ptr or LEGACY_STREAM)
    compiled[blocks, threads, stream](*arguments)


def launch_over(compiled: Any, items: int, *arguments: Any) -> None:
    """Launch a kernel whose threads stride over that many items."""
    launch(compiled, min(-(-items // THREADS), MOST_BLOCKS), THREADS, *arguments)


@overload(formulas.exp2, target="cuda", jit_options={"fastmath": True})
def _exp2_in_hardware(x: f32) -> Callable[[f32], f32]:
    def exp2(x: f32) -> f32:
        return math.exp2(max(x, formulas.LOWEST_POWER))

    return exp2
