"""Keeping the maps of a whole folder of scenes up to date."""

from fuzzyseg.commands.reprocess.dataset import Dataset, open_dataset, reprocess
from fuzzyseg.commands.reprocess.request import ReprocessRequest
from fuzzyseg.commands.reprocess.scenes import Scene
from fuzzyseg.commands.reprocess.summary import Summary

__all__ = ["Dataset", "ReprocessRequest", "Scene", "Summary", "open_dataset", "reprocess"]
