"""An NVIDIA GPU's loops, on CuPy arrays. Each does what its namesake in `kernels.cpu` does.

Importing this package raises `InputError` where it cannot run.
"""

from fuzzyseg.kernels.cuda.pixelwise import costs, decide, scale, soften
from fuzzyseg.kernels.cuda.runtime import claim_device, cupy, own_stream, to_device, to_host, zeros
from fuzzyseg.kernels.cuda.sums import class_sums
from fuzzyseg.kernels.cuda.sweeps import sweep

__all__ = [
    "claim_device",
    "class_sums",
    "costs",
    "cupy",
    "decide",
    "own_stream",
    "scale",
    "soften",
    "sweep",
    "to_device",
    "to_host",
    "zeros",
]
