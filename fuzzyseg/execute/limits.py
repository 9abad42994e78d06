"""The cores and the memory that this process may use. A container sees all of its host's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_numbers("cpu", "cpu.max"),
        *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_memory() -> int:
    """What is free and what this process already holds."""
    usable = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    limits = [*_numbers("memory", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")]
    return min([usable, *(limit for (limit,) in limits)])


def _numbers(controller: str, *names: str) -> Iterator[list[int]]:
    """From these files of each of Linux's control groups that limits this process."""
    for files in _limit_files(OWN_GROUPS, GROUPS, controller, names):
        with suppress(OSError, ValueError):  # A file says "max" for no limit.
            yield [int(word) for file in files for word in file.read_bytes().split()]


@cache
def _limit_files(
    listing: Path, groups: Path, controller: str, names: tuple[str, ...]
) -> list[list[Path]]:
    """Those of its own group and the groups above. Their contents may change, so are not kept."""
    folders = []
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        # Version 2 lists no controllers, and has one tree for all.
        if not controllers or controller in controllers.split(","):
            root, own = groups / controller if controllers else groups, Path(path.lstrip("/"))
            folders += [root / each for each in (own, *own.parents)]
    return [[each / name for name in names] for each in folders if (each / names[0]).exists()]
