"""Mosaics from files, buckets and arrays."""

from fuzzyseg.io.codes import open_codes
from fuzzyseg.io.locations import redact
from fuzzyseg.io.opening import as_mosaic, like_input, open_mosaic
from fuzzyseg.io.scenes import is_scene, is_vector, list_scenes

__all__ = [
    "as_mosaic",
    "is_scene",
    "is_vector",
    "like_input",
    "list_scenes",
    "open_codes",
    "open_mosaic",
    "redact",
]
