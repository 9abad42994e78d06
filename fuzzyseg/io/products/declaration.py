"""What has to be said about a kind of product: its files, bands, scaling, fill and quality rule."""

import datetime
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.quality_rules import QualityRule
from fuzzyseg.mosaic import Quantity, spelling

IMAGE = r"\.(?:tiff?|jp2)$"
"""The end of a band file's name."""
EDITED = r"(?P<edit>[_.-][^/]*)?"
"""What a GIS adds to a file's name, such as `_clip`."""
SYNONYMS = {
    "nir08": ("nir",),
    "nir": ("nir08",),
    "swir16": ("swir1",),
    "swir22": ("swir2",),
    "rededge1": ("rededge",),
    "lwir11": ("lwir", "thermal"),
    "lwir": ("lwir11", "thermal"),
}
"""Other names for a band, which hold in a product that has no band of that name."""


@dataclass(frozen=True)
class ProductBand:
    own_name: str
    name: str
    """The common name, as in STAC's `eo` extension."""
    default: bool = True
    layer: str | None = None
    """The file that holds it, where that is not called by `own_name`."""
    index: int = 0
    """Its place in that file, from 0."""


@dataclass(frozen=True)
class Calibration:
    """How stored numbers become a quantity: `stored × scale + offset`, and then the rest."""

    quantity: Quantity | None
    scale: float = 1.0
    offset: float = 0.0
    gain: Callable[[Box], np.ndarray] | None = None
    """A (y, x) divisor that varies across the image."""
    decibels: int = 0
    """The factor of a logarithm to take last: 10 for power, 20 for amplitude, 0 for none."""
    note: str | None = None


@dataclass(frozen=True)
class LayerFile:
    """One image file of an acquisition, and what a STAC asset says of its bands."""

    file: ProductFile
    scalings: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """Scale and offset, by the band's index."""
    nodata: tuple[float, ...] = ()


@dataclass(frozen=True)
class NamePattern:
    """One way in which a product's files are named.

    The pattern is searched for in a file's whole path, in any case. Its groups are:

    - `root`, which ends the part of the path that all files of one acquisition start with;
    - `stem` and `edit`, which tell apart acquisitions that share a root;
    - `layer`, the band or quality layer that the file holds, and `metres`, its pixel size;
    - `date`, `place` (a tile) and `version` (greater is newer).
    """

    pattern: str
    confirms: Callable[[Mapping[str, LayerFile]], bool] = bool
    """Whether the layers found are this product, for names that do not settle it."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Product:
    title: str
    namings: tuple[NamePattern, ...]
    bands: tuple[ProductBand, ...]
    calibration: Callable[["Acquisition", ProductBand, StoredMosaic], Calibration]
    """Given the band's open file."""
    fill: tuple[float, ...] = (0,)
    """Stored numbers that are not ground, besides the nodata that a file declares."""
    quality: QualityRule | None = None
    cloud_polygons: str = "(?!)"
    """A pattern for the metadata file that outlines the clouds, where there is no quality layer."""
    metadata: str = "(?!)"
    """A pattern for the other files that are read: their paths after the root."""
    main_file: str | None = None
    """A pattern for the metadata file that stands for the whole product. It has a `root` group."""
    stac: str | None = None
    """A pattern for the collection, platform, product type or id of its STAC items."""
    is_radar: bool = False
    is_top_of_atmosphere: bool = False

    @property
    def quality_key(self) -> str:
        """Of its quality layer among an acquisition's `layers`."""
        return layer_key(self.quality.layer) if self.quality else ""

    def band(self, name: str) -> ProductBand | None:
        """The band with a common name or one of the product's own. `b4` finds `B04`."""
        wanted = layer_key(name)
        return next((b for b in self.bands if wanted in map(layer_key, (b.name, b.own_name))), None)


@dataclass(frozen=True, eq=False)
class Acquisition:
    """One product of one day and place, as far as names and metadata tell. No image is opened."""

    name: str
    product: Product
    date: datetime.date | None
    layers: Mapping[str, LayerFile]
    """By the `layer_key` of each layer's name."""
    side_files: tuple[ProductFile, ...] = ()
    """Its metadata."""
    place: str = ""
    version: str = ""
    prefixes: tuple[str, ...] = ()
    """How the paths of all its files start, previews and unused layers included."""

    @property
    def bands(self) -> list[ProductBand]:
        """Those that were downloaded."""
        return [band for band in self.product.bands if self.layer_of(band)]

    @property
    def sources(self) -> tuple[str, ...]:
        """The files, archives or URLs that it consists of."""
        files = (*(layer.file for layer in self.layers.values()), *self.side_files)
        return tuple(dict.fromkeys(file.location for file in files))

    def layer_of(self, band: ProductBand) -> LayerFile | None:
        own = self.layers.get(layer_key(band.layer or band.own_name))
        return own or self.layers.get(layer_key(band.name))

    def side_file(self, pattern: str) -> ProductFile | None:
        return next((f for f in self.side_files if re.search(pattern, f.path, re.I)), None)

    def declared_scaling(self, band: ProductBand, image: StoredMosaic) -> tuple[float, ...]:
        """The scale and offset in the band's STAC asset, or else in its file; or nothing."""
        layer, stored = self.layer_of(band), image.bands[band.index]
        in_file = (stored.scale, stored.offset) if stored.is_scaled else ()
        return layer.scalings.get(band.index, in_file) if layer else in_file


def bands(*specifications: str, others: tuple[str, ...] = ()) -> tuple[ProductBand, ...]:
    """Bands written as `"B04 red"`. `others` are the common names that are left out by default."""
    pairs = (specification.split() for specification in specifications)
    return tuple(ProductBand(own, name, name not in others) for own, name in pairs)


def layer_key(name: str) -> str:
    """One form of `B04`, `b4` and Landsat's `SR_B4`."""
    return spelling(re.sub(r"^s[rt]_(?=b\d)|-", "", name.casefold()))
