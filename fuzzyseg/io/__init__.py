"""Mosaics from files, buckets and arrays."""

from fuzzyseg.io.categorical import open_codes
from fuzzyseg.io.listing import is_scene, is_vector, list_scenes
from fuzzyseg.io.open import as_mosaic, open_mosaic
from fuzzyseg.io.readers.objects import like_input

__all__ = [
    "as_mosaic",
    "is_scene",
    "is_vector",
    "like_input",
    "list_scenes",
    "open_codes",
    "open_mosaic",
]
