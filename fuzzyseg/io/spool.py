"""Planes of pixels that wait for a moment: in memory up to a limit, and then in a file."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from fuzzyseg.errors import InputError


@dataclass(frozen=True)
class _PlaneOnDisk:
    """Sliced like a flat array. It is read rather than mapped, so it never counts as memory."""

    file: IO[bytes]
    lock: threading.Lock
    offset: int
    dtype: np.dtype
    size: int

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self.size)
        values = np.empty(stop - start, self.dtype)
        with self.lock:
            self.file.seek(self.offset + start * self.dtype.itemsize)
            self.file.readinto(values.data)  # type: ignore[attr-defined]
        return values


class Spool(ExitStack):
    """Its files have no names, and go when the `with` block ends. None is read while written."""

    def __init__(self, memory_bytes: int) -> None:
        super().__init__()
        self._room, self._lock = memory_bytes, threading.Lock()
        self._files: dict[int, tuple[IO[bytes], threading.Lock]] = {}
        """One for each thread, since writes to one file wait for each other."""

    def keep(self, planes: np.ndarray) -> Sequence[np.ndarray | _PlaneOnDisk]:
        """Each plane along the first axis, flattened."""
        planes = np.ascontiguousarray(planes).reshape(len(planes), -1)
        with self._lock:
            if planes.nbytes <= self._room:
                self._room -= planes.nbytes
                return list(planes)
        try:
            if (thread := threading.get_ident()) not in self._files:
                own = self.enter_context(tempfile.TemporaryFile(prefix="fuzzyseg-"))  # noqa: SIM115
                self._files[thread] = own, threading.Lock()
            file, lock = self._files[thread]
            start = file.seek(0, 2)
            file.write(planes.data)
            file.flush()
        except OSError as error:
            raise InputError(
                f"The dates of a composite do not fit in {tempfile.gettempdir()}: "
                f"{error.strerror}. Point TMPDIR at a disk with more room, or lower --workers."
            ) from error
        offsets = range(start, start + planes.nbytes, planes[0].nbytes)
        return [_PlaneOnDisk(file, lock, at, planes.dtype, planes.shape[1]) for at in offsets]
