"""What `fuzzyseg change` does: the change map and, given classes, what changed into what."""

from dataclasses import replace
from typing import Any

from fuzzyseg.chain.delivery import deliver
from fuzzyseg.chain.mapping import fit_scene, map_scene
from fuzzyseg.chain.request import Request, loaded
from fuzzyseg.chain.run import open_in_memory, open_run, run
from fuzzyseg.commands.change import change_request, is_change_model
from fuzzyseg.commands.date_classes import label_dates
from fuzzyseg.commands.transitions import map_transitions, transition_files
from fuzzyseg.examples.reading import as_list
from fuzzyseg.execute.executor import Progress, no_progress
from fuzzyseg.params import Params
from fuzzyseg.params.unused import FITTING
from fuzzyseg.report.evaluated import EvaluatedMap

OF_THE_CLASSES: dict[str, Any] = dict.fromkeys(FITTING, True) | {
    "output": {"names", "colours"},
    "postprocess": {"merge"},
}
"""When the dates are classified too, these parameters apply to that and not to the change map."""
OF_BOTH: dict[str, Any] = {"seed": True, "input": True, "change": True, "evaluate": True}


def run_change(
    request: Request, after: Any, count_is_given: bool = False, progress: Progress = no_progress
) -> EvaluatedMap:
    """`request` holds the earlier date.

    Two classes in a file of parameters describe the change map itself, unless `count_is_given`.
    """
    model, segment = loaded(request.model), request.params.segment
    class_model = None if model is None or is_change_model(model) else model
    has_count = "classes" in segment.model_fields_set and (count_is_given or segment.classes != 2)
    if not (class_model or has_count or as_list(request.examples)):
        return run(change_request(request, after), progress)

    own = _chosen(request.params, exclude=OF_THE_CLASSES)
    changes = change_request(replace(request, params=own, examples=None), after)
    before, later = changes.image.compared
    params = _chosen(request.params, include=OF_THE_CLASSES | OF_BOTH)
    given = {"model": class_model, "examples": request.examples}
    classes = Request(before, "", params, request.resources, **given, applied=tuple(OF_BOTH))
    class_inputs, _ = open_in_memory(classes, "model")
    with open_run(changes, progress) as (inputs, destination, context):
        destination.outputs.check(transition_files(before.grid))
        model, labellers = context.stage(label_dates)(class_inputs, later, context)
        scene_map, context = map_scene(inputs, fit_scene(inputs, context), context)
        where = inputs.zones, destination.workspace.files, context
        found = context.stage(map_transitions)(scene_map.final, model, labellers, *where)
        recorded = replace(request, image=changes.image, dates=changes.dates)
        provenance = replace(destination.provenance, request=recorded)
        destination = replace(destination, provenance=provenance, transitions=found)
        return deliver(scene_map, inputs, destination, context)


def _chosen(params: Params, **which: Any) -> Params:
    return Params.model_validate(params.model_dump(exclude_unset=True, **which))
