"""Methods and settings side by side, on one scene or a crop of it."""

from fuzzyseg.jobs.compare.noise import parse_noises
from fuzzyseg.jobs.compare.plan import Plan, parse_grid
from fuzzyseg.jobs.compare.run import compare

__all__ = ["Plan", "compare", "parse_grid", "parse_noises"]
