"""From the inputs to a clean map: sample, denoise, normalise, fit, segment and postprocess."""

from dataclasses import dataclass, replace

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.memory import plan_fit
from fuzzyseg.chain.request import Inputs
from fuzzyseg.examples.learner import Learner, start_training
from fuzzyseg.execute.planning import TilePlan, plan_on_gpu, plan_tiles, require_memory
from fuzzyseg.fitting.adapt import SampledScene, adapt
from fuzzyseg.fitting.brightness.match import matched, take_reference
from fuzzyseg.fitting.drift import assess, assess_described, check_drift
from fuzzyseg.fitting.training import Training
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.mosaic.ahead import remote_tiffs
from fuzzyseg.io.readers.arrays import is_in_memory
from fuzzyseg.io.remote import PARALLEL_REQUESTS
from fuzzyseg.labelling.exact import iterate_whole_mosaic
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.labelling.summary import TileSummary
from fuzzyseg.labelling.tiled import label_in_memory, label_mosaic
from fuzzyseg.postprocess import clean_up
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.process import return_free_memory
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryStore, Store

MATCHED = (
    "The image of {name} was matched to the model's brightness {match}. "
    "Set normalize.match=never to keep its values."
)
DRIFTED = "{name} has drifted from the model: fit a new one, or check its units."


@dataclass(frozen=True)
class SceneMap:
    fit: SceneFit
    labeller: Labeller
    raw: ClassMap
    summary: TileSummary | None
    """What the metrics and the report need of the pixels. None for a map in memory."""
    final: ClassMap
    """`raw` after the clean-up."""


def fit_scene(inputs: Inputs, context: Context) -> SceneFit:
    """The model that labels this scene: an earlier run's, the given one, or a new one."""
    checkpoint = context.checkpoint
    scene_fit = checkpoint.read_fit() if checkpoint else None
    if scene_fit is None:
        scene_fit = _fit_from_sample(inputs, context)
        if checkpoint:
            checkpoint.write_fit(scene_fit)
            return_free_memory()
    context.tell(*scene_fit.notes)
    inputs.check_class_settings(scene_fit.model)
    return replace(scene_fit, model=scene_fit.model.named(inputs.params))


def map_scene(inputs: Inputs, scene_fit: SceneFit, context: Context) -> tuple[SceneMap, Context]:
    """The clean map, and the context with the threads that its tiles leave memory for."""
    scene_map, context = label_scene(inputs, scene_fit, context)
    return context.stage(postprocess)(scene_map, inputs, context), context


def label_scene(inputs: Inputs, scene_fit: SceneFit, context: Context) -> tuple[SceneMap, Context]:
    """Like `map_scene`, without the clean-up."""
    labeller = labeller_for(inputs, scene_fit, context)
    plan = plan_for(labeller, context)
    context, memberships = context.following(plan), inputs.params.output.memberships
    raw, summary = context.stage(segment)(labeller, plan.tiles, memberships, context)
    return SceneMap(scene_fit, labeller, raw, summary, raw), context


def sample(inputs: Inputs, context: Context) -> Training | SampledScene:
    """Read patches from all over the mosaic: to train on, or to match to a given model."""
    mosaic = inputs.mosaic
    plan = plan_fit(inputs, context.resources, context.reserved)
    executor = context.following(plan).executor
    if not (executor.client and context.checkpoint) or is_in_memory(mosaic):
        executor = executor.local
        if any(map(is_url, mosaic.sources)) and not (mosaic.read_memory or remote_tiffs(mosaic)):
            # GDAL waits for the server at each patch, which takes little memory.
            executor = replace(executor, workers=max(executor.workers, PARALLEL_REQUESTS))
    if inputs.model:
        return SampledScene.draw(
            inputs.model, mosaic, inputs.params, executor, full=bool(context.checkpoint)
        )
    start = start_training if inputs.examples else Training.start
    return start([inputs.mosaic], inputs.params, executor)


def denoise(training: Training) -> Training:
    """Decide from the sample whether to filter impulses."""
    return training.denoise()


def normalise(training: Training, inputs: Inputs) -> Training | Learner:
    """Take the features and their scaling from the sample."""
    return Learner.of(training, [inputs.mosaic]) if inputs.examples else training.normalise()


