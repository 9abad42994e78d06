"""Keeping a run's peak memory that of its tiles."""

import ctypes
import platform


def return_free_memory() -> None:
    """malloc keeps what the tiles freed, and later stages would load their libraries on top."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
