"""Every product that is recognised. To add one, declare it and list it here."""

from fuzzyseg.io.products.hls import HLS
from fuzzyseg.io.products.landsat import LANDSAT
from fuzzyseg.io.products.planetscope import PLANETSCOPE
from fuzzyseg.io.products.sentinel1 import OPERA_RTC, OTHER_RADAR, SENTINEL1_GRD, SENTINEL1_RTC
from fuzzyseg.io.products.sentinel2 import SENTINEL2_L1C, SENTINEL2_L2A

PRODUCTS = (
    *LANDSAT,
    *HLS,
    *PLANETSCOPE,
    SENTINEL2_L1C,
    SENTINEL2_L2A,
    SENTINEL1_GRD,
    OPERA_RTC,
    SENTINEL1_RTC,
    OTHER_RADAR,
)
"""A file belongs to the first that recognises it, so the loosest names come last."""
