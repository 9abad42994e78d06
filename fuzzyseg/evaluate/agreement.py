"""Scores that follow from a table of counts.

Row r and column c count the pixels of true class r + 1 that the map labels c. Column 0 is the
unassigned pixels, which are always wrong.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fuzzyseg.evaluate.rounding import ratio

ONE_TO_ONE, MANY_TO_ONE = "one-to-one", "many-to-one"


def cross_tabulate(codes: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count pairs into (true classes, map classes + 1), leaving out those whose code is 0."""
    rows, columns = shape
    cells = codes.astype(np.uint16).ravel() * np.uint16(columns) + labels.ravel()
    return np.bincount(cells, minlength=(rows + 1) * columns).reshape(-1, columns)[1:]


def match_classes(counts: np.ndarray, how: str) -> tuple[np.ndarray, str]:
    """The true class that each label stands for (0 for none), and the rule that was used."""
    from scipy.optimize import linear_sum_assignment

    labels = np.flatnonzero(counts[:, 1:].any(axis=0)) + 1
    codes = np.flatnonzero(counts.any(axis=1)) + 1
    overlap = counts[np.ix_(codes - 1, labels)]
    if how == "auto":
        how = MANY_TO_ONE if len(labels) > len(codes) else ONE_TO_ONE
    matches = np.zeros(counts.shape[1], np.uint8)
    if how == MANY_TO_ONE:
        matches[labels] = codes[overlap.argmax(axis=0)]
    else:
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        matches[labels[columns]] = codes[rows]
    return matches, how


def agreement(counts: np.ndarray, matches: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """Overall scores, those of each true class in `names`, and the confusion matrix."""
    # The last column gathers what matches no true class.
    confusion = counts @ (matches[:, None] == np.roll(np.arange(len(names) + 1), -1))
    # Python's integers, as products of counts outgrow 64 bits on a large mosaic.
    hits, true, mapped = (
        each.tolist() for each in (confusion.diagonal(), confusion.sum(1), confusion.sum(0)[:-1])
    )
    total, chance = sum(true), sum(t * m for t, m in zip(true, mapped, strict=True))
    classes = [
        {
            "name": name,
            "pixels": size,
            "dice": ratio(2 * hit, size + claimed),
            "iou": ratio(hit, size + claimed - hit),
            "precision": ratio(hit, claimed) or 0.0,
            "recall": ratio(hit, size),
        }
        for name, hit, size, claimed in zip(names, hits, true, mapped, strict=True)
        if size
    ]
    seen = confusion.any(axis=1)
    columns = np.append(seen, confusion[:, -1].any())
    titles = np.array([*names, "unassigned"])
    return {
        "accuracy": sum(hits) / total,
        "kappa": ratio(total * sum(hits) - chance, total**2 - chance),
        "mean_dice": fmean(entry["dice"] for entry in classes),
        "mean_iou": fmean(entry["iou"] for entry in classes),
        "adjusted_rand": adjusted_rand(counts),
        "labelled_pixels": total,
        "unassigned_pixels": int(counts[:, 0].sum()),
        "truth_classes": classes,
        "confusion": {
            "rows": titles[:-1][seen].tolist(),
            "columns": titles[columns].tolist(),
            "counts": confusion[np.ix_(seen, columns)].tolist(),
        },
    }


def adjusted_rand(counts: np.ndarray) -> float:
    """Hubert and Arabie's index. It compares the map's own classes, so it needs no matching."""
    together, in_truth, in_map, pairs = (
        sum(math.comb(count, 2) for count in np.ravel(each).tolist())
        for each in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    room = pairs * (in_truth + in_map) - 2 * in_truth * in_map
    return 2 * (pairs * together - in_truth * in_map) / room if room else 1.0
