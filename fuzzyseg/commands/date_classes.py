"""One model for two dates, and the labellers that apply it to each in the same light."""

from dataclasses import replace

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import fit_scene, labeller_for
from fuzzyseg.chain.request import Inputs
from fuzzyseg.examples.learner import Learner
from fuzzyseg.fitting.brightness.together import match_together
from fuzzyseg.fitting.training import Training
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic

CLEARLY_FEWER = 0.5
"""Examples describe the later date if they make under this share of the errors there."""


def label_dates(
    inputs: Inputs, after: Mosaic, context: Context
) -> tuple[FittedModel, list[Labeller]]:
    """`inputs` hold the earlier date, and a model, examples or parameters that give the classes."""
    context = replace(context, checkpoint=None, timings={})
    dates, model, params = [inputs.mosaic, after], inputs.model, inputs.params
    dates = [model.bands_of(date) for date in dates] if model else dates
    matched, reference = dates, None
    if params.change.calibrate and (model is None or model.reference):
        matched, reference = match_together(dates, params, context.executor.local, model)
    if any(new is not old for new, old in zip(matched, dates, strict=True)):
        context.tell("The dates' brightness was matched before classifying (normalize.match).")
    if model is None:
        model = _fitted(inputs, matched, context).model_copy(update={"reference": reference})
        context.tell(*model.notes)
    if not params.change.calibrate:
        normalize = params.normalize.model_copy(update={"match": "never"})
        params = params.model_copy(update={"normalize": normalize})
    scenes = [Inputs(date, params, model) for date in matched]
    labellers = [labeller_for(scene, fit_scene(scene, context), context) for scene in scenes]
    return model.named(params), labellers


def _fitted(inputs: Inputs, dates: list[Mosaic], context: Context) -> FittedModel:
    params, examples, executor = inputs.params, inputs.examples, context.executor.local
    if examples is None:
        training = Training.start(dates, params, executor).denoise().normalise()
        return training.fit(context.backend)
    # An example in a new clearing or a flood has its class on the later date only.
    earlier, later = (
        Learner.open([date], params, executor).fit(examples, executor=executor) for date in dates
    )
    is_later = _errors(later) < CLEARLY_FEWER * _errors(earlier)
    context.tell(f"The examples are taken to show the {'later' if is_later else 'earlier'} date.")
    return later if is_later else earlier


def _errors(model: FittedModel) -> float:
    return 1 - ((model.review and model.review.accuracy) or 0)
