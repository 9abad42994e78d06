"""How GPU kernels are compiled and launched."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import overload

from fuzzyseg.kernels import formulas
from fuzzyseg.kernels.cuda.runtime import cupy
from fuzzyseg.kernels.formulas import f32

Shape = int | tuple[int, ...]

LEGACY_STREAM = 1
"""The default stream's handle in DLPack, which forbids CuPy's own 0."""
THREADS = 256
MOST_BLOCKS = 2**16

_DIGEST = formulas.digest_with(Path(__file__).parent)

# The sample is small on purpose.
warnings.filterwarnings("ignore", r".*Grid size \d+ will likely result in GPU under-utilization")

# Numba loads a kernel on its first launch, and two threads doing so at once corrupt memory.
_launching = Lock()

device_function = cuda.jit(device=True, fastmath=True)


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and cache on disk. Fast maths here does not reorder sums."""
    function.__qualname__ += f"_{_DIGEST}"
    return cuda.jit(cache=True, fastmath=True)(function)


def launch(compiled: Any, blocks: Shape, threads: Shape, *arguments: Any) -> None:
    """Queue a kernel behind the work that CuPy has queued for this thread."""
    stream = cuda.external_stream(cupy.cuda.get_current_stream().ptr or LEGACY_STREAM)
    with _launching:
        compiled[blocks, threads, stream](*arguments)


def launch_over(compiled: Any, items: int, *arguments: Any) -> None:
    """Launch a kernel with threads for that many items."""
    launch(compiled, min(-(-int(items) // THREADS), MOST_BLOCKS), THREADS, *arguments)


@device_function
def my_share(items: int) -> range:
    """The items that fall to this thread of a `launch_over`.

    They are unsigned, or Numba would test at every use whether they count from the end.
    """
    return range(np.uint64(cuda.grid(1)), np.uint64(items), np.uint64(cuda.gridsize(1)))


@device_function
def unravel(at: int, shape: tuple[int, ...]) -> tuple[Any, Any, Any]:
    signed = np.int64(at)
    line = signed // shape[2]
    z = line // shape[1]
    return z, line - z * shape[1], signed - line * shape[2]


@overload(formulas.exp2, target="cuda", jit_options={"fastmath": True})
def _exp2_in_hardware(x: f32) -> Callable[[f32], f32]:
    def exp2(x: f32) -> f32:
        return f32(math.exp2(max(x, formulas.LOWEST_POWER)))

    return exp2
