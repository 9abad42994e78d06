"""GDAL's settings, and a bounded pool of its handles, each used by one thread at a time.

GDAL keeps every block that it decodes in one cache for the whole process, by default 5% of the
machine's memory. Its size is the caller's to choose, so memory is bounded by closing handles,
which frees their blocks.
"""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import rasterio
from rasterio._env import del_gdal_config
from rasterio.env import get_gdal_config, getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from fuzzyseg.io.lease import RELEASERS, Lease
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.quiet import ignoring_warnings
from fuzzyseg.io.remote import is_gzipped, local_copy, s3_endpoint
from fuzzyseg.redaction import redact

IDLE_HANDLES = 16
BLOCK_BYTES = 8 << 20
"""What the idle handles of local TIFFs may keep in GDAL's cache."""
SLOW_TO_OPEN_BLOCK_BYTES = 48 << 20
"""The same for URLs, VRTs and other formats, which take far longer to open again."""
LOGGERS = [
    logging.getLogger(f"rasterio.{name}") for name in ("_base", "_env", "_err", "_io", "env")
]
TIFF_SUFFIXES = (".tif", ".tiff")
ENDPOINT = "AWS_S3_ENDPOINT"
SETTINGS: dict[str, Any] = {
    # This shortcut serves a truncated picture without a word.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    # GDAL would leave a file of its own beside a .tar.gz.
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,
    "VRT_SHARED_SOURCE": False,
    "GDAL_MAX_DATASET_POOL_SIZE": max(IDLE_HANDLES, 2 * (os.cpu_count() or 1)),
    "GDAL_HTTP_MAX_RETRY": 4,
    "GDAL_HTTP_RETRY_DELAY": "0.3",
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    # Otherwise a replaced object would be served from GDAL's memory of the old one.
    "CPL_VSIL_CURL_NON_CACHED": "/vsis3/:/vsicurl/",
}


@dataclass(eq=False)
class _Handle:
    lease: str
    location: str
    dataset: DatasetReader
    cached: float = 0.0
    """The share of the allowed bytes that its blocks take."""

    def close(self) -> None:
        with _redacted_logs():
            self.dataset.close()


_idle: list[_Handle] = []
"""The most recently used is last."""
_lock = threading.RLock()
_cache_lock = threading.RLock()


@contextmanager
def environment(location: str = "", has_sidecars: bool = True) -> Iterator[None]:
    """GDAL finds AWS credentials itself; a boto3 session would cost more than most reads."""
    settings = _settings(location, has_sidecars)
    try:
        with _redacted_logs(), rasterio.Env(session=DummySession(), **settings):
            yield
    finally:
        # The main thread's settings show in all threads. rasterio takes those of a call that is
        # running there for this thread's own, and would keep them here for good.
        if threading.current_thread() is not threading.main_thread():
            for key in settings:
                if get_gdal_config(key) == settings[key]:
                    del_gdal_config(key)


@contextmanager
def borrow(location: str, lease: Lease, *, for_pixels: int = 0) -> Iterator[DatasetReader]:
    """A handle. `for_pixels` says how many pixels the caller reads, if it asks nothing else."""
    # A read needs no environment, which costs a sixth as much as decoding a chunk, and no CRS,
    # which is most of the time that opening takes.
    is_bare = for_pixels > 0 and _is_local_tiff(location)
    with nullcontext() if is_bare else environment(location, lease.has_sidecars):
        options = {"GEOREF_SOURCES": "NONE"} if is_bare else {}
        handle = _take(lease.key, location) or _Handle(
            lease.key, location, _open(location, lease, options)
        )
        allowed = BLOCK_BYTES if is_bare else SLOW_TO_OPEN_BLOCK_BYTES
        share = 0.0
        if for_pixels and get_gdal_config("GDAL_CACHEMAX") > allowed:
            # GDAL decodes all of a pixel's bands together, whichever are asked for.
            share = for_pixels * _pixel_bytes(handle.dataset) / allowed
        try:
            with _small_cache() if share > 2 and not is_bare else nullcontext():
                yield handle.dataset
        except BaseException:
            handle.close()
            raise
        handle.cached += share
        with _lock:
            _idle.append(handle)
            while len(_idle) > IDLE_HANDLES:
                _idle.pop(0).close()
            while share and sum(idle.cached for idle in _idle) > 1:
                _discard(max(_idle, key=lambda idle: idle.cached))


