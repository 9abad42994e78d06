"""Methods and settings side by side, on one scene or a crop of it."""

from fuzzyseg.commands.compare.noise import parse_noises
from fuzzyseg.commands.compare.request import CompareRequest, parse_grid
from fuzzyseg.commands.compare.run import compare

__all__ = ["CompareRequest", "compare", "parse_grid", "parse_noises"]