def fit(drawn: Training | Learner | SampledScene, inputs: Inputs, context: Context) -> SceneFit:
    """Cluster the sample, learn from the examples, or adapt the given model to the sample.

    Exact mode goes on over every pixel.
    """
    if isinstance(drawn, SampledScene):
        assert inputs.model
        notes, match = inputs.mosaic.notes, drawn.match
        if match:
            notes += (MATCHED.format(name=inputs.mosaic.name, match=match),)
        scene_fit = SceneFit(adapt(inputs.model, drawn), notes, match=match)
        return assessed(scene_fit, drawn.sample, inputs, with_indices=bool(context.checkpoint))
    if isinstance(drawn, Learner):
        assert inputs.examples
        model = drawn.fit(inputs.examples, executor=context.executor.local)
        validity = assess_described(model, drawn.sample)
        return SceneFit(model, (*inputs.mosaic.notes, *model.notes), validity)
    model = drawn.fit(context.backend, inputs.previous)
    scene_fit = SceneFit(model, (*inputs.mosaic.notes, *model.notes))
    if inputs.params.segment.exact:
        scene_fit = _fitted_exactly(scene_fit, inputs, context)
    # A scene cannot have drifted from its own fit, so only its metrics need the assessment.
    return assessed(scene_fit, drawn.raw, inputs) if context.checkpoint else scene_fit


def segment(
    labeller: Labeller, tiles: Tiles, memberships: bool, context: Context
) -> tuple[ClassMap, TileSummary | None]:
    """Label every tile that an earlier run has not."""
    summary, classes = None, labeller.model.classes
    tiles = replace(tiles, footprints=labeller.mosaic.footprints)
    if context.checkpoint:
        is_shared = context.executor.client is not None
        raw, journal = context.checkpoint.raw_map(tiles, classes, memberships, is_shared)
        journal.drop_damaged(context.executor)
        summary = label_mosaic(labeller, raw, context.executor, journal)
        context.tell(*summary.notes)
        return_free_memory()
    else:
        size = labeller.mosaic.grid.size * (6 + 4 * classes * memberships)
        require_memory(size, context.resources)
        raw = label_in_memory(labeller, tiles, memberships, context.executor)
    context.tell(*labeller.mosaic.notes)
    return raw, summary


def postprocess(scene_map: SceneMap, inputs: Inputs, context: Context) -> SceneMap:
    """Clean the map."""
    raw, params, grid = scene_map.raw, inputs.params.postprocess, inputs.mosaic.grid
    stores = context.scratch("final", raw.tiles), context.scratch("cleaning", raw.tiles)
    legend = scene_map.fit.model.legend
    final = clean_up(raw, params, grid, *stores, context.writer, scene_map.labeller, legend)
    return replace(scene_map, final=final)


def assessed(
    scene_fit: SceneFit, raw: Sample, inputs: Inputs, with_indices: bool = True
) -> SceneFit:
    """With the validity indices, and a note if the scene has drifted from the model."""
    validity = (assess if with_indices else check_drift)(scene_fit.model, raw)
    notes = scene_fit.notes + (DRIFTED.format(name=inputs.mosaic.name),) * bool(validity["drifted"])
    return replace(scene_fit, validity=validity, notes=notes)


def labeller_for(inputs: Inputs, scene_fit: SceneFit, context: Context) -> Labeller:
    model = scene_fit.model
    mosaic = matched(model.bands_of(inputs.mosaic), scene_fit.match)
    return Labeller(mosaic, model, context.backend, scene_fit.settled, context.home)


def plan_for(labeller: Labeller, context: Context) -> TilePlan:
    needs = labeller.mosaic.grid, labeller.planes, labeller.halo
    if labeller.needs_host or context.resources.tile:
        besides = labeller.mosaic.read_memory, context.reserved
        return plan_tiles(*needs, context.resources, *besides, context.executor.worker_memory())
    return plan_on_gpu(*needs)


def _fit_from_sample(inputs: Inputs, context: Context) -> SceneFit:
    stage = context.stage
    drawn: Training | Learner | SampledScene = stage(sample)(inputs, context)
    if not isinstance(drawn, Training):
        return stage(fit)(drawn, inputs, context)
    reference = take_reference(drawn)
    # Under the same name, so that the raw sample is freed before the fit.
    drawn = stage(normalise)(stage(denoise)(drawn), inputs)
    scene_fit = stage(fit)(drawn, inputs, context)
    return replace(scene_fit, model=scene_fit.model.model_copy(update={"reference": reference}))


def _fitted_exactly(start: SceneFit, inputs: Inputs, context: Context) -> SceneFit:
    labeller, grid = labeller_for(inputs, start, context), inputs.mosaic.grid
    plan = plan_for(labeller, context)
    if context.checkpoint:
        store: Store = context.checkpoint.exact_store(plan.tiles)
    else:
        require_memory(8 * start.model.classes * grid.size, context.resources)
        store = MemoryStore(plan.tiles, context.home.zeros, context.home.to_device)
    end = iterate_whole_mosaic(labeller, store, context.following(plan).writer)
    return replace(start, model=end.model, settled=end.settled)
