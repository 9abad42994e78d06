"""What drawing the sample and fitting will hold, known before either starts.

The sample's size decides the result, so a limit can only drop threads or refuse the job.
"""

from dataclasses import dataclass

from fuzzyseg.chain.request import Inputs
from fuzzyseg.errors import InputError
from fuzzyseg.execute.planning import (
    CACHE_BYTES,
    COMPILER_BYTES,
    count_workers,
    memory_limit,
    readable,
)
from fuzzyseg.fitting.fit_sample import POINTS
from fuzzyseg.fitting.sampling import sample_size
from fuzzyseg.fitting.training import sample_margin
from fuzzyseg.geometry.box import add_reaches
from fuzzyseg.io.locations import is_url
from fuzzyseg.params.features import FeatureParams
from fuzzyseg.params.resources import Resources
from fuzzyseg.preprocess import recipe
from fuzzyseg.preprocess.descriptors import levels_for, reach_of
from fuzzyseg.preprocess.scaling import MOST_AUTO_COMPONENTS, MOST_PLAIN_BANDS

BASE_BYTES = 240_000_000
"""The interpreter and the libraries that every run loads."""
CLASSIFIER_BYTES = 70_000_000
"""The libraries and kernels that only examples need."""
BUCKET_BYTES = 90_000_000
"""The libraries that talk to S3, and the parts of an upload."""
FETCHING_BYTES = 110_000_000
"""The threads that read a remote input, each with its connection and a few blocks."""
# Bytes for each pixel of the sample, as `benchmarks/memory.py` measures them.
PER_CLUSTERED_PLANE = 9
PER_FEATURE = 18
PER_CLASS = 26
PER_CLASS_AND_POINT = 20


@dataclass(frozen=True)
class FitPlan:
    workers: int
    """For reading the sample."""
    memory: int
    """The process's projected peak, in bytes."""


def plan_fit(inputs: Inputs, resources: Resources, reserved: int = 0, scenes: int = 1) -> FitPlan:
    """`reserved` is what the process holds for other ends. Several `scenes` share one sample."""
    mosaic, params, model = inputs.mosaic, inputs.params, inputs.model
    grid, bands = mosaic.grid, len(mosaic.band_names)
    settings, classes = model.settings if model else params.segment, inputs.classes
    classes = len(settings.centres or ()) or settings.max_classes if classes == "auto" else classes
    if model:
        reaches = [step.reach(grid) for step in model.steps]
        planes = model.scaled_centres.shape[1]
        features = 0 if model.keeps_units else len(model.scaling.offsets)
    else:
        reaches = [recipe.margin(params.features, grid)]
        reaches += [reach_of(levels_for(grid), grid)] if inputs.examples else []
        features = _features(params.features, bands)
        planes = _clustered(features or bands, params.normalize.components)
    margin = sample_margin(settings, add_reaches(*reaches), grid)
    pixels = sample_size(grid, bands, margin, scenes)
    points = min(POINTS, pixels)

    stored = 2 * pixels * bands * mosaic.dtype.itemsize
    preparing = pixels * (4 * bands + PER_FEATURE * features)
    per_class = PER_CLASS * pixels + PER_CLASS_AND_POINT * points
    fitting = pixels * PER_CLUSTERED_PLANE * planes + per_class * int(classes)
    cached = min(CACHE_BYTES, grid.size * bands * mosaic.dtype.itemsize)
    held = BASE_BYTES + reserved + cached + stored + max(preparing, fitting)

    threads, limit = count_workers(resources), memory_limit(resources)
    for workers in [threads] if resources.workers else range(threads, 0, -1):
        plan = FitPlan(workers, held + workers * mosaic.read_memory)
        if plan.memory + COMPILER_BYTES <= limit:
            break
    if plan.memory <= limit:
        return plan
    raise InputError(
        f"Fitting {classes} classes to {bands} bands needs {readable(plan.memory)} of memory, and "
        f"the limit is {readable(limit)}. Allow more with --memory, or use fewer classes, bands, "
        "features or --workers."
    )


def reserved_for(inputs: Inputs, out: object) -> int:
    """What a job of this kind holds, whatever its size."""
    has_bucket = any(str(place).startswith("s3://") for place in (*inputs.mosaic.sources, out))
    has_classifier = bool(inputs.examples or (inputs.model and inputs.model.classifier))
    fetching = FETCHING_BYTES * any(map(is_url, inputs.mosaic.sources))
    return BUCKET_BYTES * has_bucket + CLASSIFIER_BYTES * has_classifier + fetching


def _features(params: FeatureParams, bands: int) -> int:
    """About how many planes the filters and features make, or 0 if there are none."""
    filters = params.bias_field, params.median, params.gaussian, params.bilateral, params.clahe
    if not (params.is_derived or any(filters)):
        return 0
    banded = 1, params.mean, params.deviation, params.gradient
    others = params.lab, params.grey, params.orientation, params.coordinates, params.spots
    return bands * sum(map(bool, banded)) + 3 * sum(map(bool, others)) + len(params.differences)


def _clustered(planes: int, components: int | str) -> int:
    if components == "auto":
        return planes if planes <= MOST_PLAIN_BANDS else MOST_AUTO_COMPONENTS
    return int(components) or planes
