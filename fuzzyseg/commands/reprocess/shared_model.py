"""One model for all the scenes, so that a class number means the same in each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from fuzzyseg.chain.memory import plan_fit, reserved_for
from fuzzyseg.chain.request import Inputs, open_for_refit
from fuzzyseg.commands.reprocess.dates import date_in
from fuzzyseg.commands.reprocess.learning import DatasetExamples
from fuzzyseg.commands.reprocess.request import ReprocessRequest
from fuzzyseg.commands.reprocess.scenes import Scene
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor, Progress
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.fitting.adapt import SampledScene, adapt
from fuzzyseg.fitting.brightness.together import match_together, most_typical_first
from fuzzyseg.fitting.drift import check_drift
from fuzzyseg.fitting.sampling import draw_sample
from fuzzyseg.fitting.training import Training
from fuzzyseg.geometry.box import NO_REACH, Box
from fuzzyseg.io.bands import match_bands
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.kernels import Backend
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic

MOST_SCENES = 16
"""They share one sample of a fixed size, so more would leave each only a few patches."""

logger = logging.getLogger("fuzzyseg")


@dataclass(frozen=True)
class SharedFit:
    model: FittedModel | None
    """None if no scene could be fitted on."""
    fitted_on: list[str]
    problems: dict[str, Exception]
    """Why scenes could not be read, by their entries."""


def fit_shared_model(
    scenes: Sequence[Scene],
    request: ReprocessRequest,
    previous: FittedModel | None,
    progress: Progress,
) -> SharedFit:
    executor = Executor(count_workers(request.resources), progress)
    examples = DatasetExamples(request, executor) if request.examples else None
    mosaics, problems = _choose_scenes(scenes, request, executor, previous, examples)
    if not mosaics:
        if examples:
            examples.refuse_if_unused()
        return SharedFit(None, [], problems)
    # A tile unlike the others may hold the only examples of a class.
    is_one_place = len({repr(mosaic.grid) for mosaic in mosaics.values()}) == 1
    if not request.refit and (is_one_place or not examples):
        mosaics = _without_odd_scenes(mosaics, request, executor)
    logger.info("Fitting the shared model on %d scene(s).", len(mosaics))
    model = _fit_across(list(mosaics.values()), previous, request, executor, examples)
    return SharedFit(model.named(request.params), sorted(mosaics), problems)


def _choose_scenes(
    scenes: Sequence[Scene],
    request: ReprocessRequest,
    executor: Executor,
    previous: FittedModel | None,
    examples: DatasetExamples | None,
) -> tuple[dict[str, Mosaic], dict[str, Exception]]:
    """Readable scenes with the commonest bands, spread over time; and why others cannot be read."""
    by_date = sorted(scenes, key=lambda scene: scene.date or date_in([scene.entry]) or date.max)
    groups: list[dict[str, Mosaic]] = []
    problems = {}
    for scene in _spread_out(by_date):
        try:
            mosaic = open_for_refit(partial(scene.open, request.params.input), previous)
            if examples and not examples.lie_on(mosaic):
                continue
            # The end of a file is what an unfinished copy lacks.
            mosaic.read(Box.of_pixel(side - 1 for side in mosaic.grid.shape))
            draw_sample([mosaic], request.params.seed, NO_REACH, executor)
        except Unreachable:
            raise
        except Exception as error:
            problems[scene.entry] = error
            continue
        if len(_add_to_group(groups, scene.entry, mosaic)) == MOST_SCENES:
            break
    return max(groups, key=len, default={}), problems


def _add_to_group(groups: list[dict[str, Mosaic]], name: str, mosaic: Mosaic) -> dict[str, Mosaic]:
    """A scene joins those with the same bands, in their order."""
    for group in groups:
        first = next(iter(group.values()))
        places = match_bands(first.band_names, mosaic) or []
        if len(places) == len(mosaic.band_names) and first.grid.is_volume == mosaic.grid.is_volume:
            group[name] = select_bands(mosaic, places)
            return group
    groups.append({name: mosaic})
    return groups[-1]


def _without_odd_scenes(
    mosaics: dict[str, Mosaic], request: ReprocessRequest, executor: Executor
) -> dict[str, Mosaic]:
    """Leave out a few that drift from a model of the most typical half.

    Fitted with the others, a cloudy scene would take classes from them and never be flagged.
    More than a few are a season or a region, which the model must cover.
    """
    if len(mosaics) < 3:
        return mosaics
    typical_first = most_typical_first(list(mosaics.values()), request.params.seed, executor)
    ranked = [list(mosaics)[at] for at in typical_first]
    half = len(ranked) // 2 + 1
    try:
        model = _fit_across([mosaics[name] for name in ranked[:half]], None, request, executor)
    except InputError:  # Blank scenes can be the typical ones.
        return mosaics

    def drifts(name: str) -> bool:
        scene = SampledScene.draw(model, mosaics[name], request.params, executor)
        return bool(check_drift(adapt(model, scene), scene.sample)["drifted"])

    odd = list(filter(drifts, ranked[half:]))
    if not 0 < len(odd) <= max(len(mosaics) // 4, 1):
        return mosaics
    logger.warning("Unlike the other scenes, so not fitted on without --refit: %s", ", ".join(odd))
    return {name: mosaic for name, mosaic in mosaics.items() if name not in odd}


def _fit_across(
    mosaics: Sequence[Mosaic],
    previous: FittedModel | None,
    request: ReprocessRequest,
    executor: Executor,
    examples: DatasetExamples | None = None,
) -> FittedModel:
    inputs = Inputs(max(mosaics, key=lambda mosaic: mosaic.grid.size), request.params)
    plan = plan_fit(inputs, request.resources, reserved_for(inputs, request.out), len(mosaics))
    executor = replace(executor, workers=plan.workers)
    mosaics, reference = match_together(mosaics, request.params, executor, previous)
    # The first sets the size of the patches, which a small one would cramp.
    largest_first = sorted(mosaics, key=lambda mosaic: -mosaic.grid.size)
    if examples:
        model = examples.fit(largest_first)
        for note in model.notes:
            logger.warning(note)
    else:
        training = Training.start(largest_first, request.params, executor).denoise().normalise()
        model = training.fit(Backend(request.resources.device), previous)
    return model.model_copy(update={"reference": reference})


def _spread_out(scenes: Sequence[Scene]) -> list[Scene]:
    """In golden-ratio order: any first few cover the whole range, and follow no season."""
    golden = (5**0.5 - 1) / 2
    places = dict.fromkeys(int(at * golden % 1 * len(scenes)) for at in range(3 * len(scenes)))
    return [scenes[at] for at in places | dict.fromkeys(range(len(scenes)))]
