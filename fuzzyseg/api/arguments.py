"""From the arguments of a Python call to a request, and its open inputs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzyseg.chain import run as chain
from fuzzyseg.chain.context import Context
from fuzzyseg.chain.request import Inputs, Request
from fuzzyseg.errors import InputError
from fuzzyseg.io.readers.arrays import is_on_gpu
from fuzzyseg.params.keywords import read_keywords
from fuzzyseg.params.options import Options
from fuzzyseg.params.unused import JobKind


def request_for(
    image: Any, classes: int | str | None, options: Options, is_fitted: bool = False
) -> Request:
    given: dict[str, Any] = dict(options)
    layout: dict[str, Any] = {
        name: given.pop(name) for name in ("band_axis", "spacing") if name in given
    }
    for name in ("mask", "area"):
        if not isinstance(given.get(name), str | Path):
            layout[name] = given.pop(name, None)
    layout["examples"] = given.pop("examples", None)
    params, resources = read_keywords(given, classes, is_fitted=is_fitted)
    wants_cpu = resources.device == "cpu" and "device" in resources.model_fields_set
    if is_on_gpu(image) and not wants_cpu:
        # There is no reading to overlap, and only this thread knows the caller's stream.
        resources = resources.model_copy(update={"device": "cuda", "workers": 1})
    return Request(image, "", params, resources, **layout)


def open_request(request: Request, makes: JobKind) -> tuple[Inputs, Context]:
    if request.resources.scheduler:
        raise InputError(
            "`scheduler` is for fuzzyseg.run. To label on a cluster from here, first make a "
            "dask.distributed Client."
        )
    inputs, context = chain.open_in_memory(request, makes)
    return inputs, replace(context, home=context.backend) if is_on_gpu(request.image) else context
