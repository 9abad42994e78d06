"""Ties what a process keeps for an open input (handles, chunks, downloads) to its lifetime."""

import uuid
import weakref
from collections.abc import Callable

RELEASERS: list[Callable[[str], None]] = []
"""Each is called with the key of a lease that has ended."""


class Lease:
    """Every opening has its own key, so a replaced file is never served from an earlier one.

    Unpickled copies share the key, which lets a cluster's tasks share what their worker keeps.
    """

    def __init__(self) -> None:
        self.key = uuid.uuid4().hex
        weakref.finalize(self, _release, self.key)


def _release(key: str) -> None:
    for release in RELEASERS:
        release(key)
