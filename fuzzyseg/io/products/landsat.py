"""Landsat 4 to 9 in Collection 2, at Level-2 (surface) and Level-1 (top of the atmosphere)."""

import math
import re
from functools import lru_cache

from fuzzyseg.io.decode import StoredMosaic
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
from fuzzyseg.io.products.metadata import damaged, number_after
from fuzzyseg.io.quality_rules import QA_PIXEL

SURFACE_REFLECTANCE = 2.75e-5, -0.2
SURFACE_TEMPERATURE = 0.00341802, 149.0
OLI_REFLECTANCE = 2e-5, -0.1
"""The same in every Level-1 product of Landsat 8 and 9. The older sensors' differ by scene."""

_OTHERS = "coastal", "pan", "cirrus", "lwir", "lwir_high", "lwir11", "lwir12"
_OLI = "B1 coastal", "B2 blue", "B3 green", "B4 red", "B5 nir08", "B6 swir16", "B7 swir22"
_TM = "B1 blue", "B2 green", "B3 red", "B4 nir08", "B5 swir16"
_MSS = "B1 green", "B2 red", "B3 nir08", "B4 nir09"
_LAYER = r"_(?P<layer>(?:S[RT]_)?B\d\d?(?:_VCID_\d)?|(?:S[RT]|QA)_(?:QA_)?[A-Z]+(?:_QA|_OPACITY)?)"


def _surface(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    declared = acquisition.declared_scaling(band, image)
    if band.name.startswith("lwir"):
        scale, offset = declared or SURFACE_TEMPERATURE
        return Calibration("temperature", scale, offset)
    scale, offset = (1, 0) if holds_fractions(image) else declared or SURFACE_REFLECTANCE
    return Calibration("reflectance", scale, offset)


def _top_of_atmosphere(
    acquisition: Acquisition, band: ProductBand, image: StoredMosaic
) -> Calibration:
    if holds_fractions(image):
        return Calibration("reflectance")
    is_thermal = band.name.startswith("lwir")
    file = acquisition.side_file(r"_MTL\.(txt|xml|json)$")
    if file is None:
        if is_thermal or not re.search("L[CO]0[89]", acquisition.name):
            return Calibration(None, note="Landsat bands without their MTL file stay uncalibrated.")
        note = "Landsat bands without their MTL file are not corrected for the sun's elevation."
        return Calibration("reflectance", *OLI_REFLECTANCE, note=note)
    kind, number = "RADIANCE" if is_thermal else "REFLECTANCE", band.own_name.removeprefix("B")
    keys = f"{kind}_MULT_BAND_{number}", f"{kind}_ADD_BAND_{number}", "SUN_ELEVATION"
    scale, offset, elevation = (number_after(key, _metadata(acquisition)) for key in keys)
    if scale is None or offset is None or elevation is None:
        raise damaged(file, f"it lacks one of {', '.join(keys)}")
    if is_thermal:
        return Calibration("radiance", scale, offset)
    sun = math.sin(math.radians(elevation)) if elevation > 0 else 1
    return Calibration("reflectance", scale / sun, offset / sun)


@lru_cache(maxsize=64)
def _metadata(acquisition: Acquisition) -> str:
    file = acquisition.side_file(r"_MTL\.(txt|xml|json)$")
    return file.read_bytes().decode(errors="replace") if file else ""


def _landsat(title: str, sensor: str, level: int, *specifications: str) -> Product:
    # Level-2 also comes cut into the tiles of the US Analysis Ready Data.
    kind = "(?:L2S[PR]|CU|AK|HI)" if level == 2 else "L1(?:TP|GT|GS)"
    root = (
        rf"(?P<root>{sensor}_{kind}_(?P<place>\d{{6}})_(?P<date>\d{{8}})_(?P<version>\d{{8}})_02"
        r"(?:_(?:T1|T2|RT))?)"
    )
    return Product(
        f"Landsat {title} Level-{level}",
        (NamePattern(rf"{root}{_LAYER}{EDITED}{IMAGE}"),),
        bands(*specifications, others=_OTHERS),
        _surface if level == 2 else _top_of_atmosphere,
        quality=QA_PIXEL,
        metadata=r"_MTL\.(?:txt|xml|json)",
        main_file=rf"{root}_MTL\.(?:txt|xml|json)$",
        stac=rf"\b{sensor}_{kind}_",
        is_top_of_atmosphere=level == 1,
    )


LANDSAT = (
    _landsat("8-9", "L[COT]0[89]", 2, *_OLI, "B10 lwir11"),
    _landsat("4-7", "L[TE]0[457]", 2, *_TM, "B6 lwir", "B7 swir22"),
    _landsat("8-9", "L[COT]0[89]", 1, *_OLI, "B8 pan", "B9 cirrus", "B10 lwir11", "B11 lwir12"),
    _landsat("7", "LE07", 1, *_TM, "B6_VCID_1 lwir", "B6_VCID_2 lwir_high", "B7 swir22", "B8 pan"),
    _landsat("4-5", "LT0[45]", 1, *_TM, "B6 lwir", "B7 swir22"),
    _landsat("4-5 MSS", "LM0[45]", 1, *_MSS),
)
