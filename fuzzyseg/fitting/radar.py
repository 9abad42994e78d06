"""Linear radar that did not come as a product, such as an array, is clustered in decibels too."""

import re

from fuzzyseg.io.bands import without_period
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.pixelwise import in_decibels
from fuzzyseg.preprocess.sample import Sample

BACKSCATTER = re.compile(
    r"(?:(?:sigma0|gamma0|beta0|intensity)_(?:iw\d_)?)?[hv]{2}(?:_mean|_median)?", re.IGNORECASE
)
"""A polarisation, also as SNAP and Earth Engine name it."""
NOTE = (
    "The bands are linear radar backscatter, so they are clustered in decibels. Set "
    "features.bands=1 to cluster them as they are."
)


def with_decibels(params: Params, mosaic: Mosaic, sample: Sample) -> Params | None:
    """None unless the bands' names and values show linear radar, and no features were chosen.

    Speckle grows with the power, so the brightest cover would take every class.
    """
    features, segment = params.features, params.segment
    if features.is_derived or features.bands is not None or segment.centres or segment.exact:
        return None
    names = {without_period(name) for name in mosaic.band_names}
    if mosaic.quantity or mosaic.dtype.kind != "f" or not all(map(BACKSCATTER.fullmatch, names)):
        return None
    if any(map(in_decibels, sample.pixels())):
        return None
    return params.model_copy(update={"features": features.model_copy(update={"decibels": 1})})
