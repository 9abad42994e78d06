"""The chain from a mosaic to a folder of results. Each stage takes the job and adds to it.

The first five leave their work in `job.saved`, and return at once when it is already there.
"""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from fuzzyseg.core.errors import InputError
from fuzzyseg.core.legend import Legend
from fuzzyseg.evaluate import Spectra, measure_classes
from fuzzyseg.export import export_map
from fuzzyseg.export.table import write_class_table
from fuzzyseg.jobs.hashing import fingerprint, hash_stream
from fuzzyseg.jobs.job import MODEL, POINTS, REPORT, TABLE, Job, check_class_settings
from fuzzyseg.jobs.outputs import METRICS, RECORD
from fuzzyseg.jobs.result_zarr import GENERATOR, RESULT, write_result
from fuzzyseg.jobs.workspace import Journal, keep_only
from fuzzyseg.postprocess import postprocess as clean_up
from fuzzyseg.segmentation import validity
from fuzzyseg.segmentation.labelling import Labeller, label_mosaic
from fuzzyseg.segmentation.model import FittedModel
from fuzzyseg.segmentation.training import Training
from fuzzyseg.tiling.layers import ClassMap
from fuzzyseg.tiling.planning import plan_tiles
from fuzzyseg.tiling.zarr_store import ZarrStore

Stage = Callable[[Job], None]


def timed(stage: Stage) -> Stage:
    @wraps(stage)
    def with_timing(job: Job) -> None:
        started = time.perf_counter()
        stage(job)
        job.timings[stage.__name__] = round(time.perf_counter() - started, 3)

    return with_timing


@timed
def sample(job: Job) -> None:
    """Read patches from all over the mosaic, unless there is a model already."""
    if MODEL not in job.saved.names():
        job.training = Training.start([job.mosaic], job.params, job.local_runner)


@timed
def denoise(job: Job) -> None:
    """Decide from the sample whether to filter impulses."""
    if job.training:
        job.training = job.training.denoise()


@timed
def normalise(job: Job) -> None:
    """Take the features and their scaling from the sample."""
    if job.training:
        job.training = job.training.normalise()


@timed
def fit(job: Job) -> None:
    """Cluster the sample."""
    if job.training:
        model = job.training.fit(job.request.resources.device, job.previous)
        job.saved.write(MODEL, model.model_dump_json().encode())
        job.training = None
    job.model = FittedModel.model_validate_json(job.saved.read(MODEL) or b"")
    job.tell(*job.model.notes)
    check_class_settings(job.params, job.model.classes, job.mosaic)


@timed
def segment(job: Job) -> None:
    """Label every tile that an earlier run has not."""
    resources, classes = job.request.resources, job.model.classes
    job.labeller = Labeller(job.mosaic, job.model, resources.device)
    job.plan = plan_tiles(job.mosaic.grid, job.labeller.planes, job.labeller.halo, resources)
    job.runner = replace(job.runner, workers=job.plan.workers)

    tiles, with_memberships = job.plan.tiles, job.params.output.memberships
    folder = keep_only(job.saved / "tiles", fingerprint(tiles, with_memberships))
    store = ZarrStore(folder / "raw.zarr", tiles, resume=True)
    job.raw = ClassMap(
        tiles,
        classes,
        store.create("labels", np.uint8),
        store.create_fractions("confidence"),
        store.create_fractions("memberships", classes) if with_memberships else None,
    )
    journal = Journal(folder / "journal")
    job.digest = label_mosaic(job.labeller, job.raw, _scratch(job, "exact"), job.runner, journal)
    job.tell(*job.mosaic.notes)


@timed
def postprocess(job: Job) -> None:
    """Clean the map."""
    stores = _scratch(job, "final"), _scratch(job, "cleaning")
    job.final = clean_up(
        job.raw, job.params.postprocess, job.mosaic.grid, *stores, job.runner, job.labeller
    )
    job.legend = Legend.of(job.final.classes, job.params.output)


@timed
def export(job: Job) -> None:
    """Write the model, and the map as a GIS or a viewer opens it."""
    grid, output, files = job.mosaic.grid, job.params.output, job.workspace.files
    job.model.save(files / MODEL)
    export_map(job.final, grid, job.legend, output, files, job.local_runner)
    if output.points and job.outputs.is_taken(POINTS):
        job.tell(f"{POINTS} is kept as you left it. Move it to draw new points.")
    elif output.points:
        from fuzzyseg.evaluate.points import write_points

        write_points(job.final, grid, output.points, job.params.seed, files / POINTS, job.runner)


@timed
def evaluate(job: Job) -> None:
    """Measure the classes, and score them if there is truth."""
    grid, files = job.mosaic.grid, job.workspace.files
    spectra = Spectra(job.mosaic, job.raw.labels, job.digest.moments)
    job.metrics = measure_classes(job.final, grid, job.legend, job.runner, spectra)
    job.metrics["validity"] = validity.assess(job.mosaic, job.model)
    if job.truth:
        from fuzzyseg.evaluate import score

        job.metrics |= score(job.final, job.truth, grid, job.params.evaluate, job.runner)
    (files / METRICS).write_bytes(_signed(job.metrics))
    write_class_table(job.metrics["classes"], job.mosaic.band_names, files / TABLE)


@timed
def report(job: Job) -> None:
    """Write the page that shows and judges the result."""
    if job.params.output.report:
        pass


@timed
def publish(job: Job) -> None:
    """Put the result in `--out`, in place of any earlier one."""
    workspace = job.workspace
    if changed := job.provenance.changed_files():
        workspace.forget_saved_work()
        raise InputError(f"{changed[0]} changed during the run. Run again once it is complete.")
    files = sorted(path for path in workspace.files.iterdir() if path.name != RESULT)
    hashes = {path.name: hash_stream(path.open("rb")) for path in files if path.name != RECORD}
    record = job.provenance.record() | {"timings": job.timings, "notes": job.notes}
    (workspace.files / RECORD).write_bytes(_signed(record | {"outputs": hashes}))

    staged = workspace.stage_files()
    # The report holds timings, which would make the store differ from run to run.
    stable = {name: digest for name, digest in hashes.items() if name != REPORT}
    write_result(staged / RESULT, job.final, job.mosaic.grid, job.legend, stable)
    job.outputs.replace(staged, hashes | {RESULT: ""}, workspace.scratch / "retired")


STAGES = (sample, denoise, normalise, fit, segment, postprocess, export, evaluate, report, publish)


def _scratch(job: Job, name: str) -> ZarrStore:
    return ZarrStore(job.workspace.scratch / f"{name}.zarr", job.plan.tiles)


def _signed(content: dict[str, Any]) -> bytes:
    text = json.dumps(GENERATOR | content, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")
