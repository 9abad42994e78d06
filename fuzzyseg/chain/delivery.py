"""From a clean map to a folder of results: export, evaluate, report and publish."""

import json
import logging
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import SceneMap
from fuzzyseg.chain.provenance import Provenance
from fuzzyseg.chain.request import Inputs
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate import Spectra, measure_classes, score
from fuzzyseg.evaluate.coverage import measure_coverage
from fuzzyseg.evaluate.named import own_classes
from fuzzyseg.evaluate.points import write_points
from fuzzyseg.export import export_map, file_names
from fuzzyseg.export.table import write_class_table
from fuzzyseg.legend import Legend
from fuzzyseg.report.evaluated import EvaluatedMap
from fuzzyseg.store.hashing import hash_stream
from fuzzyseg.store.layers import ClassMap, Recoded
from fuzzyseg.store.publish import METRICS, RECORD, RunOutputs
from fuzzyseg.store.result_zarr import GENERATOR, RESULT, moved_to, write_result
from fuzzyseg.store.workspace import Workspace
from fuzzyseg.zones.tables import ZONES, measure_zones

if TYPE_CHECKING:
    from fuzzyseg.report.transitions import Transitions

MODEL = "model.json"
TABLE = "classes.csv"
POINTS = "points.csv"
QUESTIONS = "questions.csv"
REPORT = "report.html"


@dataclass(frozen=True)
class Destination:
    """`--out`, while a run holds it."""

    outputs: RunOutputs
    workspace: Workspace
    provenance: Provenance
    transitions: "Transitions | None" = None
    """For `change` with classes: what changed into what. Its files are in the workspace already."""


def output_names(inputs: Inputs) -> list[str]:
    """The files that `deliver` will replace, so that a run can refuse before its work."""
    output = inputs.params.output
    always = [RESULT, MODEL, METRICS, TABLE, RECORD, *[ZONES] * bool(inputs.zones)]
    return [*file_names(inputs.mosaic.grid, output), *always, *[REPORT] * output.report]


def deliver(scene_map: SceneMap, inputs: Inputs, to: Destination, context: Context) -> EvaluatedMap:
    """Build every file beside `--out`, and then move them in together."""
    stage, legend = context.stage, scene_map.fit.model.legend
    stage(export)(scene_map, legend, inputs, to, context)
    evaluated = stage(evaluate)(scene_map, legend, inputs, to, context)
    stage(report)(evaluated, to)
    return stage(publish)(evaluated, to, context)


def export(
    scene_map: SceneMap, legend: Legend, inputs: Inputs, to: Destination, context: Context
) -> None:
    """Write the model, and the map as a GIS or a viewer opens it."""
    final, grid, files = scene_map.final, inputs.mosaic.grid, to.workspace.files
    output, seed = inputs.params.output, inputs.params.seed
    scene_map.fit.model.save(files / MODEL)
    export_map(final, grid, legend, output, files, context.executor, scene_map.labeller.mosaic)
    if output.points and to.outputs.is_taken(POINTS):
        context.tell(f"{POINTS} is kept as you left it. Move it to draw new points.")
    elif output.points:
        write_points(final, grid, output.points, seed, files / POINTS, context.executor)
    if output.questions:
        _ask(scene_map, inputs, to, context)


def _ask(scene_map: SceneMap, inputs: Inputs, to: Destination, context: Context) -> None:
    """Write the questions, beside any earlier ones that have been answered."""
    from fuzzyseg.examples.questions import choose_questions, described_sample, write_questions

    names = chain([QUESTIONS], (QUESTIONS.replace(".", f"-{at}.") for at in count(2)))
    name = next(name for name in names if not to.outputs.is_taken(name))
    if name != QUESTIONS:
        context.tell(f"{QUESTIONS} is kept as you left it. The new questions are in {name}.")
    model, wanted = scene_map.fit.model, inputs.params.output.questions
    mosaic = scene_map.labeller.mosaic if scene_map.fit.match else inputs.mosaic
    sample = described_sample(mosaic, model, inputs.params, context.executor.local)
    answered = inputs.examples.pixels["pixel"] if inputs.examples else ()
    pixels = choose_questions(sample, wanted, model, answered)
    write_questions(to.workspace.files / name, pixels, inputs.mosaic.grid)


