"""Opening a job, in memory or into a folder, and the whole chain into a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from fuzzyseg.chain.cluster import connect, leave_probe, prepare_worker
from fuzzyseg.chain.context import Context, StageCaller, call_directly
from fuzzyseg.chain.delivery import Destination, deliver, output_names
from fuzzyseg.chain.disk import check_disk
from fuzzyseg.chain.mapping import fit_scene, map_scene
from fuzzyseg.chain.memory import reserved_for
from fuzzyseg.chain.merging import check_new_fit
from fuzzyseg.chain.provenance import Provenance, versions
from fuzzyseg.chain.request import Inputs, Request
from fuzzyseg.execute.executor import Progress, configured_executor, no_progress
from fuzzyseg.execute.planning import count_workers, plan_tiles
from fuzzyseg.geometry.box import NO_REACH
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.mosaic.ahead import fetching_ahead
from fuzzyseg.params.unused import JobKind, unused_settings
from fuzzyseg.report.evaluated import EvaluatedMap
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.freshness import freshness_key
from fuzzyseg.store.hashing import ContentHashes
from fuzzyseg.store.publish import RunOutputs
from fuzzyseg.store.workspace import open_workspace


def run(
    request: Request, progress: Progress = no_progress, caller: StageCaller = call_directly
) -> EvaluatedMap:
    """What `fuzzyseg run` does. `caller` calls each stage."""
    with open_run(request, progress, caller) as (inputs, destination, context):
        return finish_run(inputs, destination, context)


def finish_run(inputs: Inputs, destination: Destination, context: Context) -> EvaluatedMap:
    scene_fit = fit_scene(inputs, context)
    if not inputs.model:
        context.tell(*check_new_fit(scene_fit.model, inputs.previous, destination.outputs.folder))
    scene_map, context = map_scene(inputs, scene_fit, context)
    return deliver(scene_map, inputs, destination, context)


def open_in_memory(
    request: Request, makes: JobKind, progress: Progress = no_progress
) -> tuple[Inputs, Context]:
    """The checked inputs, and a context that keeps every layer in memory."""
    executor = configured_executor(count_workers(request.resources), progress)
    inputs = request.open(executor.local)
    if makes != "model" and executor.scheduler is None and not request.resources.scheduler:
        inputs = replace(inputs, mosaic=fetching_ahead(inputs.mosaic, is_read_whole=True))
    context = Context(request.resources, executor, reserved=reserved_for(inputs, request.out))
    model = inputs.model.settings if inputs.model else None
    applied = request.applied + ("evaluate",) * request.has_truth
    context.tell(*unused_settings(request.params, makes, model, applied, bool(inputs.examples)))
    if inputs.model and request.params.segment.classes not in ("auto", inputs.classes):
        context.tell(f"The model has {inputs.classes} classes, so segment.classes is not used.")
    return inputs, context


@contextmanager
def open_run(
    request: Request, progress: Progress = no_progress, caller: StageCaller = call_directly
) -> Iterator[tuple[Inputs, Destination, Context]]:
    """Refuse what is bound to fail, then hold `--out` for as long as the stages run."""
    inputs, context = open_in_memory(request, "files", progress)
    mosaic, resources, out = inputs.mosaic, request.resources, folder_at(request.out)
    plan_tiles(mosaic.grid, len(mosaic.band_names), NO_REACH, resources, mosaic.read_memory)
    with ExitStack() as stack:
        workspace = stack.enter_context(open_workspace(out))
        hashes = request.hashes or ContentHashes(workspace.folder / "hashes")
        provenance = Provenance.begin(request, mosaic, hashes)
        outputs = RunOutputs(out, provenance.files)
        outputs.check(output_names(inputs))
        executor = context.executor
        if resources.scheduler:
            executor = replace(
                executor, scheduler=stack.enter_context(connect(resources.scheduler))
            )
        if executor.scheduler is not None:
            leave_probe(workspace.scratch)
            guard = partial(prepare_worker, workspace.scratch, resources.device)
            executor = replace(executor, guard=guard)
            executor.run(bool, range(executor.workers), "Checking workers")
        provenance.start_hashing(executor)
        key = _labelling_key(request, inputs)
        checkpoint = workspace.checkpoint(key, provenance.scene_stamps, hashes)
        resumed = bool(checkpoint.read_fit())
        check_disk(mosaic, inputs.params, inputs.classes, out, resumed, bool(executor.client))
        context = replace(context, executor=executor, checkpoint=checkpoint, caller=caller)
        context.tell(*mosaic.notes)
        yield inputs, Destination(outputs, workspace, provenance), context


def _labelling_key(request: Request, inputs: Inputs) -> str:
    """Changes with all that decides the raw labels, except the files' content.

    `Workspace.checkpoint` compares that, without having to hash it first.
    """
    mosaic = inputs.mosaic
    return freshness_key(
        inputs.params,
        [model and model.model_dump_json() for model in (inputs.model, inputs.previous)],
        inputs.examples and inputs.examples.identity,
        (mosaic.grid, mosaic.band_names),
        [source if is_url(source) else Path(source).name for source in mosaic.sources],
        (request.mosaic_identity(), request.resources.device, versions()),
        raw_labels=True,
    )
