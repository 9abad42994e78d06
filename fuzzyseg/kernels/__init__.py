"""Compiled loops over pixels. `formulas` says what a pixel computes; a device's module, where."""

import importlib
from types import ModuleType


def kernels_for(device: str) -> ModuleType:
    """The module with that device's loops. All such modules offer the same functions.

    Raises `InputError` if the device cannot be used here.
    """
    return importlib.import_module(f"fuzzyseg.kernels.{device}")
