"""Keeping the maps of a whole folder of scenes up to date."""

from fuzzyseg.jobs.reprocess.dataset import Dataset, open_dataset, reprocess
from fuzzyseg.jobs.reprocess.order import Order
from fuzzyseg.jobs.reprocess.scenes import Scene
from fuzzyseg.jobs.reprocess.summary import Summary

__all__ = ["Dataset", "Order", "Scene", "Summary", "open_dataset", "reprocess"]
