"""NASA's Harmonized Landsat and Sentinel-2, whose two sensors share a 30 m grid."""

from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.products import sentinel2
from fuzzyseg.io.products.declaration import (
    EDITED,
    IMAGE,
    Acquisition,
    Calibration,
    NamePattern,
    Product,
    ProductBand,
    bands,
)
from fuzzyseg.io.products.images import holds_fractions
from fuzzyseg.io.quality_rules import FMASK

_LAYER = r"(?P<layer>B\d[\dA]|Fmask|[SV][AZ]A)"
_L30_BANDS = bands(
    *("B01 coastal", "B02 blue", "B03 green", "B04 red", "B05 nir08", "B06 swir16", "B07 swir22"),
    *("B09 cirrus", "B10 lwir11", "B11 lwir12"),
    others=("coastal", "cirrus", "lwir11", "lwir12"),
)


def _calibration(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    if band.name.startswith("lwir"):
        # Stored in hundredths of a degree Celsius. Landsat's own products are in kelvin.
        return Calibration("temperature", 0.01, 273.15)
    return Calibration("reflectance", 1 if holds_fractions(image) else 1e-4)


def _hls(sensor: str, its_bands: tuple[ProductBand, ...]) -> Product:
    granule = (
        rf"HLS\.{sensor}\.T(?P<place>\w{{5}})\.(?P<date>\d{{7}})T\d{{6}}\.v(?P<version>\d\.\d)"
    )
    # NASA's AppEEARS cuts granules to an area, and renames them.
    subset = rf"(?P<root>HLS{sensor}\.\d{{3}}_){_LAYER}_(?P<stem>doy(?P<date>\d{{7}})[^/]*)"
    return Product(
        f"HLS {sensor}",
        (
            NamePattern(rf"(?P<root>{granule})\.{_LAYER}{EDITED}{IMAGE}"),
            NamePattern(subset + IMAGE),
        ),
        its_bands,
        _calibration,
        fill=(-9999,),
        quality=FMASK,
        stac=rf"\bHLS\.?{sensor}",
    )


HLS = _hls("S30", sentinel2.BANDS), _hls("L30", _L30_BANDS)
