"""Work that one thread needs done, and that threads which are waiting for it can share.

No thread is added, so the number of workers and the memory planned for them still hold.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Tasks = deque[tuple[Future, Callable[[], Any]]]

PAUSE_SECONDS = 0.005

_offered: dict[int, Tasks] = {}


def shared_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`function` of each item, on this thread and on any that calls `help_or_pause` meanwhile."""
    tasks: Tasks = deque((Future(), partial(copy_context().run, function, item)) for item in items)
    futures = [future for future, _ in tasks]
    _offered[id(tasks)] = tasks
    try:
        while future := _run_next(tasks):
            future.result()
        return [future.result() for future in futures]
    finally:
        del _offered[id(tasks)]
        # After a failure, no helper may go on using what the caller is about to close.
        wait([future for future in futures if not future.cancel()])


def help_or_pause() -> None:
    """Run one task of another thread's, if there is any."""
    if not any(map(_run_next, list(_offered.values()))):
        time.sleep(PAUSE_SECONDS)


def _run_next(tasks: Tasks) -> Future | None:
    try:
        future, task = tasks.popleft()
    except IndexError:
        return None
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)
            if not isinstance(error, Exception):
                raise
    return future
