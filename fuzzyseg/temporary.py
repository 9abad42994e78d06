"""Temporary folders that even `kill -9` leaves only until the next run."""

import shutil
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock

PREFIX = "fuzzyseg-"
LOCK = "lock"
# Written once the lock is held, so that a folder is not taken for abandoned as it is made.
MARK = "in-use"
_first_use = threading.Lock()


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """It is deleted with its `with` block or, without one, when nothing refers to it."""
    # Two threads would each make a folder, and the one that is not cached would be deleted.
    with _first_use:
        parent = Path(_process_folder(tempfile.gettempdir())[0].name)
    parent.mkdir(0o700, exist_ok=True)  # The system may have cleared it under a long process.
    return tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)


@cache
def _process_folder(root: str) -> tuple[tempfile.TemporaryDirectory[str], BaseFileLock]:
    """The system releases its lock however the process ends, which tells the next to delete it."""
    for mark in Path(root).glob(f"{PREFIX}*/{MARK}"):
        with suppress(OSError):
            with FileLock(mark.with_name(LOCK), blocking=False):
                pass
            shutil.rmtree(mark.parent)
    folder = tempfile.TemporaryDirectory(prefix=PREFIX, dir=root, ignore_cleanup_errors=True)
    lock = FileLock(Path(folder.name, LOCK), thread_local=False)
    lock.acquire()
    Path(folder.name, MARK).touch()
    return folder, lock
