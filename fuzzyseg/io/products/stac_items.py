"""STAC items as acquisitions: which product each is, and which asset holds which band."""

import datetime
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fuzzyseg.errors import InputError, NoItem
from fuzzyseg.io.bands import SPECTRUM
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.listing import is_scene
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.products.area import boxes_meet
from fuzzyseg.io.products.declaration import (
    Acquisition,
    Calibration,
    LayerFile,
    Product,
    ProductBand,
    layer_key,
)
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.images import open_layer_image
from fuzzyseg.io.products.known import PRODUCTS
from fuzzyseg.io.products.recognise import match, recognise
from fuzzyseg.io.products.sentinel1 import OTHER_RADAR
from fuzzyseg.io.quality_rules import CLOUD_RULES, QualityRule
from fuzzyseg.params.input import InputParams

StacDocument = dict[str, Any]

NOT_DATA = {"thumbnail", "overview", "metadata", "cloud", "cloud-shadow", "snow-ice", "data-mask"}
NOT_LAND = {"coastal", "pan", "nir09", "cirrus", "lwir", "lwir11", "lwir12"}
_NAMING_PROPERTIES = "constellation", "platform", "s2:product_type", "product:type"


class Asset(NamedTuple):
    key: str
    file: ProductFile
    bands: list[dict[str, Any]]
    """What is said of each band, without the extensions' prefixes."""
    roles: frozenset[str]
    is_image: bool
    pixel_size: float

    @property
    def layer(self) -> LayerFile:
        scalings = {
            at: (float(band.get("scale", 1)), float(band.get("offset", 0)))
            for at, band in enumerate(self.bands)
            if (band.get("scale", 1), band.get("offset", 0)) != (1, 0)
        }
        nodata = {float(band["nodata"]) for band in self.bands if band.get("nodata") is not None}
        return LayerFile(self.file, scalings, tuple(nodata))


def as_acquisitions(
    items: Sequence[tuple[Mapping[str, Any], str]],
    params: InputParams,
    among: Container[str] | None = None,
) -> tuple[list[Acquisition], list[str]]:
    """From items and their addresses: those in `input.bbox` and `input.collection`, and notes.

    With `among`, only the assets at those paths count.
    """
    acquisitions, imageless = [], []
    for item, location in items:
        name = str(item.get("id") or ProductFile(location).name)
        try:
            if not _is_wanted(item, params):
                continue
            assets = [a for a in _assets(item, location) if among is None or a.file.path in among]
            acquisition = _acquisition(name, item, assets)
        except InputError:
            raise
        except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"The STAC item {name} in {location} is malformed: {error!r}."
            ) from None
        if acquisition.bands:
            acquisitions.append(acquisition)
        else:
            imageless.append(name)
    if imageless and not acquisitions:
        raise InputError(f"The STAC item {imageless[0]} has no asset that is a band or an image.")
    if not acquisitions:
        raise NoItem(
            f"None of the {len(items)} STAC items meets input.bbox, input.collection and "
            "input.cloud_cover. input.bbox is west, south, east, north, in degrees."
        )
    note = "Left out {} STAC item(s) without an image, such as {}."
    return _joined(acquisitions), [note.format(len(imageless), imageless[0])] if imageless else []


def _joined(acquisitions: Sequence[Acquisition]) -> list[Acquisition]:
    """The USGS lists a scene's reflectances and its temperatures as two items."""
    joined: dict[object, Acquisition] = {}
    for at, each in enumerate(acquisitions):
        key: object = re.sub(r"_S[RT]$", "", each.name), each.product, each.date
        if (other := joined.get(key)) and set(other.bands).isdisjoint(each.bands):
            each = replace(other, layers={**each.layers, **other.layers})
        elif other:
            key = at
        joined[key] = each
    return list(joined.values())


def _is_wanted(item: Mapping[str, Any], params: InputParams) -> bool:
    cover = item.get("properties", {}).get("eo:cloud_cover") or 0
    return (
        params.collection in (None, item.get("collection", params.collection))
        and (params.cloud_cover is None or cover <= params.cloud_cover)
        and not (params.bbox and item.get("bbox") and not boxes_meet(params.bbox, item["bbox"]))
    )


def _assets(item: Mapping[str, Any], location: str) -> Iterator[Asset]:
    from urllib.request import url2pathname

    from pystac.utils import make_absolute_href

    # The items of a saved search have relative links only towards their own address.
    own = next((x["href"] for x in item.get("links", ()) if x.get("rel") == "self"), "")
    shared = item.get("properties", {}).get("eo:bands", ())
    for key, asset in item["assets"].items():
        href = asset["href"]
        href = url2pathname(urlsplit(href).path) if href.startswith("file:") else href
        if not is_url(href):
            nearby = make_absolute_href(href, location)
            is_elsewhere = is_url(own) and not is_url(location) and not Path(nearby).exists()
            href = make_absolute_href(href, own) if is_elsewhere else nearby
        # Before STAC 1.0, an asset's bands were numbers into the item's list.
        spectral = [shared[x] if isinstance(x, int) else x for x in asset.get("eo:bands", ())]
        lists = [x for x in (spectral, asset.get("raster:bands"), asset.get("bands")) if x]
        common = {
            k: v for k, v in asset.items() if k in ("nodata", "raster:scale", "raster:offset")
        }
        bands = []
        for at in range(max(map(len, lists), default=bool(common))):
            facts = [common, *(each[at] for each in lists if at < len(each))]
            bands.append({k.rpartition(":")[2]: v for each in facts for k, v in each.items()})
        sizes = asset.get("proj:transform") or [asset.get("gsd")]
        in_name = re.search(r"[_R](\d0)m\b", f"{key} {href}")
        yield Asset(
            key,
            ProductFile(href),
            bands,
            frozenset(asset.get("roles") or ()),
            is_scene(href) or bool(re.search("tiff|jp2", asset.get("type") or "")),
            abs(sizes[0] or (int(in_name[1]) if in_name else 0)),
        )


