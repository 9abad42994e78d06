"""Measuring a class map, on its own and against truth."""

from fuzzyseg.evaluate.classes import measure_classes
from fuzzyseg.evaluate.spectra import Spectra

__all__ = ["Spectra", "measure_classes"]
