"""Compiled loops over pixels. `formulas` says what a pixel computes; a device's module, where."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Backend:
    """The functions of `kernels.cpu`, or their namesakes for a GPU's arrays.

    It holds only the device's name, so that it can be sent to a worker.
    """

    device: str

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):  # Pickle and Dask look for hooks, which must load no kernels.
            raise AttributeError(name)
        return getattr(importlib.import_module(f"fuzzyseg.kernels.{self.device}"), name)


CPU = Backend("cpu")


def kernels_for(device: str) -> Backend:
    """Raises `InputError` if the device cannot be used here."""
    importlib.import_module(f"fuzzyseg.kernels.{device}")
    return Backend(device)
