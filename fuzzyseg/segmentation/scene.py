"""A frozen model meeting a scene."""

from fuzzyseg.core.blas import one_blas_thread
from fuzzyseg.core.box import add_reaches
from fuzzyseg.core.mosaic import Mosaic
from fuzzyseg.methods import method_for
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import FittedModel
from fuzzyseg.segmentation.sampling import draw_sample
from fuzzyseg.segmentation.training import sample_margin
from fuzzyseg.segmentation.validity import indices
from fuzzyseg.segmentation.verdict import Verdict
from fuzzyseg.tiling.runner import Runner

DRIFT_SHARE = 0.2
"""A scene has drifted when more than this share of its pixels is unusual for every class."""


def sample_scene(model: FittedModel, mosaic: Mosaic, seed: int, runner: Runner) -> Sample:
    """A raw sample like `Training.raw`, for a model that is already fitted."""
    reach = add_reaches(*(step.reach(mosaic.grid) for step in model.steps))
    return draw_sample([mosaic], seed, sample_margin(model.settings, reach, mosaic.grid), runner)


@one_blas_thread()
def adapt(model: FittedModel, sample: Sample) -> FittedModel:
    """The model with what belongs to a scene, such as its lighting, estimated for this one."""
    if not any(step.per_scene for step in model.steps):
        return model
    steps = []
    for step in model.steps:
        steps.append(step.for_scene(sample))
        sample = sample.after(steps[-1])
    return model.model_copy(update={"steps": tuple(steps)})


@one_blas_thread()
def assess(model: FittedModel, sample: Sample) -> dict[str, float | bool | None]:
    """Validity indices on a raw sample, and whether the scene has drifted from the model."""
    for step in (*model.steps, model.scaling):
        sample = sample.after(step)
    ground = Ground(method_for(model.settings, sample.place.grid), sample, model.scaling, seed=0)
    verdict = Verdict(ground, ground.whole, model.learnt)
    unusual = verdict.unusual_share(model.usual_costs)
    figures = indices(verdict).model_dump(exclude={"classes"}) | {"unusual_share": unusual}
    rounded = {name: value and float(f"{value:.5g}") for name, value in figures.items()}
    return rounded | {"drifted": unusual > DRIFT_SHARE}
