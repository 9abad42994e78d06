"""Ranges of bytes of remote files, fetched in the background and kept until they are read."""

import os
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.io.cache import ChunkCache, room_on_disk
from fuzzyseg.io.lease import RELEASERS, Lease
from fuzzyseg.io.remote import PARALLEL_REQUESTS, read_range

MOST_KEPT_BYTES = 2 << 30

_fetched = ChunkCache()
RELEASERS.append(_fetched.release)


def kept_bytes() -> int:
    """Of all files together. Most of them wait in the temporary folder, and the oldest go first."""
    return min(MOST_KEPT_BYTES, room_on_disk())


@dataclass(frozen=True)
class RemoteFile:
    url: str
    lease: Lease
    etag: str | None
    """As it was when the file was opened, if the server said."""

    def read(self, start: int, stop: int) -> bytes:
        content, etag = read_range(self.url, start, stop)
        if self.etag and etag and etag != self.etag:
            raise InputError(f"{self.url} changed during the run. Run again once it is complete.")
        return content


class RangeRequest:
    """One request, which joins the queue at once. It is dropped if its file is closed first."""

    def __init__(self, file: RemoteFile, start: int, stop: int) -> None:
        self.file, self.start, self.stop = file, start, stop
        self._key = file.lease.key, (start, stop)
        self._ended = threading.Event()
        _queue(os.getpid()).put(weakref.ref(self))

    @property
    def is_lost(self) -> bool:
        """Whether its bytes never came, or have gone again."""
        return self._ended.is_set() and _fetched.get(self._key) is None

    def read(self, start: int, stop: int) -> bytes | memoryview:
        """Some of its bytes, by their offsets in the file."""
        self._ended.wait()
        if (content := _fetched.get(self._key)) is None:
            return self.file.read(start, stop)
        return content[start - self.start : stop - self.start].data

    def fetch(self) -> None:
        # Whoever needs the bytes asks again, and so meets the error.
        with suppress(Exception):
            content = self.file.read(self.start, self.stop)
            _fetched.put(self._key, np.frombuffer(content, np.uint8), kept_bytes())
        self._ended.set()


@cache
def _queue(process: int) -> SimpleQueue[weakref.ref[RangeRequest]]:
    """A forked process needs its own. A `ThreadPoolExecutor` would hold up Ctrl-C until empty."""
    waiting: SimpleQueue[weakref.ref[RangeRequest]] = SimpleQueue()

    def fetch_in_turn() -> None:
        while True:
            if wanted := waiting.get()():
                wanted.fetch()
            del wanted

    for _ in range(PARALLEL_REQUESTS):
        threading.Thread(target=fetch_in_turn, name="fuzzyseg-fetch", daemon=True).start()
    return waiting
