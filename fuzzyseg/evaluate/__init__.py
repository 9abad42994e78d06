"""Measuring a class map, on its own and against truth."""

from fuzzyseg.evaluate.classes import measure_classes
from fuzzyseg.evaluate.files import evaluate_files
from fuzzyseg.evaluate.scoring import score
from fuzzyseg.evaluate.spectra import Spectra
from fuzzyseg.evaluate.truth import Truth, open_truth

__all__ = ["Spectra", "Truth", "evaluate_files", "measure_classes", "open_truth", "score"]
