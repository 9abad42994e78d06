"""Hiding a library's warnings or logs for a moment, without disturbing the caller's filters."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Adds one filter, and later removes that one.

    `warnings.catch_warnings` restores the whole list instead, so when two threads overlap, the
    filter of the first stays for good.
    """
    filters: Any = warnings.filters
    entry = "ignore", re.compile(message), category, None, 0
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)


@contextmanager
def ignoring_logs(name: str) -> Iterator[None]:
    """Drops the records of one logger."""
    logger = logging.getLogger(name)
    logger.addFilter(silence := logging.Filter("nothing"))
    try:
        yield
    finally:
        logger.removeFilter(silence)
