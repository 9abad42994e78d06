"""Lists in notes and errors."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 3) -> str:
    """The first few of some names, and how many follow."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
