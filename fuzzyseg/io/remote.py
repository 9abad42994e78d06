"""Buckets and web servers, for whatever GDAL does not fetch itself."""

import configparser
import gzip
import json
import logging
import os
import re
import shutil
import time
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from fuzzyseg.errors import import_extra
from fuzzyseg.io.diagnosis import GZIPPED_SUFFIXES
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import LostConnection, file_name, is_passing, is_url
from fuzzyseg.redaction import redact, redact_record
from fuzzyseg.temporary import temporary_folder

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

PARALLEL_REQUESTS = 16
TIMEOUT = 20, 60
"""Seconds to connect, and to wait for more of an answer."""
PAUSES = (0.2, 0.6, 1.8)
"""Seconds before each further attempt."""
PATIENCE = 60
"""Seconds for which a lost server is then asked again."""

_answering: set[str] = set()


def storage_options(url: str) -> dict[str, Any]:
    """What fsspec needs for a URL. It finds credentials by itself."""
    if not url.startswith("s3://"):
        # Quoting a signed URL anew would break its signature.
        return {"encoded": "?" in url} if is_url(url) else {}
    import_extra("s3fs", "s3", "Using a bucket")
    unsigned = os.environ.get("AWS_NO_SIGN_REQUEST", "").upper() in ("YES", "TRUE", "ON", "1")
    return {
        "anon": unsigned,
        "endpoint_url": s3_endpoint(),
        "requester_pays": os.environ.get("AWS_REQUEST_PAYER", "").lower() == "requester",
        # Other processes write there too.
        "use_listings_cache": False,
        # `retried` repeats a whole call, and this spares it one failed request in a thousand.
        "config_kwargs": {"retries": {"total_max_attempts": 2, "mode": "standard"}},
    }


