"""Sentinel-2 MSI, at Level-2A (surface reflectance) and Level-1C (top of the atmosphere)."""

import datetime
import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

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
    bands,
)
from fuzzyseg.io.products.images import holds_fractions, open_layer_image, some_values
from fuzzyseg.io.products.metadata import damaged, read_xml
from fuzzyseg.io.quality_rules import MSK_CLASSI, SCL

BANDS = bands(
    *("B01 coastal", "B02 blue", "B03 green", "B04 red", "B05 rededge1", "B06 rededge2"),
    *("B07 rededge3", "B08 nir", "B8A nir08", "B09 nir09", "B10 cirrus", "B11 swir16"),
    "B12 swir22",
    others=("coastal", "nir09", "cirrus"),
)
"""In the order of the metadata's `band_id`."""
QUANTIFICATION = 10_000
OFFSET = -1000
FIRST_BASELINE_WITH_OFFSET = "0400"
FIRST_DAY_WITH_OFFSET = datetime.date(2022, 1, 25)
DARKEST_WITH_OFFSET = 900
"""A reflectance of -0.01, which hardly any pixel falls below."""
BRIGHT = 1600
"""If even the darkest pixels store more, they do not tell whether the offset is there."""

_LAYER = r"(?P<layer>B\d[\dA]?|SCL|TCI|AOT|WVP)"
_ANY_LAYER = rf"{_LAYER[:-1]}|{'|'.join(band.name for band in BANDS)})"
"""STAC clients name the files that they download after the assets."""
_METRES = r"_(?P<metres>\d0)m"
_TILE = r"\d\d?[A-Z]{3}"
_STEM = rf"(?P<stem>[^/]*T(?P<place>{_TILE})_(?P<date>\d{{8}})T\d{{6}})_{_LAYER}"
_SAFE = r"(?:_N(?P<version>\d{4})_[^/]*)?(?P<root>/)GRANULE/[^/]+/"
_BY_SIZE = r"(?:R(?P<metres>\d0)m/)?"
_UNNAMED = (
    r"(?P<root>/)(?:R\d0m/)?(?!MSK_|DETFOO|QUALIT)(?P<stem>[^/]*[_.-])?"
    rf"{_ANY_LAYER}(?:{_METRES})?{IMAGE}"
)
_METADATA = r"MTD_MSIL(?:1C|2A)\.xml|(?:S2[A-D]_[^/]*|item)\.json"
_CLOUD_POLYGONS = r"MSK_CLOUDS_B00\.gml$"
_MAIN_FILE = r"(?P<root>/)(?:MTD_MSIL(?:1C|2A)\.xml|manifest\.safe)$"


def _cloud_folder(level: str) -> NamePattern:
    """As Earth Search names them: `S2B_33TVK_20230701_0_L2A/B04.tif`."""
    return NamePattern(
        rf"/S2[A-D]_T?(?P<place>{_TILE})_(?P<date>\d{{8}})[^/]*_{level}(?P<root>[/_]){_BY_SIZE}"
        rf"{_ANY_LAYER}{IMAGE}"
    )


def _product_folder(level: str) -> NamePattern:
    """Bare bands in a folder that has kept the product's name."""
    name = rf"_MSI{level}_(?P<date>\d{{8}})T[^/]*_T(?P<place>{_TILE})[^/]*"
    return NamePattern(name + _UNNAMED)


def _has_layer_of_its_own(layers: Mapping[str, LayerFile]) -> bool:
    """Other satellites have a B04 too."""
    return len(layers) > 1 and ("scl" in layers or "b8a" in layers)


def _lacks_scl(layers: Mapping[str, LayerFile]) -> bool:
    return "scl" not in layers


def _has_cirrus_band(layers: Mapping[str, LayerFile]) -> bool:
    """Level-2A drops it."""
    return {"b8a", "b10"} <= set(layers) and "scl" not in layers


