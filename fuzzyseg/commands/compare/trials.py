"""Running one setting at every noise strength and seed."""

import sys
import time
from collections.abc import Iterator

import numpy as np
from numba.core import event

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import SceneMap, fit_scene, map_scene
from fuzzyseg.chain.request import Inputs
from fuzzyseg.commands.compare.excerpt import Excerpt, Loaded
from fuzzyseg.commands.compare.information import bits_saved
from fuzzyseg.commands.compare.noise import add_noise
from fuzzyseg.commands.compare.request import CompareRequest
from fuzzyseg.evaluate import Truth, score
from fuzzyseg.evaluate.truth import AreaTruth
from fuzzyseg.execute.executor import Executor
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.params.loading import with_overrides
from fuzzyseg.params.resources import Resources
from fuzzyseg.report.comparison import NO_NOISE, Noise, Trial
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryLayer


def run_trials(
    request: CompareRequest, scene: Excerpt, params: Params, levels: np.ndarray
) -> Iterator[tuple[Noise, list[Trial], SceneMap]]:
    """For each noise, from none on: a trial for each seed, and the first one's result.

    Without truth, the very first map stands in for it.
    """
    reference, valid = scene.truth, scene.mosaic.block.valid
    judging = params.evaluate if reference else EvaluateParams(matching="one-to-one")
    for noise in (NO_NOISE, *request.noises):
        trials, first = [], None
        for repeat in range(request.seeds):
            # Every setting meets the same noisy pixels.
            block = add_noise(scene.mosaic.block, noise, request.params.seed + repeat)
            mosaic = Loaded(scene.mosaic, block)
            seeded = with_overrides(params, {"seed": params.seed + repeat})
            result, seconds = _timed(mosaic, seeded, request.resources)
            labels = result.final.labels[mosaic.grid.box]
            trials.append(
                Trial(
                    _error(labels, mosaic, valid, reference, judging) if reference else None,
                    bits_saved(labels, valid, levels),
                    len(result.fit.model.history),
                    seconds,
                )
            )
            first = first or result
            reference = reference or _as_truth(labels)
        assert first
        yield noise, trials, first


def fitted(
    mosaic: Mosaic, params: Params, resources: Resources
) -> tuple[Inputs, SceneFit, Context]:
    """Always on this process's threads, so that the times can be compared."""
    inputs, context = Inputs(mosaic, params), Context(resources, Executor(count_workers(resources)))
    return inputs, fit_scene(inputs, context), context


def _timed(mosaic: Mosaic, params: Params, resources: Resources) -> tuple[SceneMap, float]:
    """A run that had to import a module, or to compile or load a kernel, is timed again."""
    for _ in range(2):
        with event.install_recorder("numba:compiler_lock") as compiler:
            modules, started = len(sys.modules), time.perf_counter()
            result, _ = map_scene(*fitted(mosaic, params, resources))
            seconds = time.perf_counter() - started
        if not compiler.buffer and len(sys.modules) == modules:
            break
    return result, seconds


def _as_truth(labels: np.ndarray) -> Truth:
    names = tuple(str(label) for label in range(1, int(labels.max()) + 1))
    return AreaTruth("The map without added noise", names, labels.__getitem__)


def _error(
    labels: np.ndarray, mosaic: Mosaic, valid: np.ndarray, truth: Truth, judging: EvaluateParams
) -> float:
    tiles = Tiles(mosaic.grid.shape, mosaic.grid.shape)
    class_map = ClassMap(tiles, int(labels.max()), MemoryLayer(labels), MemoryLayer(valid))
    quickly = judging.model_copy(update={"boundaries": False})
    return 1 - score(class_map, truth, mosaic.grid, quickly, Executor())["accuracy"]
