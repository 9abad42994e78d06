"""Loops that Numba compiles on first use, and keeps on disk."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _ReadyMade(FunctionCache):
    """Numba's own cache first loads the whole compiler, which is a quarter of a small run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """It runs without the GIL, and divides by zero as NumPy does."""
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    dispatcher._cache = _ReadyMade(function)
    return dispatcher
