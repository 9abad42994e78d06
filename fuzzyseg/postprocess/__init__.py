"""Steps that clean a class map, tile by tile, without segmenting again."""

from fuzzyseg.postprocess.chain import check_clean_up, clean_up
from fuzzyseg.postprocess.evidence import Evidence

__all__ = ["Evidence", "check_clean_up", "clean_up"]