def evaluate(
    scene_map: SceneMap, legend: Legend, inputs: Inputs, to: Destination, context: Context
) -> EvaluatedMap:
    """Measure the classes, and score them if there is truth."""
    mosaic, final, executor = scene_map.labeller.mosaic, scene_map.final, context.executor
    assert scene_map.summary, "a map in Zarr has one"
    spectra = Spectra(mosaic, scene_map.raw.labels, scene_map.summary.moments, scene_map.fit.model)
    metrics = measure_classes(final, mosaic.grid, legend, executor, spectra)
    metrics |= measure_coverage(
        mosaic, final, metrics["pixels"], scene_map.summary.counts, executor
    )
    metrics["validity"] = scene_map.fit.validity
    if match := scene_map.fit.match:
        metrics["match"] = match.model_dump(mode="json")
    if to.transitions:
        metrics["transitions"] = to.transitions.metrics
    if inputs.zones:
        context.tell(*inputs.zones.notes)
        table = to.workspace.files / ZONES
        metrics["zones"] = measure_zones(inputs.zones, final, mosaic.grid, legend, table, executor)
    if inputs.truth:
        scoring = inputs.truth, mosaic.grid, inputs.params.evaluate, executor, legend.numbers
        metrics |= score(final, *scoring, own_classes(scene_map.fit.model))
    if (review := scene_map.fit.model.review) and not inputs.model:
        metrics["examples"] = review.model_dump(mode="json", exclude={"unlike"})
    (to.workspace.files / METRICS).write_bytes(_signed(metrics))
    write_class_table(metrics["classes"], mosaic.band_names, to.workspace.files / TABLE)
    return EvaluatedMap(
        inputs.params,
        inputs.model is not None,
        scene_map.labeller,
        scene_map.raw,
        scene_map.summary,
        final,
        legend,
        metrics,
        context.timings,
        list(map(inputs.command.for_sharing, context.notes)),
        executor,
        inputs.command,
        to.transitions,
    )


def report(evaluated: EvaluatedMap, to: Destination) -> None:
    """Write the page that shows and judges the result."""
    if evaluated.params.output.report:
        from fuzzyseg.report.run import write_report

        diagnosis = write_report(to.workspace.files / REPORT, evaluated)
        if diagnosis.rating:
            rated = "The report's rating is '%s'. %s"
            logging.getLogger("fuzzyseg").info(rated, diagnosis.rating, diagnosis.reason)


def publish(evaluated: EvaluatedMap, to: Destination, context: Context) -> EvaluatedMap:
    """Put the result in `--out`, in place of any earlier one."""
    workspace, final, grid = to.workspace, evaluated.final, evaluated.mosaic.grid
    if changed := to.provenance.changed_files():
        workspace.forget_checkpoint()
        raise InputError(f"{changed[0]} changed during the run. Run again once it is complete.")
    files = sorted(path for path in workspace.files.iterdir() if path.name != RESULT)
    hashes = {path.name: hash_stream(path.open("rb")) for path in files if path.name != RECORD}
    record = to.provenance.record() | {"timings": evaluated.timings, "notes": evaluated.notes}
    (workspace.files / RECORD).write_bytes(_signed(record | {"outputs": hashes}))
    staged = workspace.stage_files()
    # The report holds timings, which would make the store differ from run to run.
    stable = {name: digest for name, digest in hashes.items() if name != REPORT}
    final = _numbered(final, evaluated.legend, context)
    stored = write_result(staged / RESULT, final, grid, evaluated.legend, stable, context.executor)
    workspace.confirm()
    to.outputs.replace(staged, hashes | {RESULT: ""}, workspace.scratch / "retired")
    published = moved_to(to.outputs.folder / RESULT, stored)
    published = replace(published, labels=Recoded(published.labels, evaluated.legend.counted))
    return replace(evaluated, final=published, executor=evaluated.executor.local)


def _numbered(final: ClassMap, legend: Legend, context: Context) -> ClassMap:
    """The map with the user's class numbers in its labels."""
    if not legend.renumbers:
        return final
    labels = context.scratch("numbered", final.tiles).create("labels", np.uint8)
    source = Recoded(final.labels, legend.numbered)
    context.writer.run(partial(source.copy_to, labels), final.tiles.filled, "Numbering")
    return replace(final, labels=labels)


def _signed(content: dict[str, Any]) -> bytes:
    text = json.dumps(GENERATOR | content, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")