def _calibration(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    if holds_fractions(image):
        return Calibration("reflectance")
    if declared := acquisition.declared_scaling(band, image):
        scale, offset = declared
        return Calibration("reflectance", scale, offset)
    quantification, offsets, note = _scaling(acquisition)
    offset = offsets[BANDS.index(band)] if offsets else 0
    return Calibration("reflectance", 1 / quantification, offset / quantification, note=note)


@lru_cache(maxsize=64)
def _scaling(acquisition: Acquisition) -> tuple[float, list[float], str | None]:
    """The quantification value, each band's offset if there are any, and a note."""
    if found := _from_metadata(acquisition):
        return *found, None
    offsets: list[float] = [OFFSET] * len(BANDS)
    if (has_offset := _is_said_to_carry_offset(acquisition)) is not None:
        return QUANTIFICATION, offsets * has_offset, None
    has_offset = _pixels_carry_offset(acquisition)
    note = (
        "Some Sentinel-2 bands came without metadata. Their darkest pixels show that they "
        f"{'carry the offset of 1000, which is removed' if has_offset else 'carry no offset'}."
    )
    return QUANTIFICATION, offsets * has_offset, note


def _from_metadata(acquisition: Acquisition) -> tuple[float, list[float]] | None:
    file = acquisition.side_file(r"MTD_MSIL(1C|2A)\.xml$")
    if file is None:
        return None
    root = read_xml(file)
    # In a folder of loose bands, the file may describe another product.
    images = [element.text or "" for element in root.iterfind(".//{*}IMAGE_FILE")]
    day = f"{acquisition.date:%Y%m%d}" if acquisition.date else ""
    if images and not any(f"{acquisition.place}_{day}" in image for image in images):
        return None
    numbers: dict[str, list[float]] = {}
    for element in root.iter():
        if key := re.search(r"(?:BOA_|RADIO_|^)(QUANTIFICATION_VALUE|ADD_OFFSET)$", element.tag):
            numbers.setdefault(key[1], []).append(float(element.text or 0))
    offsets = numbers.get("ADD_OFFSET", [])
    if 0 < len(offsets) < len(BANDS):
        raise damaged(file, f"it has offsets for {len(offsets)} of {len(BANDS)} bands")
    return numbers.get("QUANTIFICATION_VALUE", [QUANTIFICATION])[0], offsets


def _is_said_to_carry_offset(acquisition: Acquisition) -> bool | None:
    """By a STAC item that was downloaded with the bands, or by the baseline in a name."""
    baselines = [acquisition.version]
    for file in acquisition.side_files:
        if not file.name.endswith(".json") or not acquisition.date:
            continue
        item = file.read_bytes().decode(errors="replace")
        if acquisition.date.isoformat() in item and acquisition.place in item:
            if re.search(r'boa_offset_applied":\s*true', item):
                return False
            if re.search(r'offset":\s*-0\.1\b', item):
                return True
            baselines += re.findall(r'processing_baseline":\s*"([\d.]+)', item)
    for layer in acquisition.layers.values():
        baselines += re.findall(r"MSIL(?:1C|2A)_\w{15}_N(\d{4})_", layer.file.path)
    known = [text.replace(".", "") for text in baselines if re.fullmatch(r"0\d\.?\d\d", text)]
    return known[0] >= FIRST_BASELINE_WITH_OFFSET if known else None


def _pixels_carry_offset(acquisition: Acquisition) -> bool:
    darkest = np.inf
    dark_bands = sorted(acquisition.bands, key=lambda b: b.name not in ("blue", "red", "swir22"))
    for layer in filter(None, map(acquisition.layer_of, dark_bands[:3])):
        if (values := some_values(open_layer_image(layer.file))).size:
            darkest = min(darkest, np.percentile(values, 2))
        if darkest <= DARKEST_WITH_OFFSET:
            break
    return carries_offset(darkest, acquisition.date)


def carries_offset(darkest: float, date: datetime.date | None) -> bool:
    """Pixels decide before the date: old scenes were reprocessed with the offset, and some
    providers remove it from new ones."""
    if darkest < BRIGHT:
        return bool(darkest > DARKEST_WITH_OFFSET)
    return date is None or date >= FIRST_DAY_WITH_OFFSET


SENTINEL2_L2A = Product(
    "Sentinel-2 L2A",
    (
        NamePattern(rf"{_SAFE}IMG_DATA/(?:R\d0m/)?{_STEM.replace('P<stem>', ':')}{_METRES}{IMAGE}"),
        NamePattern(rf"(?P<root>/)(?:R\d0m/)?{_STEM}{_METRES}{EDITED}{IMAGE}"),
        _cloud_folder("L2A"),
        _product_folder("L2A"),
        NamePattern(_UNNAMED, _has_layer_of_its_own),
    ),
    BANDS,
    _calibration,
    fill=(0, 65535),
    quality=SCL,
    metadata=_METADATA,
    main_file=_MAIN_FILE,
    stac=r"sentinel-?2|\bS2[A-D]_",
)
SENTINEL2_L1C = Product(
    "Sentinel-2 L1C",
    (
        NamePattern(rf"{_SAFE}IMG_DATA/{_STEM.replace('P<stem>', ':')}{IMAGE}"),
        NamePattern(rf"{_SAFE}QI_DATA/(?P<layer>MSK_CLASSI)_B00{IMAGE}"),
        NamePattern(rf"(?P<root>/){_STEM}(?!_\d0m){EDITED}{IMAGE}", _lacks_scl),
        _cloud_folder("L1C"),
        _product_folder("L1C"),
        NamePattern(_UNNAMED, _has_cirrus_band),
    ),
    BANDS,
    _calibration,
    fill=(0, 65535),
    quality=MSK_CLASSI,
    cloud_polygons=_CLOUD_POLYGONS,
    metadata=rf"{_METADATA}|GRANULE/[^/]+/QI_DATA/{_CLOUD_POLYGONS}",
    main_file=_MAIN_FILE,
    stac=r"(?=.*(sentinel-?2|\bS2[A-D]_)).*(L|MSI)1C",
    is_top_of_atmosphere=True,
)
