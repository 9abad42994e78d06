"""STAC documents as acquisitions: items, saved searches, static catalogues and API searches."""

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fuzzyseg.errors import InputError, NoItem
from fuzzyseg.io.listing import is_scene
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.products.declaration import Acquisition
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.stac_items import StacDocument, as_acquisitions
from fuzzyseg.params.input import InputParams

MOST_ITEMS = 5000
MOST_TRIED = 20
"""JSON files in a folder that may turn out not to be STAC before the search for it ends."""


def may_be_a_document(location: str) -> bool:
    """An API's addresses have no suffix."""
    file = ProductFile(location)
    if file.name.lower().endswith((".json", ".geojson")):
        return True
    return location.lower().startswith("http") and not (is_scene(location) or file.is_archive)


def from_documents(
    locations: Sequence[str], params: InputParams, needed: bool
) -> tuple[list[Acquisition], list[str]]:
    """Those that the STAC documents among some locations describe, and notes.

    Unless they are `needed`, local files that are no valid JSON are passed over.
    """
    items: list[tuple[StacDocument, str]] = []
    for location in locations:
        if (document := _load(location, needed)) is not None:
            items += _items(document, location, params)
            _check_count(len(items))
    return as_acquisitions(items, params) if items else ([], [])


def from_pystac(given: Any, params: InputParams) -> tuple[list[Acquisition], list[str]]:
    """Those of a pystac item, catalogue or search, or of a sequence of items; and notes."""
    if hasattr(given, "assets") and not hasattr(given, "get_items"):
        given = [given]
    elif hasattr(given, "get_children"):
        given = given.get_items(recursive=True)
    elif hasattr(given, "pages"):
        given = given.items()
    here = str(Path("item.json").absolute())
    items = [
        (item.to_dict(transform_hrefs=False), item.get_self_href() or here)
        for item in islice(given, MOST_ITEMS + 1)
    ]
    _check_count(len(items))
    if not items:
        raise InputError("The STAC search or collection holds no item.")
    return as_acquisitions(items, params)


def from_items_in_folder(
    files: Sequence[ProductFile], params: InputParams, has_images: bool
) -> list[Acquisition]:
    """The acquisitions of the STAC items in a folder where no product was recognised by name.

    If the folder holds images, an item counts only if it describes those very files, and they are
    a known product or have a quality layer.
    """
    items: list[tuple[StacDocument, str]] = []
    misses = 0
    for file in files:
        if misses < MOST_TRIED and file.name.lower().endswith((".json", ".geojson")):
            document = (
                _load(file.location, needed=False) if _may_be_an_item(file.location) else None
            )
            if document and document.get("type") in ("Feature", "FeatureCollection"):
                items += _items(document, file.location, params)
            misses += document is None
    if not has_images:
        return as_acquisitions(items, params)[0] if items else []
    try:
        found, _ = as_acquisitions(items, params, among={file.path for file in files})
    except InputError:
        return []
    return [each for each in found if each.product.namings or each.product.quality]


def _may_be_an_item(location: str) -> bool:
    """By its start, since a GeoJSON file beside the images may be huge."""
    if is_url(location):
        return True
    with suppress(OSError), Path(location).open("rb") as file:
        return bool(re.search(rb'"(assets|stac_version)"', file.read(1 << 18)))
    return False


def _load(location: str, needed: bool) -> StacDocument | None:
    """None if it is not STAC."""
    is_named_so = ProductFile(location).name.lower().endswith("json")
    if location.lower().startswith("http"):
        from fuzzyseg.io.products.stac_api import fetch

        return _if_stac(fetch(location, is_named_so))
    try:
        return _if_stac(json.loads(ProductFile(location).read_bytes()), may_be_empty=needed)
    except ValueError as error:
        if not (needed or is_url(location)):
            return None
        if isinstance(error, InputError):
            raise
        raise InputError(f"{location} is truncated, or is not JSON ({error}).") from None


def _if_stac(document: Any, may_be_empty: bool = False) -> StacDocument | None:
    if isinstance(document, list):
        document = {"type": "FeatureCollection", "features": document}
    if not isinstance(document, dict):
        return None
    features = document.get("features")
    if isinstance(features, list):
        is_stac = all(isinstance(each, dict) and "assets" in each for each in features)
        return document if is_stac and (features or may_be_empty or "links" in document) else None
    return document if "stac_version" in document or "assets" in document else None


def _items(
    document: StacDocument, location: str, params: InputParams
) -> list[tuple[StacDocument, str]]:
    """Each with the address that its relative links start from."""
    if location.lower().startswith("http"):
        from fuzzyseg.io.products.stac_api import search

        if (found := search(document, location, params, MOST_ITEMS)) is not None:
            return [(item, location) for item in found]
    if "features" in document:
        items = [(item, location) for item in document["features"]]
    elif document.get("type") == "Feature":
        items = [(document, location)]
    else:
        items = list(_catalogued(document, location, params))
    if not items:
        wanted = f" of the collection {params.collection}" if params.collection else ""
        raise NoItem(f"{location} holds no STAC item{wanted}.")
    return items


def _catalogued(
    document: StacDocument, location: str, params: InputParams
) -> Iterator[tuple[StacDocument, str]]:
    """The items of a static catalogue, without the collections that hold none of those wanted."""
    from pystac.utils import make_absolute_href

    waiting, seen, count = [(document, location)], {location}, 0
    while waiting:
        document, location = waiting.pop()
        if document.get("type") == "Feature":
            _check_count(count := count + 1)
            yield document, location
        elif _may_hold_wanted_items(document, params):
            for link in document.get("links", ()):
                if link.get("rel") in ("child", "item"):
                    href = make_absolute_href(link["href"], location)
                    if href not in seen and (below := _load(href, needed=True)):
                        seen.add(href)
                        waiting.append((below, href))


def _may_hold_wanted_items(document: StacDocument, params: InputParams) -> bool:
    if document.get("type") != "Collection":
        return True
    if params.collection and document.get("id") != params.collection:
        return False
    [start, end], *_ = document.get("extent", {}).get("temporal", {}).get("interval") or [[0, 0]]
    first, last = map(datetime.date.isoformat, params.period)
    return (not start or start[:10] <= last) and (not end or end[:10] >= first)


def _check_count(count: int) -> None:
    if count > MOST_ITEMS:
        raise InputError(
            f"The input has more than {MOST_ITEMS:,} STAC items, which is the limit. Give a "
            "smaller part of the catalogue."
        )
