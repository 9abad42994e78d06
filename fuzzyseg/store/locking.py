"""One run at a time in a folder. A killed run leaves nothing to unlock by hand."""

import json
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import Any

import psutil
from filelock import FileLock, Timeout

from fuzzyseg.errors import InputError
from fuzzyseg.store.folders import BucketFolder, DiskFolder, Folder

LOCK = "lock"
LEASE_SECONDS = 120

Confirm = Callable[[], object]
"""Raises `Busy` if another run has taken the folder over."""


class Busy(InputError):
    """Another run holds the folder. Unlike other bad input, this passes."""


def hold(folder: Folder, shown_as: str) -> AbstractContextManager[Confirm]:
    busy = f"Another run is writing to {shown_as}. Wait for it, or choose another --out."
    if isinstance(folder, BucketFolder):
        return _BucketLock(folder, busy).held()
    assert isinstance(folder, DiskFolder)
    return _lock(folder, busy)


@contextmanager
def _lock(folder: DiskFolder, busy: str) -> Iterator[Confirm]:
    try:
        held = FileLock(folder.path / LOCK, thread_local=False).acquire(blocking=False)
    except Timeout:
        raise Busy(busy) from None
    with held:
        yield lambda: None  # Nothing can take a lock away from a living process.


@dataclass(frozen=True)
class _BucketLock:
    """Buckets have no locks, so an object is renewed for as long as the run lives.

    Each write is on condition that the object is as it was just read, so only one run can win.
    """

    folder: BucketFolder
    busy: str
    owner: str = field(default_factory=lambda: uuid.uuid4().hex)
    writing: Lock = field(default_factory=Lock)

    @contextmanager
    def held(self) -> Iterator[Confirm]:
        def keep_renewing() -> None:
            with suppress(Busy):
                while not finished.wait(LEASE_SECONDS / 6):
                    with suppress(OSError):
                        self._write(LEASE_SECONDS)

        self._write(LEASE_SECONDS, may_take=True)
        finished, renewing = Event(), Thread(target=keep_renewing, daemon=True)
        renewing.start()
        try:
            yield lambda: self._write(LEASE_SECONDS)
        finally:
            finished.set()
            renewing.join()
            # It lapses first, since not every store can delete on a condition.
            with suppress(Busy, OSError):
                self.folder.remove_if(LOCK, self._write(0))

    def _write(self, seconds: float, may_take: bool = False) -> str:
        """Hold the lease for so long, and return the object's ETag."""
        with self.writing:
            # A write whose answer was lost is refused when it is sent again, so look once more.
            for _ in range(2):
                content, etag = self.folder.read_tagged(LOCK)
                holder = _parsed(content)
                if holder.get("owner") != self.owner and not (may_take and _has_lapsed(holder)):
                    break
                claim = {"host": socket.gethostname(), "pid": os.getpid(), "owner": self.owner}
                text = json.dumps(claim | {"until": time.time() + seconds})
                if written := self.folder.write_if(LOCK, text.encode(), etag):
                    return written
        raise Busy(self.busy)


def _parsed(content: bytes | None) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(content or b""))
    return {}


def _has_lapsed(holder: dict[str, Any]) -> bool:
    is_here = holder.get("host") == socket.gethostname()
    return holder.get("until", 0) <= time.time() or (
        is_here and not psutil.pid_exists(holder["pid"])
    )
