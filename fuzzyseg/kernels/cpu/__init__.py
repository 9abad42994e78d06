"""The CPU's loops. Arrays are C-contiguous (plane, z, y, x), and inner loops run along x."""

from contextlib import nullcontext as own_stream

from numpy import asarray as to_host
from numpy import ascontiguousarray as to_device
from numpy import zeros

from fuzzyseg.kernels.cpu.pixelwise import costs, decide, scale, soften
from fuzzyseg.kernels.cpu.sums import class_sums
from fuzzyseg.kernels.cpu.wavefront import sweep

__all__ = [
    "claim_device",
    "class_sums",
    "costs",
    "decide",
    "own_stream",
    "scale",
    "soften",
    "sweep",
    "to_device",
    "to_host",
    "zeros",
]


def claim_device() -> None:
    """Nothing to do: the system shares out the cores."""
