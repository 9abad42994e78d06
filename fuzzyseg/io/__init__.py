"""Mosaics from files, buckets and arrays."""

from fuzzyseg.io.locations import redact
from fuzzyseg.io.opening import as_mosaic, open_mosaic

__all__ = ["as_mosaic", "open_mosaic", "redact"]
