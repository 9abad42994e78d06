"""The order of the steps, and the layers between them."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.legend import Legend
from fuzzyseg.naming import Naming, listed_numbers
from fuzzyseg.params import Params
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.postprocess.corrections import Corrections
from fuzzyseg.postprocess.evidence import Evidence, MergedView
from fuzzyseg.postprocess.local import LocalSteps
from fuzzyseg.postprocess.sieve import HoleFiller, Sieve
from fuzzyseg.postprocess.sizes import Minimum
from fuzzyseg.postprocess.threshold import lowest_level, otsu_level
from fuzzyseg.store.layers import ClassMap, Layer, Store

log = logging.getLogger("fuzzyseg")


def check_clean_up(params: PostprocessParams, classes: Legend | int | None, grid: Grid) -> None:
    """Raise now what `clean_up` would raise later, as far as the classes are known.

    They are the map's legend, or the number of the model's.
    """
    Minimum.of(params.fill_holes, grid, "fill_holes")
    Minimum.of(params.min_size, grid, "min_size")
    legend = _legend(params, classes) if isinstance(classes, int) else classes
    if legend:
        _with_counted_target(params, legend)
    Corrections.read(params, legend, grid)


def clean_up(
    raw: ClassMap,
    params: PostprocessParams,
    grid: Grid,
    store: Store,
    scratch: Store,
    executor: Executor,
    evidence: Evidence,
    legend: Legend | None = None,
) -> ClassMap:
    """Run the steps that are on; with none, return `raw` itself.

    The new `labels` layer goes in `store`, and so does `memberships` if classes are merged and
    `raw` has any. Confidence stays that of `raw`. A `legend` replaces `params.merge`.
    """
    legend = legend or _legend(params, raw.classes)
    params = _with_counted_target(params, legend)
    view = MergedView(raw, evidence, list(map(list, legend.groups)))
    classes = len(view.groups)
    corrections = Corrections.read(params, legend, grid)
    if corrections and not corrections.features.covers_an_area():
        # No error, since one file of corrections may serve a whole folder of scenes.
        log.warning("No polygon of %s lies on this scene.", corrections.features.name)
    sieves = _sieves(view, params, grid, corrections)
    local = LocalSteps(view, params, grid, _threshold_level(view, params, executor), corrections)

    def labels_after(sieves_done: int) -> Layer:
        if sieves_done == len(sieves):
            return store.create("labels", np.uint8)
        return scratch.create(f"cleaning-{sieves_done % 2}", np.uint8)

    result = raw
    if local.any_on:
        merged = None
        if view.merges and raw.memberships is not None:
            merged = store.create_fractions("memberships", classes)
        labels = labels_after(0)
        executor.run(partial(local.write, labels, merged), raw.tiles.filled, "Cleaning")
        result = replace(raw, classes=classes, labels=labels, memberships=merged or raw.memberships)
    for done, sieve in enumerate(sieves, 1):
        labels = labels_after(done)
        sieve.apply(result.labels, labels, executor)
        result = replace(result, labels=labels)
    return result


def _legend(params: PostprocessParams, classes: int) -> Legend:
    return Naming().with_params(classes, Params(postprocess=params)).legend(classes)


def _with_counted_target(params: PostprocessParams, legend: Legend) -> PostprocessParams:
    """The user gives `target` by its number in the map, and the steps count the classes."""
    count, target = len(legend.groups), params.target and legend.find(params.target)
    if params.target and not target:
        merged = " after merging" if any(group[1:] for group in legend.groups) else ""
        raise InputError(
            f"postprocess.target is {params.target}, but the map has {count} classes{merged}. "
            f"Use a number from {listed_numbers(legend.numbers)}."
        )
    if params.threshold is not None and count == 1:
        raise InputError(
            "postprocess.threshold needs two classes, but postprocess.merge leaves one. "
            "Remove either."
        )
    return params.model_copy(update={"target": target})


def _threshold_level(view: MergedView, params: PostprocessParams, executor: Executor) -> int | None:
    if params.threshold == "otsu":
        return otsu_level(view, params.target or len(view.groups), executor)
    return None if params.threshold is None else lowest_level(params.threshold)


def _sieves(
    view: MergedView, params: PostprocessParams, grid: Grid, corrections: Corrections | None
) -> list[Sieve]:
    tiles, classes = view.raw.tiles, len(view.groups)
    sieves: list[Sieve] = []
    if params.fill_holes:
        # Every object is a hole in its background, so any size is allowed for one class only.
        unnamed = [classes] if params.fill_holes is True else range(1, classes + 1)
        limit = Minimum.of(params.fill_holes, grid, "fill_holes")
        # A hole that touches nodata stays, so the pixels around the data must be seen too.
        around = tuple(box.padded((1, 1, 1), grid.shape) for box in tiles.footprints)
        wider = replace(tiles, footprints=around)
        for target in [params.target] if params.target else unnamed:
            sieves.append(HoleFiller(wider, limit, corrections, target=target))
    if params.min_size:
        minimum = Minimum.of(params.min_size, grid, "min_size")
        sieves.append(Sieve(tiles, minimum, corrections, view.costs if params.rejudge else None))
    return sieves
