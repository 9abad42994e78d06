"""Ties what a process keeps for an open input (handles, chunks, downloads) to its lifetime."""

import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Kept = TypeVar("Kept")

RELEASERS: list[Callable[[str], None]] = []
"""Each is called with the key of a lease that has ended."""
# A cluster's worker never hears that a lease has ended, so it forgets the oldest.
LEASES_KEPT = 64

_kept: dict[str, dict[str, Any]] = {}
_lock = threading.RLock()


class Lease:
    """Every opening has its own key, so a replaced file is never served from an earlier one.

    Unpickled copies share the key, which lets a cluster's tasks share what their worker keeps.
    """

    def __init__(self, within: "Lease | None" = None, has_sidecars: bool = True) -> None:
        self.within = within
        """Another lease, which lasts at least as long."""
        self.has_sidecars = has_sidecars
        """False if GDAL need not look for other files beside the input."""
        self.key = uuid.uuid4().hex
        weakref.finalize(self, _release, self.key)

    def keep(self, name: str, make: Callable[[], Kept]) -> Kept:
        """Make something once per process, such as a temporary file that cleans up after itself."""
        with _lock:
            kept = _kept[self.key] = _kept.pop(self.key, {})
            for key in list(_kept)[:-LEASES_KEPT]:
                _kept.pop(key, None)
            making, made = kept.setdefault(name, (threading.RLock(), []))
        # Under a lock of its own, so that files are downloaded side by side.
        with making:
            if not made:
                made.append(make())
        return made[0]


def _release(key: str) -> None:
    for release in RELEASERS:
        release(key)
    _kept.pop(key, None)
