"""Steps that clean a class map, tile by tile, without segmenting again."""

from fuzzyseg.postprocess.chain import check, postprocess
from fuzzyseg.postprocess.evidence import Evidence

__all__ = ["Evidence", "check", "postprocess"]
