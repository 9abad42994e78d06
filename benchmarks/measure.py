"""Timing a call, and timing a command together with its peak memory."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

FUZZYSEG = [sys.executable, "-m", "fuzzyseg"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def best_time(function, repeats=3):
    """The quickest of several calls, and what the last one returned."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - started)
    return min(times), outcome


def command_cost(command, **environment):
    """Wall time, and the peak memory of the command's largest process.

    GNU time starts it, because a child of this process would count our own memory as its peak.
    """
    started = time.perf_counter()
    finished = subprocess.run(
        ["time", "--format=%M", *map(str, command)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return Cost(time.perf_counter() - started, int(finished.stderr.split()[-1]) * 1024 / 1e6)