def s3_endpoint() -> str | None:
    """GDAL and s3fs each know only some of the ways to name a server, so both are told this."""
    if host := os.environ.get("AWS_S3_ENDPOINT"):
        is_plain = os.environ.get("AWS_HTTPS", "").upper() in ("NO", "FALSE", "OFF", "0")
        return host if "://" in host else f"{'http' if is_plain else 'https'}://{host}"
    if url := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        return url
    profile = os.environ.get("AWS_PROFILE") or os.environ.get("AWS_DEFAULT_PROFILE") or "default"
    file = Path(os.path.expanduser(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config"))  # noqa: PTH111
    with suppress(OSError, UnicodeError, configparser.Error):
        return _endpoint_in_profile(file.read_text(encoding="utf-8"), profile)
    return None


@lru_cache(maxsize=4)
def _endpoint_in_profile(text: str, profile: str) -> str | None:
    config = configparser.RawConfigParser(strict=False)
    config.read_string(text)
    section = f"profile {profile}" if config.has_section(f"profile {profile}") else profile
    services = config.get(section, "services", fallback="")
    nested = config.get(f"services {services}", "s3", fallback="")
    found = re.search(r"endpoint_url\s*=\s*(\S+)", nested)
    return found[1] if found else config.get(section, "endpoint_url", fallback=None)


def filesystem(url: str, **options: object) -> Any:
    given = json.dumps(storage_options(url) | options)
    settings = [setting for setting in os.environ.items() if setting[0].startswith("AWS_")]
    return _filesystem(url.partition("://")[0].lower(), given, os.getpid(), *settings)


@lru_cache(maxsize=8)
def _filesystem(protocol: str, options: str, *_stale_if_changed: object) -> Any:
    """One for all threads. fsspec would make one for each, with its own connections."""
    import fsspec

    return fsspec.filesystem(protocol, skip_instance_cache=True, **json.loads(options))


def retried(location: str, action: Callable[[], Outcome], only_passing: bool = False) -> Outcome:
    """Networks fail now and then; a local file that fails will fail again.

    A server that has answered before is waited for. One that never has is probably a mistake.
    With `only_passing`, the action's errors are known to say whether the network is to blame.
    """
    if not is_url(location):
        return action()
    server, pauses, failed = "/".join(location.split("/")[:3]), iter(PAUSES), None
    while True:
        try:
            outcome = action()
        except LostConnection:
            raise
        except Exception as error:
            failed, is_lost = failed or time.monotonic(), is_passing(error)
            is_final = only_passing or isinstance(error, FileNotFoundError | PermissionError)
            if is_final and not is_lost:
                raise
            if (pause := next(pauses, None)) is None:
                # GDAL reports a lost connection as it reports a truncated file.
                if not (is_lost or _is_down(location)):
                    raise
                if server not in _answering or time.monotonic() > failed + PATIENCE:
                    # What is left of the run, such as clearing up, must not wait as long again.
                    _answering.discard(server)
                    raise LostConnection(f"{redact(server)} does not answer") from None
            time.sleep(PAUSES[-1] if pause is None else pause)
        else:
            _answering.add(server)
            return outcome


def _is_down(url: str) -> bool:
    try:
        entity_tags(url)
    except Exception as error:
        return is_passing(error)
    return False


def side_by_side(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`function` of each item, for calls that mostly wait for a server or a decoder."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(function, items))


def map_for(sources: Iterable[str]) -> Callable[..., Iterable[Any]]:
    """`map`, or `side_by_side` if any of the files that the calls read is on a server."""
    return side_by_side if any(map(is_url, sources)) else map


def read_range(url: str, start: int, stop: int) -> tuple[bytes, str | None]:
    """The bytes, which are fewer only where the file ends, and a web server's ETag of the file."""

    def ask() -> tuple[bytes, str | None]:
        if url.startswith("s3://"):
            return filesystem(url).cat_file(url, start=start, end=stop), None
        with _ask_web(url, start, stop) as answer:
            if not answer.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                raise OSError("the server does not send parts of files")
            return answer.raw.read(), answer.headers.get("ETag")

    return retried(url, ask, only_passing=True)


def entity_tags(url: str) -> list[str | None]:
    """The ETag of a file, or those of all the objects under a bucket's prefix."""
    if not url.startswith("s3://"):
        # An address that is signed for GET refuses HEAD.
        with _ask_web(url, 0, 1) as answer:
            answer.raw.read(1)
            return [answer.headers.get("ETag")]
    bucket = filesystem(url)
    info = bucket.info(url)
    entries = bucket.find(url, detail=True).values() if info["type"] == "directory" else [info]
    return [entry.get("ETag") for entry in entries]


def _ask_web(url: str, start: int, stop: int) -> Any:
    """Read the answer to its end, or its connection is not used again."""
    wanted = {"Range": f"bytes={start}-{stop - 1}"}
    answer = _session(os.getpid()).get(url, headers=wanted, timeout=TIMEOUT, stream=True)
    if not answer.ok:
        answer.close()
        kind = FileNotFoundError if answer.status_code == 404 else OSError
        raise kind(f"the server answers {answer.status_code}")
    return answer


@cache
def _session(process: int) -> Any:
    """It follows proxy variables and `.netrc`, and imports in a third of fsspec's time."""
    import requests

    # urllib3 logs whole addresses.
    for name in ("connectionpool", "connection", "response"):
        logging.getLogger(f"urllib3.{name}").addFilter(redact_record)
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=8 * PARALLEL_REQUESTS))
    return session


def is_gzipped(location: str) -> bool:
    is_named = file_name(location).name.lower().endswith(GZIPPED_SUFFIXES)
    return is_named and not location.startswith("/vsi")


def local_copy(location: str, lease: Lease) -> str:
    """The path of a file, or of its downloaded or unpacked copy, which lasts as the lease does."""
    path = lease.keep(location, partial(_Download, location)).path if is_url(location) else location
    return lease.keep(path, partial(_Unpacked, path)).path if is_gzipped(path) else path


class _Unpacked:
    """gzip can only be read from its start, and tiles are read in any order."""

    def __init__(self, location: str) -> None:
        self.folder = temporary_folder()
        weakref.finalize(self, self.folder.cleanup)
        packed = Path(location)
        copy = Path(self.folder.name, packed.stem)
        with gzip.open(packed) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        for name in f"{copy.stem}.prj", f"{copy.stem}.tfw", f"{copy.name}.aux.xml":
            if (sidecar := packed.with_name(name)).is_file():
                shutil.copy(sidecar, self.folder.name)
        self.path = str(copy)


class _Download:
    def __init__(self, url: str) -> None:
        self.folder = temporary_folder()
        weakref.finalize(self, self.folder.cleanup)
        self.path = str(Path(self.folder.name, file_name(url)))
        retried(url, partial(filesystem(url).get_file, url, self.path))
