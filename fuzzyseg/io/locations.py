"""Paths and URLs: telling them apart, naming them, and failing to read them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath

from fuzzyseg.errors import InputError
from fuzzyseg.io.diagnosis import true_cause
from fuzzyseg.redaction import redact

# Paths are cut from a message before `_PASSING` reads it: a file may be called connections.tif.
_NAMES = re.compile(r"[^\s'\"(]*/[^\s'\")]*")
_URL = re.compile(r"(s3|https?)://", re.IGNORECASE)
_PASSING = re.compile(
    r"connect|time(d )?out|payload|incomplete ?read|resolve|(?<![\w./-])(50[0234]|429)(?![\w/])",
    re.IGNORECASE,
)


class Unreachable(InputError):
    """A server that is down or busy, so that the same request may succeed later."""


class LostConnection(ConnectionError):
    """A server that did not answer, however often it was asked."""


def is_passing(error: BaseException) -> bool:
    """Whether a request failed for the network or a busy server. Each library has its own types."""
    status = getattr(error.__cause__, "response", None)
    if isinstance(status, dict):  # A bucket has answered.
        return status.get("ResponseMetadata", {}).get("HTTPStatusCode") in (429, 500, 502, 503, 504)
    return bool(_PASSING.search(_NAMES.sub("", f"{error!r} {_reason(error)}")))


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return redact(str(error)).strip().rstrip(".") or type(error).__name__


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


@lru_cache(maxsize=4096)
def file_name(location: str) -> PurePosixPath:
    """The last part of a path or URL."""
    is_address = "://" in location or location.startswith("/vsi")
    return PurePosixPath(Path(redact(location) if is_address else location).name)


def absolute(location: str) -> str:
    """A cluster's workers have another working directory."""
    is_file = not is_url(location) and os.path.lexists(location)
    return str(Path(location).absolute()) if is_file else location


def with_slashes(location: str | Path) -> str:
    """A URL or a path that `/` can join and compare, on Windows too."""
    return str(location) if "://" in str(location) else Path(location).as_posix()


def for_pyogrio(path: str | Path) -> str:
    """A local path to read. pyogrio takes `a!b` for a file in an archive, and drops `;b`."""
    is_misread = re.search("[!;]", str(path)) and not str(path).startswith("/vsi")
    return f"/vsisubfile/0,{path}" if is_misread else str(path)


def describe(locations: Sequence[str]) -> str:
    """A short name for one file or many."""
    first, *others = locations
    if len(others) > 1:
        return f"{redact(first)} and {len(others)} more files"
    return " and ".join(map(redact, locations))


@contextmanager
def reading(location: str, as_image: bool = False) -> Iterator[None]:
    """Blame the file for whatever its decoder raises: each has error types of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, LostConnection):
            raise Unreachable(f"{error}. Once it is back, the same command carries on.") from None
        if isinstance(error, FileNotFoundError) and not os.path.lexists(location):
            raise InputError(f"{redact(location)} does not exist. Check the path.") from None
        if known := true_cause(redact(location), as_image):
            raise InputError(f"Cannot read {redact(location)}: it {known}") from None
        reason = _reason(error)
        advice = "It may be truncated, damaged or in an unknown format: copy or save it again."
        if is_url(location):
            advice = "Check the address, your credentials and the connection."
        # The chain is cut because a traceback would show the URL with its credentials.
        raise (Unreachable if is_url(location) and is_passing(error) else InputError)(
            f"Cannot read {redact(location)}: {reason}. {advice}"
        ) from None