def rule_out_sidecars(location: str, lease: Lease) -> None:
    """Spare a remote GeoTIFF that stands alone the fifty requests for files beside it.

    Those that give a georeferenced file another place, nodata value or mask are still looked for.
    """
    if not (is_url(location) and location.lower().endswith(TIFF_SUFFIXES)) or "?" in location:
        return
    allowed = ",".join((*TIFF_SUFFIXES, ".aux.xml", ".msk"))
    with (
        rasterio.Env(session=DummySession(), CPL_VSIL_CURL_ALLOWED_EXTENSIONS=allowed),
        borrow(location, lease) as dataset,
    ):
        is_placed = bool(dataset.crs) and not dataset.transform.is_identity
        lease.has_sidecars = not is_placed or len(dataset.files) > 1
    if lease.has_sidecars:
        close_idle(location)


def close_idle(lease_or_location: str) -> None:
    with _lock:
        for handle in list(_idle):
            if lease_or_location in (handle.lease, handle.location):
                _discard(handle)


def _discard(handle: _Handle) -> None:
    # The garbage collector can end a lease, and so discard its handles, at any moment.
    with suppress(ValueError):
        _idle.remove(handle)
        handle.close()


def _take(lease: str, location: str) -> _Handle | None:
    with _lock:
        for handle in _idle[::-1]:
            if (handle.lease, handle.location) == (lease, location):
                _idle.remove(handle)
                return handle
    return None


def _pixel_bytes(dataset: DatasetReader) -> int:
    return dataset.count * np.dtype(dataset.dtypes[0].replace("complex_int16", "int32")).itemsize


@contextmanager
def _small_cache() -> Iterator[None]:
    """For a huge PNG or JPEG, which one handle must decode from start to end."""
    with _cache_lock:
        size = get_gdal_config("GDAL_CACHEMAX")
        set_gdal_config("GDAL_CACHEMAX", min(size, SLOW_TO_OPEN_BLOCK_BYTES))
        try:
            yield
        finally:
            set_gdal_config("GDAL_CACHEMAX", size)


@ignoring_warnings(NotGeoreferencedWarning)
def _open(location: str, lease: Lease, options: dict[str, str]) -> DatasetReader:
    if is_gzipped(location):
        return rasterio.open(local_copy(location, lease))
    if location.startswith("s3://"):
        return rasterio.open(location.replace("s3://", "/vsis3/", 1))
    try:
        return rasterio.open(f"/vsicurl/{location}" if is_url(location) else location, **options)
    except RasterioIOError as error:
        if "Range downloading not supported" not in str(error):
            raise
    return rasterio.open(local_copy(location, lease))


def _is_local_tiff(location: str) -> bool:
    return location.lower().endswith(TIFF_SUFFIXES) and not re.match(r"/vsi|\w+://", location)


def _settings(location: str, has_sidecars: bool) -> dict[str, Any]:
    """Ours, unless the user's environment says otherwise. Each costs time at every read."""
    if _is_local_tiff(location):
        return {}
    settings = dict(SETTINGS)
    if "?" in location and (is_url(location) or "/vsicurl/" in location):
        # A signature is for one object, so its sidecars cannot be asked for.
        settings |= {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "CPL_VSIL_CURL_USE_HEAD": False}
    if not has_sidecars:
        settings["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
    if endpoint := s3_endpoint():
        address = urlsplit(endpoint)
        settings |= {
            ENDPOINT: address.netloc + address.path.rstrip("/"),
            "AWS_HTTPS": "YES" if address.scheme == "https" else "NO",
            "AWS_VIRTUAL_HOSTING": False,
        }
    enclosing = getenv() if hasenv() else {}
    # The endpoint came from the environment, perhaps with a scheme, which GDAL 3.10 refuses.
    given = {*enclosing, *(key for key in settings if key in os.environ and key != ENDPOINT)}
    return {key: value for key, value in settings.items() if key not in given}


@contextmanager
def _redacted_logs() -> Iterator[None]:
    """rasterio logs whole URLs. Each call adds the filter again, so that calls can overlap."""
    for logger in LOGGERS:
        logger.filters.append(_hide_credentials)
    try:
        yield
    finally:
        for logger in LOGGERS:
            logger.removeFilter(_hide_credentials)


def _hide_credentials(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


RELEASERS.append(close_idle)
