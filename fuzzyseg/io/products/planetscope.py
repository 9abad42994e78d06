"""PlanetScope scenes and composites of four or eight bands, with the usable data mask UDM2."""

from collections.abc import Mapping
from functools import partial

from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.products.declaration import (
    EDITED,
    IMAGE,
    Acquisition,
    Calibration,
    LayerFile,
    NamePattern,
    Product,
    ProductBand,
)
from fuzzyseg.io.products.images import holds_fractions, open_layer_image
from fuzzyseg.io.products.metadata import read_xml
from fuzzyseg.io.quality_rules import UDM2

FOUR = "blue", "green", "red", "nir"
EIGHT = "coastal", "blue", "green_i", "green", "yellow", "red", "rededge1", "nir"

_SCENE = r"(?P<root>(?P<date>\d{8})_(?P<place>\d{6}(?:_\d\d?)?_\w{4})_3B_)"
_ORTHO_TILE = r"(?P<root>\d+_(?P<place>\d{7})_(?P<date>\d{4}-\d\d-\d\d)_\w{4}_)"
_TOOLS = r"(?:_(?:8b|harmonized|clip|toar|reproject|coreg|anchor|file_format))*(?!.*bandmath)"
"""What the tools of an order add to a name. After `bandmath`, the bands may hold anything."""


def _surface(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    return Calibration("reflectance", 1 if holds_fractions(image, band.index) else 1e-4)


def _top_of_atmosphere(
    acquisition: Acquisition, band: ProductBand, image: StoredMosaic
) -> Calibration:
    if "_toar" in image.name:
        return Calibration("reflectance", 1e-4)
    file = acquisition.side_file(r"_metadata\w*\.xml$")
    factors = read_xml(file).findall(".//{*}reflectanceCoefficient") if file else []
    if len(factors) == len(image.bands):
        return Calibration("reflectance", float(factors[band.index].text or 0))
    note = "PlanetScope bands without their metadata XML stay in radiance."
    return Calibration("radiance", 0.01, note=note)


def _has_bands(count: int, layer: str, layers: Mapping[str, LayerFile]) -> bool:
    """Only the file tells how many bands a composite has."""
    return layer in layers and len(open_layer_image(layers[layer].file).bands) == count


def _is_composite(count: int, layers: Mapping[str, LayerFile]) -> bool:
    """Without its mask, `composite.tif` could be anything."""
    return "udm2" in layers and _has_bands(count, "composite", layers)


def _planetscope(names: tuple[str, ...], layer: str) -> Product:
    count, is_surface = len(names), layer != "Analytic"
    if layer == "composite":
        image = rf"(?P<root>/[^/]*)(?=composite)(?:composite_)?(?P<layer>composite|udm2){_TOOLS}"
        naming = NamePattern(image + IMAGE, partial(_is_composite, count))
        namings: tuple[NamePattern, ...] = (naming,)
    else:
        image = r"(?:AnalyticMS_|BGRN_)?" if is_surface else r"(?:BGRN_)?"
        image += rf"(?P<layer>{layer}|udm2)(?:MS)?{_TOOLS}{EDITED}{IMAGE}"
        confirms = partial(_has_bands, count, layer.lower())
        namings = tuple(NamePattern(root + image, confirms) for root in (_SCENE, _ORTHO_TILE))
    return Product(
        "PlanetScope" if is_surface else "PlanetScope top of atmosphere",
        namings,
        tuple(ProductBand(f"B{at + 1}", name, True, layer, at) for at, name in enumerate(names)),
        _surface if is_surface else _top_of_atmosphere,
        quality=UDM2,
        metadata=r"[^/]*_metadata\w*\.xml",
        is_top_of_atmosphere=not is_surface,
    )


PLANETSCOPE = tuple(
    _planetscope(names, layer)
    for layer in ("SR", "Analytic", "composite")
    for names in (FOUR, EIGHT)
)
