"""Adapting a fitted model to a new scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.brightness.match import find_match, matched, matched_sample, sample_to_match
from fuzzyseg.fitting.gaps import with_gaps_filled
from fuzzyseg.fitting.sampling import PATCHES, draw_sample
from fuzzyseg.fitting.training import sample_margin
from fuzzyseg.geometry.box import NO_REACH, Triple, add_reaches
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.impulse import SwitchingMedian
from fuzzyseg.preprocess.reference import SceneMatch
from fuzzyseg.preprocess.sample import Sample

FEW_PATCHES = 80
"""Enough to warn of drift, where a model's steps make each patch costly."""


@dataclass(frozen=True)
class SampledScene:
    """A scene that a fitted model is to label."""

    match: SceneMatch | None
    sample: Sample
    """Like `Training.raw`, of the matched scene."""

    @classmethod
    def draw(
        cls,
        model: FittedModel,
        mosaic: Mosaic,
        params: Params,
        executor: Executor,
        full: bool = True,
    ) -> Self:
        """A sample that is not `full` only serves `adapt` and `check_drift`."""
        own, seed, match = model.bands_of(mosaic), params.seed, None
        is_plain = _steps_reach(model, own) == NO_REACH
        if model.reference and params.normalize.match == "auto":
            sample = sample_to_match(own, model.settings, seed, executor)
            match, _ = find_match(model.reference, own, sample, model.gap_filler, executor)
            if is_plain:
                return cls(
                    match, with_gaps_filled(matched_sample(sample, match), model.gap_filler, seed)
                )
        is_few = not (full or is_plain or any(step.per_scene for step in model.steps))
        patches = FEW_PATCHES if is_few else PATCHES
        return cls(match, _draw(model, matched(own, match), seed, executor, patches))


def sample_scene(model: FittedModel, mosaic: Mosaic, seed: int, executor: Executor) -> Sample:
    """A raw sample like `Training.raw`, for a model that is already fitted."""
    return _draw(model, model.bands_of(mosaic), seed, executor, PATCHES)


def _draw(
    model: FittedModel, mosaic: Mosaic, seed: int, executor: Executor, patches: int
) -> Sample:
    margin = sample_margin(model.settings, _steps_reach(model, mosaic), mosaic.grid)
    sample = draw_sample([mosaic], seed, margin, executor, patches=patches)
    return with_gaps_filled(sample, model.gap_filler, seed)


def _steps_reach(model: FittedModel, mosaic: Mosaic) -> Triple:
    return add_reaches(*(step.reach(mosaic.grid) for step in model.steps))


@one_blas_thread()
def adapt(model: FittedModel, scene: SampledScene) -> FittedModel:
    """The model with what belongs to a scene, such as its lighting, estimated for this one."""
    steps, sample, match = list(model.steps), scene.sample, scene.match
    if match and steps and isinstance(steps[0], SwitchingMedian):
        steps[0] = steps[0].under(np.array(match.gains), np.array(match.offsets))
    if any(step.per_scene for step in steps):
        for at, step in enumerate(steps):
            steps[at] = step.for_scene(sample)
            sample = sample.after(steps[at])
    return model.model_copy(update={"steps": tuple(steps)})
