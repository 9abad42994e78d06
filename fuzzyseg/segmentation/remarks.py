"""What the user should hear about a fit."""

from collections.abc import Iterator

import numpy as np

from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.segmentation.validity import Verdict

SAME_CENTRE = 0.01
"""Centres closer than this share of the data's spread count as one."""


def collapsed_classes(verdict: Verdict) -> list[int]:
    """Indices of the classes that hold no pixel, or that repeat an earlier one."""
    centres, shapes = verdict.classes.centres, verdict.classes.covariances
    spread = np.linalg.norm(verdict.ground.points.std(axis=1))
    same = np.linalg.norm(centres[:, None] - centres, axis=2) <= SAME_CENTRE * min(
        spread, np.sqrt(verdict.classes.variance)
    )
    repeats = np.tril(same, -1).any(axis=1) & (shapes is None)
    return np.flatnonzero(repeats | (verdict.sizes == 0)).tolist()


def remarks(verdict: Verdict, raw: Sample) -> Iterator[str]:
    for index in collapsed_classes(verdict):
        yield (
            f"Class {index + 1} is empty or repeats another: the data does not hold "
            f"{len(verdict.sizes)} classes. Ask for fewer, or lower segment.fuzziness."
        )
    if collar := _class_of_zero_collar(verdict, raw):
        yield (
            f"Class {collar} is mostly pixels that are 0 in every band, and reaches the edge. "
            "If they are empty rather than data, run again with --nodata 0."
        )


def _class_of_zero_collar(verdict: Verdict, raw: Sample) -> int:
    zero = raw.counted & ~raw.block.values.any(axis=0)
    if not zero.any():
        return 0
    taken = np.bincount(verdict.labels[zero], minlength=len(verdict.sizes) + 1)[1:]
    _, rows, columns = raw.place.grid.shape
    _, y, x = (np.broadcast_to(axis, zero.shape)[zero] for axis in raw.place.coordinates)
    inset = np.minimum(np.minimum(y, rows - 1 - y) / rows, np.minimum(x, columns - 1 - x) / columns)
    most = int(taken.argmax())
    return most + 1 if 2 * taken[most] > verdict.sizes[most] and inset.min() < 0.05 else 0
