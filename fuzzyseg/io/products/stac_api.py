"""STAC over HTTP: fetching documents, and searching an API page by page."""

import datetime
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from requests import RequestException
from urllib3 import Retry

from fuzzyseg.errors import InputError, NoItem
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.io.products.area import is_search, search_area
from fuzzyseg.io.products.stac_items import StacDocument
from fuzzyseg.params.input import InputParams

PAGE_SIZE = 100
TIMEOUT = 20, 120
"""Seconds to connect, and to wait for an answer."""
BUSY = 429, 500, 502, 503, 504
NO_SUCH_METHOD = 404, 405, 501
RETRIES = Retry(
    3, backoff_factor=0.2, status_forcelist=BUSY, allowed_methods=None, raise_on_status=False
)


def fetch(url: str, must_be_json: bool) -> Any:
    """The JSON at an address. Unless it must be that, None where it is something else."""
    if is_search(url):
        # Its first page is asked for once, with the parameters.
        return {"type": "FeatureCollection", "features": [], "links": []}
    with _answering(url), _client().session.get(url, timeout=TIMEOUT, stream=True) as response:
        if not response.ok:
            raise APIError.from_response(response)
        pieces = response.iter_content(1 << 16)
        start = next(pieces, b"")
        if must_be_json or start.lstrip().startswith(b"{"):
            return json.loads(start + b"".join(pieces))
        return None


def search(
    document: StacDocument, url: str, params: InputParams, limit: int
) -> list[StacDocument] | None:
    """All the items that an API has for the parameters. None if the document is not an API's."""
    with _answering(url):
        if (pages := _pages(document, url, params)) is None:
            return None
        items: dict[tuple[str, str], StacDocument] = {}
        for page in pages:
            count = len(items)
            items |= {(item.get("collection"), item["id"]): item for item in page["features"]}
            matched = page.get("numberMatched") or page.get("context", {}).get("matched") or 0
            if max(matched, len(items)) > limit:
                raise InputError(
                    f"The search at {url} finds more than {limit:,} items, which is the limit. "
                    "Narrow it with input.bbox and input.dates."
                )
            if len(items) == count:
                raise InputError(f"The STAC API at {url} sends the same page again and again.")
    if not items:
        raise NoItem(
            f"The search at {url} finds no item. Check the collection, the dates, and that the "
            "area is west, south, east, north, in degrees."
        )
    return list(items.values())


def _pages(document: StacDocument, url: str, params: InputParams) -> Iterator[StacDocument] | None:
    if is_search(url):
        # What the address's own query says stands, and the parameters add the rest.
        given = parse_qs(urlsplit(url).query)
        ours = _search(url, "GET", params, params.collection)
        query = parse_qs(urlsplit(ours.url_with_parameters()).query)
        given |= {"bbox": []} if "intersects" in given else {}
        added = {key: values for key, values in query.items() if key not in given}
        return _client().get_pages(url, "GET", added)
    collection, root = params.collection, document
    if document.get("type") == "Collection":
        if not (items := _link(document, url, "items")):
            return None
        collection, above = document["id"], _link(document, url, "root")
        root = (above and fetch(above, must_be_json=True)) or {}
        if not _link(root, url, "search"):
            return _search(items, "GET", params, None).pages_as_dicts()
    if not (endpoint := _link(root, url, "search")):
        return None
    if not collection:
        raise InputError(
            f"{url} is a STAC API. Say what to search for with input.collection, such as "
            "sentinel-2-l2a, and with input.bbox and input.dates."
        )
    return _posted_or_got(endpoint, params, collection)


def _posted_or_got(url: str, params: InputParams, collection: str) -> Iterator[StacDocument]:
    """An API need offer only one of the two."""
    pages = _search(url, "POST", params, collection).pages_as_dicts()
    try:
        first = next(pages, None)
    except APIError as error:
        if getattr(error, "status_code", None) not in NO_SUCH_METHOD:
            raise
        yield from _search(url, "GET", params, collection).pages_as_dicts()
    else:
        yield from [first] if first else []
        yield from pages


def _search(url: str, method: str, params: InputParams, collection: str | None) -> ItemSearch:
    limits = datetime.date.min, datetime.date.max
    period = [None if day in limits else day.isoformat() for day in params.period]
    return ItemSearch(
        url.partition("?")[0] if is_search(url) and method == "GET" else url,
        method=method,
        stac_io=_client(),
        limit=PAGE_SIZE,
        collections=[collection] if collection else None,
        bbox=search_area(params),
        datetime=(period[0], period[1]) if any(period) else None,
    )


def _link(document: StacDocument, url: str, relation: str) -> str | None:
    links = (link for link in document.get("links", ()) if link.get("rel") == relation)
    hrefs = (link["href"] for link in links if "html" not in link.get("type", ""))
    return next((urljoin(url, href) for href in hrefs), None)


@cache
def _client() -> StacApiIO:
    return StacApiIO(timeout=TIMEOUT, max_retries=RETRIES)


@contextmanager
def _answering(url: str) -> Iterator[None]:
    """A search that fails half way must not pass for a shorter one."""
    try:
        yield
    except InputError:
        raise
    except (APIError, RequestException) as error:
        status = getattr(error, "status_code", None)
        said = " ".join(str(error).split())[:300]
        if status is None or status in BUSY:
            cause = f"the server answers {status}" if status else said
            raise Unreachable(f"Cannot read {url}: {cause}. Try again later.") from None
        raise InputError(
            f"Cannot read {url}: the server answers {status} ({said}). Check the address and "
            "your credentials."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The answer of {url} is truncated, or is not STAC ({error}).") from None
