"""The textbook algorithm out of core: every pixel moves the centres, round after round."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.optimise import converge, e_step
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.kernels import CPU
from fuzzyseg.kernels.sums import ClassSums
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.methods.base import Classes
from fuzzyseg.model import by_mean
from fuzzyseg.store.layers import Layer, Store


def iterate_whole_mosaic(labeller: Labeller, scratch: Store, executor: Executor) -> Labeller:
    """A labeller whose centres and memberships have settled over every pixel.

    The blocks are fixed, and summed in order, so that the tile size cannot change the rounding.
    """
    model, grid = labeller.model, labeller.mosaic.grid
    # A GPU needs larger blocks to outweigh the cost of each launch.
    side = (64 if grid.is_volume else 512) * (1 if labeller.backend == CPU else 2)
    tiling = replace(Tiles.cubes(grid.shape, side), footprints=labeller.mosaic.footprints)
    blocks = tiling.filled
    # A round reads its neighbours' old memberships while it writes its own new ones.
    spare = [
        scratch.retiled(tiling).create(f"memberships-{n}", np.float32, model.classes) for n in "ab"
    ]
    latest: Layer | None = None

    def statistics(classes: Classes) -> ClassSums:
        nonlocal latest
        task = partial(_e_step_on_block, labeller, classes, latest, spare[0])
        latest = spare[0]
        spare.reverse()
        return reduce(ClassSums.plus, executor.map(task, blocks, "Iterating"))

    fit = converge(labeller.method, model.learnt, statistics, model.settings.max_rounds)
    before, after = map(model.scaling.backward, (model.scaled_centres, fit.classes.centres))
    centres = model.centres + (after - before) if model.keeps_units else model.centres
    # Classes of nearly equal means can pass one another. Ids kept from an earlier model stay.
    unmoved = list(range(model.classes))
    order = by_mean(centres) if by_mean(model.centres) == unmoved else unmoved
    if order != unmoved:
        executor.run(partial(_reorder_block, order, spare[1], spare[0]), blocks, "Renumbering")
        latest = spare[0]
    classes = fit.classes.reordered(order)
    update = {
        "centres": centres[order],
        "scaled_centres": classes.centres,
        "covariances": classes.covariances,
        "variance": classes.variance,
        "usual_costs": model.usual_costs[order],
        "converged": fit.converged,
        "history": model.history + fit.history,
    }
    return replace(labeller, model=model.model_copy(update=update), settled=latest)


def _reorder_block(order: list[int], old: Layer, new: Layer, box: Box) -> None:
    new[box] = old[box][order]


def _e_step_on_block(
    labeller: Labeller, classes: Classes, old: Layer | None, new: Layer, box: Box
) -> ClassSums:
    backend = labeller.backend
    with backend.own_stream():
        padded, field = labeller.read(box)
        inside, counts = box.within(padded), backend.zeros(padded.shape, np.float32)
        counts[inside] = field.valid[inside]
        previous = None if old is None else backend.to_device(old[padded])
        memberships, sums = e_step(labeller.method, field, counts, classes, previous)
        new[box] = labeller.sent_home(memberships[:, *inside])
    return sums
