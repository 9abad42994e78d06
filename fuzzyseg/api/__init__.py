"""The Python interface. Its docstrings become docs/api.md."""

from fuzzyseg.api.functions import change, fit, run, segment
from fuzzyseg.api.result import Model, Result

__all__ = ["Model", "Result", "change", "fit", "run", "segment"]
