"""GDAL's settings, and a bounded pool of its handles, each used by one thread at a time."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from urllib.parse import urlsplit

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from fuzzyseg.io.lease import RELEASERS, Lease
from fuzzyseg.io.locations import is_url, redact
from fuzzyseg.io.remote import local_copy, s3_endpoint

IDLE_HANDLES = 16
# Blocks only pass through GDAL's cache on their way to ours.
BLOCK_CACHE_BYTES = 8 << 20
SETTINGS: dict[str, Any] = {
    # This shortcut serves a truncated picture without a word.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "VRT_SHARED_SOURCE": False,
    "GDAL_MAX_DATASET_POOL_SIZE": max(IDLE_HANDLES, 2 * (os.cpu_count() or 1)),
    "GDAL_HTTP_MAX_RETRY": 4,
    "GDAL_HTTP_RETRY_DELAY": 0.3,
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    # Otherwise a replaced object would be served from GDAL's memory of the old one.
    "CPL_VSIL_CURL_NON_CACHED": "/vsis3/:/vsicurl/",
}

_idle: list[tuple[str, str, DatasetReader]] = []
"""The lease's key, the location and the handle; the most recently used is last."""
_lock = threading.RLock()


def environment(location: str = "") -> rasterio.Env:
    """GDAL finds AWS credentials itself; a boto3 session would cost more than most reads."""
    return rasterio.Env(session=DummySession(), **_settings(location))


@contextmanager
def borrow(location: str, lease: Lease, *, for_pixels: bool = False) -> Iterator[DatasetReader]:
    # A read needs no environment, which costs a sixth as much as decoding a chunk, and no CRS,
    # which is most of the time that opening takes.
    is_bare = for_pixels and not _settings(location)
    with nullcontext() if is_bare else environment(location):
        options = {"GEOREF_SOURCES": "NONE"} if is_bare else {}
        dataset = _take(lease.key, location) or _open(location, lease, options)
        try:
            yield dataset
        except BaseException:
            dataset.close()
            raise
        with _lock:
            _idle.append((lease.key, location, dataset))
            while len(_idle) > IDLE_HANDLES:
                _idle.pop(0)[2].close()


def close_idle(lease_or_location: str) -> None:
    with _lock:
        for entry in [entry for entry in _idle if lease_or_location in entry[:2]]:
            with suppress(ValueError):
                _idle.remove(entry)
                entry[2].close()


def _take(lease: str, location: str) -> DatasetReader | None:
    with _lock:
        for entry in _idle[::-1]:
            if entry[:2] == (lease, location):
                _idle.remove(entry)
                return entry[2]
    return None


def _open(location: str, lease: Lease, options: dict[str, str]) -> DatasetReader:
    # Pictures are welcome. `catch_warnings` would not be safe between threads.
    warnings.filterwarnings("ignore", "Dataset has no geo", NotGeoreferencedWarning)
    if location.startswith("s3://"):
        return rasterio.open(location.replace("s3://", "/vsis3/", 1))
    try:
        return rasterio.open(f"/vsicurl/{location}" if is_url(location) else location, **options)
    except RasterioIOError as error:
        if "Range downloading not supported" not in str(error):
            raise
    return rasterio.open(local_copy(location, lease))


def _settings(location: str) -> dict[str, Any]:
    """Ours, unless the user's environment says otherwise. Each costs time at every read."""
    if location.lower().endswith((".tif", ".tiff")) and not re.match(r"/vsi|\w+://", location):
        return {}
    settings = dict(SETTINGS)
    if "?" in location and is_url(location):
        # A signature is for one object, so its sidecars cannot be asked for.
        settings |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "CPL_VSIL_CURL_USE_HEAD": False}
    if endpoint := s3_endpoint():
        address = urlsplit(endpoint)
        settings |= {
            "AWS_S3_ENDPOINT": address.netloc + address.path.rstrip("/"),
            "AWS_HTTPS": "YES" if address.scheme == "https" else "NO",
            "AWS_VIRTUAL_HOSTING": False,
        }
    return {key: value for key, value in settings.items() if key not in os.environ}


def _hide_credentials(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


RELEASERS.append(close_idle)
for _module in ("_base", "_env", "_err", "_io", "env"):
    logging.getLogger(f"rasterio.{_module}").addFilter(_hide_credentials)
if "GDAL_CACHEMAX" not in os.environ:
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", BLOCK_CACHE_BYTES)
