"""Comparing a class map with truth."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.adjusted import adjusted_areas
from fuzzyseg.evaluate.agreement import agreement, cross_tabulate, match_classes
from fuzzyseg.evaluate.boundaries import Boundaries, measure_boundaries
from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.evaluate.truth import AreaTruth, PointTruth, Truth
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.legend import name_key
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.store.layers import ClassMap

UNASSIGNED = 255
"""In the truth's codes, a pixel that the map gives no matched class."""


def score(
    class_map: ClassMap,
    truth: Truth,
    grid: Grid,
    params: EvaluateParams,
    executor: Executor,
    ids: Sequence[int | str] | None = None,
    known: Mapping[str, int] | None = None,
) -> dict[str, Any]:
    """The part of `metrics.json` that needs truth. `ids` names labels that are not 1, 2, 3...

    `known` gives the labels of classes that the map has by name, keyed by `name_key`. If the truth
    uses those names, it is matched by them.

    Pixels where the scene has no data are not judged. Those that it has and the map leaves
    unassigned count as wrong.
    """
    shape = len(truth.names), class_map.classes + 1
    if isinstance(truth, PointTruth):
        labels, has_data = _look_up(class_map, truth.pixels, executor)
        counts = cross_tabulate(truth.codes * has_data, labels, shape)
    else:
        tally = partial(_tally, class_map, truth, shape)
        counts = reduce(np.add, executor.map(tally, class_map.tiles.filled, "Comparing with truth"))
    if not counts.any():
        raise InputError(
            f"{truth.source} does not overlap the scene's valid pixels. "
            "Check that it is this scene's truth, and that both have the right CRS."
        )

    if not params.background:
        _warn_of_unlabelled(counts, truth)
    matches, matching = match_classes(counts, params.matching)
    named = [(known or {}).get(name_key(name), 0) for name in truth.names]
    if params.matching == "auto" and len(set(named) - {0}) == np.count_nonzero(named) > 1:
        matches, matching = np.zeros_like(matches), "by name"
        matches[named] = np.arange(1, len(named) + 1) * np.sign(named)
    metrics = agreement(counts, matches, truth.names)
    boundaries = Boundaries(None, {})
    if isinstance(truth, AreaTruth) and params.boundaries:
        recoding = np.where(matches, matches, np.uint8(UNASSIGNED))
        read = partial(_read_matched, class_map, truth, recoding)
        boundaries = measure_boundaries(read, class_map.tiles, len(truth.names), grid, executor)
    if isinstance(truth, PointTruth) and truth.strata:
        mapped = matches[labels]
        metrics["adjusted_areas"] = adjusted_areas(truth.strata, truth.codes, mapped, truth.names)

    code_of = dict(zip(ids or range(1, class_map.classes + 1), matches[1:].tolist(), strict=True))
    codes = np.flatnonzero(counts.any(axis=1)) + 1
    for code, entry in zip(codes.tolist(), metrics["truth_classes"], strict=True):
        distances = [rounded(each) for each in boundaries.hausdorff.get(code, ())]
        entry["hausdorff"], entry["hausdorff_95"] = distances or (None, None)
        entry["matched"] = [label for label in code_of if code_of[label] == code]
        shared = zip(code_of, counts[code - 1, 1:].tolist(), strict=True)
        entry["map_classes"] = {str(label): count for label, count in shared if count}
    return metrics | {
        "false_edge_rate": boundaries.false_edge_rate,
        "distance_unit": "mm" if grid.spacing_in_mm else "pixels",
        "matching": matching,
        "matches": {str(label): (None, *truth.names)[code] for label, code in code_of.items()},
    }


def _warn_of_unlabelled(counts: np.ndarray, truth: Truth) -> None:
    """For a background of 0 or 255 that the truth alone did not show to be one."""
    largest = int(counts.sum(axis=1).argmax())
    classes_led = np.count_nonzero(2 * counts[largest, 1:] > counts[:, 1:].sum(axis=0))
    if len(counts) > 2 and classes_led > 1 and (name := truth.names[largest]) in ("0", "255"):
        logging.getLogger("fuzzyseg").warning(
            f"The value {name} of {truth.source} is scored as a class, and fills most of "
            f"{classes_led} of the map's. If it means 'not labelled', these scores are wrong: "
            f"add --set evaluate.unlabelled={name}."
        )


def _read_map(class_map: ClassMap, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and where the scene has data."""
    labels = class_map.labels[box]
    classified = labels > 0
    return labels, classified if classified.all() else classified | (class_map.confidence[box] > 0)


def _read_pair(class_map: ClassMap, truth: AreaTruth, box: Box) -> tuple[np.ndarray, np.ndarray]:
    codes = truth.read(box)
    if not codes.any():
        return codes, codes
    labels, has_data = _read_map(class_map, box)
    return codes * has_data, labels


def _tally(class_map: ClassMap, truth: AreaTruth, shape: tuple[int, int], box: Box) -> np.ndarray:
    return cross_tabulate(*_read_pair(class_map, truth, box), shape)


def _read_matched(
    class_map: ClassMap, truth: AreaTruth, recoding: np.ndarray, box: Box
) -> np.ndarray:
    codes, labels = _read_pair(class_map, truth, box)
    return np.stack([codes, recoding.take(labels) * (codes > 0)])


def _look_up(class_map: ClassMap, pixels: np.ndarray, executor: Executor) -> np.ndarray:
    """`_read_map` at (3, n) pixels, reading only the tiles that hold any."""
    tiles = class_map.tiles
    owners = np.ravel_multi_index(tuple(pixels // np.array(tiles.tile)[:, None]), tiles.counts)
    order = np.argsort(owners, kind="stable")
    indices, starts = np.unique(owners[order], return_index=True)
    groups = np.split(pixels[:, order], starts[1:], axis=1)
    tasks = [(tiles[index], group) for index, group in zip(indices.tolist(), groups, strict=True)]
    found = np.hstack(list(executor.map(partial(_pick, class_map), tasks, "Comparing with truth")))
    return found[:, np.argsort(order)]


def _pick(class_map: ClassMap, task: tuple[Box, np.ndarray]) -> np.ndarray:
    box, pixels = task
    return np.stack(_read_map(class_map, box))[:, *(pixels - np.array(box.start)[:, None])]