def _acquisition(name: str, item: Mapping[str, Any], assets: Sequence[Asset]) -> Acquisition:
    properties = item.get("properties", {})
    # A band's last copy replaces the others: the finest, and a COG rather than a JPEG 2000.
    images = [asset for asset in assets if asset.is_image]
    images.sort(key=lambda asset: (not asset.file.name.endswith(".jp2"), -asset.pixel_size))
    words = [item.get("collection"), name, *map(properties.get, _NAMING_PROPERTIES)]
    text = " ".join(map(str, words))
    product = next((p for p in PRODUCTS if p.stac and re.search(p.stac, text, re.I)), None)
    place = str(properties.get("grid:code", "")).removeprefix("MGRS-")
    layers = {key: a.layer for a in images if product and (key := _layer_key(a, product))}
    if product and any(map(product.band, layers)):
        found = next(filter(None, (match(asset.file, product) for asset in images)), None)
        place = (found and found["place"].upper()) or place
    elif by_name := recognise(files := [asset.file for asset in images], files):
        product, place = by_name[0].product, by_name[0].place
        by_file = {asset.file: asset.layer for asset in images}
        layers = {key: by_file[layer.file] for key, layer in by_name[0].layers.items()}
    else:
        product, layers = _described(images)
    version = str(properties.get("s2:processing_baseline", "")).replace(".", "")
    if properties.get("earthsearch:boa_offset_applied"):
        # This collection declares the offset although its pixels no longer carry it.
        layers = {key: replace(layer, scalings={0: (1e-4, 0)}) for key, layer in layers.items()}
    is_metadata = re.compile(f"(?:{product.metadata})$", re.IGNORECASE).search
    # Declared scales make a request for each item's metadata needless.
    is_scaled = any(layer.scalings for layer in layers.values())
    needs_metadata = not is_scaled or product.title.endswith("Level-1")
    metadata = tuple(a.file for a in assets if needs_metadata and is_metadata(a.file.path))
    return Acquisition(name, product, _date(properties), layers, metadata, place, version)


def _layer_key(asset: Asset, product: Product) -> str | None:
    """By the file's name, else by what the item calls the asset or its band."""
    if found := match(asset.file, product):
        names = [found["layer"]]
    elif len(asset.bands) > 1 or asset.roles & {"thumbnail", "overview", "visual"}:
        return None
    else:
        said = asset.bands[0] if asset.bands else {}
        key = re.sub(r"[_-]\d0m$|\.tiff?$", "", asset.key, flags=re.IGNORECASE)
        names = [key, said.get("name", ""), said.get("common_name", "")]
    for name in filter(None, names):
        if product.quality and layer_key(name) == layer_key(product.quality.layer):
            return layer_key(name)
        if band := product.band(name):
            return layer_key(band.own_name)
    return None


def _date(properties: Mapping[str, Any]) -> datetime.date | None:
    if not (text := properties.get("datetime") or properties.get("start_datetime")):
        return None
    moment = datetime.datetime.fromisoformat(text.upper())
    return (moment.astimezone(datetime.UTC) if moment.tzinfo else moment).date()


def _described(images: Sequence[Asset]) -> tuple[Product, dict[str, LayerFile]]:
    """An item of no known product: the bands that it names, or else all of its data."""
    images = [a for a in images if not a.roles & NOT_DATA or a.key.lower() in CLOUD_RULES]
    images = [a for a in images if a.key not in NOT_DATA]
    images = [a for a in images if "visual" not in {*a.roles, a.key}] or images
    if images and all(OTHER_RADAR.band(asset.key) for asset in images):
        return OTHER_RADAR, {layer_key(asset.key): asset.layer for asset in images}
    bands: dict[str, ProductBand] = {}
    for asset in (asset for asset in images if asset.key.lower() not in CLOUD_RULES):
        said = asset.bands or [{} for _ in open_layer_image(asset.file).bands]
        for at, band in enumerate(said):
            own = band.get("name") or (asset.key if len(said) == 1 else f"{asset.key}{at + 1}")
            name = band.get("common_name") or own
            bands[name] = ProductBand(own, name, name not in NOT_LAND, asset.key, at)
    if named := [band for band in bands.values() if band.name in SPECTRUM]:
        # Quality layers and angles come as data too, but have no common name.
        others = [replace(band, default=False) for band in bands.values() if band not in named]
        bands = {b.name: b for b in (*sorted(named, key=lambda b: SPECTRUM.index(b.name)), *others)}
    layers = {layer_key(asset.key): asset.layer for asset in images}
    rule = next((rule for name, rule in CLOUD_RULES.items() if layer_key(name) in layers), None)
    return _product_with(tuple(bands.values()), rule), layers


@cache
def _product_with(bands: tuple[ProductBand, ...], quality: QualityRule | None) -> Product:
    return Product("STAC", (), bands, _as_declared, fill=(), quality=quality)


def _as_declared(acquisition: Acquisition, band: ProductBand, image: StoredMosaic) -> Calibration:
    scale, offset = acquisition.declared_scaling(band, image) or (1, 0)
    is_reflectance = band.name in SPECTRUM and scale < 1e-3
    return Calibration("reflectance" if is_reflectance else None, scale, offset)
