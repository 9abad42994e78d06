"""Sentinel-1 backscatter, as detected (GRD) and corrected for terrain (RTC), in decibels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fuzzyseg.geometry.box import Box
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
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.images import open_layer_image, some_values
from fuzzyseg.io.products.metadata import damaged, read_xml
from fuzzyseg.io.quality_rules import bits_rule, classes_rule
from fuzzyseg.preprocess.pixelwise import in_decibels

BANDS = bands("HH hh", "HV hv", "VV vv", "VH vh")
RTC_FILL = 0, -9999, -32768
_LAYER = r"(?P<layer>[HV]{2})"


@dataclass(frozen=True, eq=False)
class SigmaNought:
    """The table whose values divide a GRD's amplitudes, interpolated between its nodes."""

    lines: np.ndarray
    pixels: np.ndarray
    values: np.ndarray

    @classmethod
    def read(cls, file: ProductFile) -> "SigmaNought":
        vectors = read_xml(file).findall(".//{*}calibrationVector")
        lines, pixels, values = (
            [np.array(vector.findtext(f"{{*}}{tag}", "").split(), float) for vector in vectors]
            for tag in ("line", "pixel", "sigmaNought")
        )
        if not vectors or any(len(p) != len(v) or not len(v) for p, v in zip(pixels, values)):  # noqa: B905
            raise damaged(file, "it has no whole table of sigmaNought")
        rows = [np.interp(pixels[0], at, row) for at, row in zip(pixels, values, strict=True)]
        return cls(np.concatenate(lines), pixels[0], np.array(rows))

    def __call__(self, box: Box) -> np.ndarray:
        rows, columns = np.arange(box.y.start, box.y.stop), np.arange(box.x.start, box.x.stop)
        across = np.array([np.interp(columns, self.pixels, row) for row in self.values], "float32")
        place = np.interp(rows, self.lines, np.arange(len(self.lines)))
        above, below = np.floor(place).astype(int), np.ceil(place).astype(int)
        share = (place - above).astype(np.float32)[:, np.newaxis]
        return across[above] + share * (across[below] - across[above])


def _detected(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    file = acquisition.side_file(rf"/calibration-[^/]*\b{band.name}\b[^/]*\.xml$")
    if file is None:
        note = "A Sentinel-1 GRD without its calibration files gives uncalibrated decibels."
        return Calibration(None, decibels=20, note=note)
    note = (
        "The GRD's values are sigma nought. It is not corrected for terrain, as RTC products are."
    )
    return Calibration("decibels", gain=SigmaNought.read(file), decibels=20, note=note)


def _corrected(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    scale, offset = acquisition.declared_scaling(band, image) or (1, 0)
    values = some_values(image, band.index) * scale + offset
    if values.size and in_decibels(values):
        return Calibration("decibels", scale, offset)
    if image.stored_dtype.kind in "iu" and scale == 1:
        # Eight bits hold a picture that has been stretched already, and more hold amplitudes.
        return Calibration(None, decibels=20 * (image.stored_dtype.itemsize > 1))
    # ASF's names have a letter for the scale: power, amplitude or decibels.
    is_amplitude = re.search(r"_RTC\d\d_\w_[gs]a", acquisition.name)
    return Calibration("decibels", scale, offset, decibels=20 if is_amplitude else 10)


def _is_pair_of_powers(layers: Mapping[str, LayerFile]) -> bool:
    """Two letters alone could also number a tile."""
    is_pair = {"vv", "vh"} <= set(layers) or {"hh", "hv"} <= set(layers)
    return is_pair and _has_one_band(layers)


def _has_one_band(layers: Mapping[str, LayerFile]) -> bool:
    """`S1A_VV_VH.tif` holds both."""
    image = open_layer_image(next(iter(layers.values())).file)
    return len(image.bands) == 1 and image.stored_dtype.kind != "c"


SENTINEL1_GRD = Product(
    "Sentinel-1 GRD",
    (
        NamePattern(
            rf"(?P<root>/)measurement/s1[a-d]-\w\w-grd-{_LAYER}-(?P<date>\d{{8}})t[^/]*{IMAGE}"
        ),
        NamePattern(
            rf"_GRD\w_\w{{4}}_(?P<date>\d{{8}})T[^/]*(?P<root>/)measurement/\w\w-{_LAYER}{IMAGE}"
        ),
    ),
    BANDS,
    _detected,
    metadata=r"annotation/calibration/calibration-[^/]*\.xml",
    main_file=r"(?P<root>/)manifest\.safe$",
    stac=r"sentinel-?1-grd",
    is_radar=True,
)
OPERA_RTC = Product(
    "Sentinel-1 RTC (OPERA)",
    (
        NamePattern(
            r"(?P<root>OPERA_L2_RTC-S1_(?P<place>T[\w-]{14})_(?P<date>\d{8})T\d{6}Z_"
            rf"(?P<version>\w{{16}})_S1[A-D]_\d+_v[\d.]+)_(?P<layer>[HV]{{2}}|mask){EDITED}{IMAGE}"
        ),
    ),
    BANDS,
    _corrected,
    fill=RTC_FILL,
    quality=classes_rule("mask", (1, 2, 3, 255), hides="layover and radar shadow"),
    stac=r"OPERA_L2_RTC",
    is_radar=True,
)
SENTINEL1_RTC = Product(
    "Sentinel-1 RTC",
    (
        NamePattern(rf"_(?P<date>\d{{8}})T[^/]*(?P<root>/)measurement/\w\w-{_LAYER}\.rtc{IMAGE}"),
        NamePattern(
            rf"/(?P<root>S1[A-D]?[_-][^/]*?)[_.-](?P<layer>[HV]{{2}}|ls_map){EDITED}{IMAGE}",
            _has_one_band,
        ),
        NamePattern(
            rf"/S1[A-D]_[^/]*(?P<root>/)(?P<stem>[^/]*[_.-])?{_LAYER}(?:\.rtc)?{IMAGE}",
            _has_one_band,
        ),
    ),
    BANDS,
    _corrected,
    fill=RTC_FILL,
    # ASF's layer, whose bit 0 only says that the pixel was tested.
    quality=bits_rule("ls_map", (1, 2, 3, 4), hides="layover and radar shadow"),
    stac=r"sentinel-?1|\bS1[A-D]_",
    is_radar=True,
)
OTHER_RADAR = Product(
    "radar backscatter",
    (NamePattern(rf"(?P<root>/)(?P<stem>[^/]*[_.-])?{_LAYER}{EDITED}{IMAGE}", _is_pair_of_powers),),
    BANDS,
    _corrected,
    fill=RTC_FILL,
    is_radar=True,
)
