"""What the Python interface returns: a model, and a class map."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fuzzyseg.api.arguments import open_request, request_for
from fuzzyseg.chain import run as chain
from fuzzyseg.chain.context import Context
from fuzzyseg.chain.delivery import deliver
from fuzzyseg.chain.lazy import lazy_map
from fuzzyseg.chain.mapping import assessed, fit_scene, map_scene, sample
from fuzzyseg.chain.request import Inputs, Request
from fuzzyseg.execute.executor import configured_executor
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.fitting.adapt import SampledScene
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import like_input
from fuzzyseg.io.readers.arrays import is_in_memory, is_lazy, on_host
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.options import Options
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryLayer, Recoded


class Model(FittedModel):
    """Fitted classes, and the steps that lead to them.

    `model.save(path)` writes `model.json`, and `Model.load(path)` reads it.

    Attributes
    ----------
    classes : int
    centres : array of shape (classes, bands)
        In the input's units.
    band_names : tuple of str
    legend
        The `numbers`, `names` and `colours` of the map's classes, after any merges.
    """

    @classmethod
    def of(cls, fitted: FittedModel) -> "Model":
        return cls.model_construct(**dict(fitted))

    def predict(self, image: Any, **options: Unpack[Options]) -> "Result":
        """Label an image with these classes.

        It checks the bands, matches an optical image's brightness to the model's, and warns if
        the image has drifted from it. Of an image that is backed by Dask, one sample is read at
        once for the match. With `match="never"` none is, unless the model corrects lighting.

        Parameters
        ----------
        image, **options
            As in `segment`. Of the parameters that decide a model, only `sweeps` and `match` may
            be given.

        Returns
        -------
        Result
        """
        request = request_for(image, None, options, is_fitted=True)
        model = self
        if options.get("sweeps") or options.get("segment"):
            settings = self.settings.model_copy(update={"sweeps": request.params.segment.sweeps})
            model = self.model_copy(update={"settings": settings})
        request = replace(request, model=model)
        inputs, context = open_request(request, "arrays")
        may_match = model.reference and inputs.params.normalize.match == "auto"
        if is_lazy(image) and not (may_match or any(step.per_scene for step in model.steps)):
            return Result.of(request, inputs, SceneFit(model.named(inputs.params), ()), context)
        return Result.of(request, inputs, fit_scene(inputs, context), context)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A class map. It pickles, and draws itself in a notebook once it is computed.

    Its arrays have the image's shape without the bands, and are of the image's kind: NumPy, Dask
    or CuPy arrays, or DataArrays with the image's coordinates.

    Attributes
    ----------
    labels : uint8 array
        0 where there is no class, else one of `model.legend.numbers`.
    confidence : float32 array
        The top membership; 0 at nodata.
    model : Model
    """

    labels: Any
    confidence: Any
    model: Model
    _memberships: Any
    """None until they are asked for."""
    _request: Request
    _inputs: Inputs
    _fit: SceneFit

    @classmethod
    def of(cls, request: Request, inputs: Inputs, fitted: SceneFit, context: Context) -> "Result":
        image, mosaic = request.image, inputs.mosaic
        if is_lazy(image):
            arrays = lazy_map(inputs, fitted, context)
        else:
            # The caller may change an array later, so its memberships cannot wait.
            at_once = is_in_memory(mosaic) or inputs.params.output.memberships
            arrays = _map_in_memory(inputs, fitted, context, at_once)
        labels, confidence, memberships = (_like(image, mosaic, each) for each in arrays)
        # The mosaic holds a NumPy image already, and a pickle would hold it twice.
        request = replace(request, image=None) if isinstance(image, np.ndarray) else request
        return cls(labels, confidence, Model.of(fitted.model), memberships, request, inputs, fitted)

    @property
    def mosaic(self) -> Mosaic:
        return self._inputs.mosaic

    @property
    def params(self) -> Params:
        return self._inputs.params

    @cached_property
    def memberships(self) -> Any:
        """`(class, …)` float32 that sum to 1 over the classes; 0 at nodata.

        For files they are computed on first use, as they can be very large.
        """
        if self._memberships is not None:
            return self._memberships
        resources = self._request.resources
        context = Context(resources, configured_executor(count_workers(resources)))
        context.notes.extend(self.mosaic.notes)
        planes = _map_in_memory(self._inputs, self._fit, context, memberships=True)[2]
        return _like(self._request.image, self.mosaic, planes)

    def compute(self) -> "Result":
        """The same map with its labels and confidence in memory, computed together.

        The memberships of a lazy result stay lazy.

        Returns
        -------
        Result
        """
        import dask

        labels, confidence = dask.compute(self.labels, self.confidence)
        return replace(self, labels=labels, confidence=confidence)

    def save(self, out: str | Path, *, truth: Any = None, zones: Any = None) -> dict[str, Any]:
        """Write the folder that `fuzzyseg run` writes.

        The image is read again, for the classes' spectra and the report. A lazy result is
        labelled tile by tile on the way, so it need not fit in memory.

        Parameters
        ----------
        out, truth, zones
            As in `run`.

        Returns
        -------
        dict
            What `metrics.json` holds.
        """
        sections = tuple(Params.model_fields)  # What did not apply has been said.
        request = replace(self._request, image=self.mosaic, out=out, truth=truth, applied=sections)
        request = replace(request, zones=zones, mask=None, area=None)
        with _not_repeating(self._fit.notes), chain.open_run(request) as opened:
            inputs, destination, context = opened
            # This process still caches the chunks of a lazy image that the fit has sampled.
            executor = context.executor.local if is_lazy(self._request.image) else context.executor
            drawn = sample(
                replace(inputs, model=self._fit.model), replace(context, executor=executor)
            )
            assert isinstance(drawn, SampledScene)
            scene_fit = assessed(self._fit, drawn.sample, inputs)
            context.tell(*scene_fit.notes)
            scene_map, context = map_scene(inputs, scene_fit, context)
            if not is_lazy(self.labels):
                # These very labels are saved, even if they or the image have been edited since.
                own, final = self._class_map(), scene_map.final
                labels = context.scratch("own", final.tiles).create("labels", np.uint8)
                for box in final.tiles:
                    labels[box] = own.labels[box]
                scene_map = replace(scene_map, final=replace(final, labels=labels))
            return deliver(scene_map, inputs, destination, context).metrics

    def _class_map(self) -> ClassMap:
        shape, arrays = self.mosaic.grid.shape, (self.labels, self.confidence)
        labels, confidence = (MemoryLayer(on_host(array).reshape(shape)) for array in arrays)
        legend = self.model.legend
        counted = Recoded(labels, legend.counted)
        return ClassMap(Tiles(shape, shape), len(legend.names), counted, confidence)

    def __repr__(self) -> str:
        size = " × ".join(f"{side:,}" for side in self.labels.shape)
        described = f"{self.model.method} map of {size}: {', '.join(self.model.legend.names)}"
        if is_lazy(self.labels):
            return f"<lazy {described}. .compute() draws it, and .save(folder) writes it>"
        return f"<{described}>"

    def _repr_html_(self) -> str | None:
        """None for a lazy result, which drawing would compute."""
        if is_lazy(self.labels):
            return None
        from fuzzyseg.report.notebook import notebook_view

        class_map, legend = self._class_map(), self.model.legend
        return notebook_view(self.mosaic, class_map, legend, self.model)


def _map_in_memory(
    inputs: Inputs, scene_fit: SceneFit, context: Context, memberships: bool
) -> tuple[Any, Any, Any]:
    output = inputs.params.output.model_copy(update={"memberships": memberships})
    inputs = replace(inputs, params=inputs.params.model_copy(update={"output": output}))
    final: Any = map_scene(inputs, scene_fit, context)[0].final
    labels, legend = final.labels.array, scene_fit.model.legend
    labels = legend.numbered(on_host(labels)) if legend.renumbers else labels
    return labels, final.confidence.array, final.memberships and final.memberships.array


def _like(image: Any, mosaic: Mosaic, values: Any) -> Any:
    if values is None:
        return None
    return like_input(image, values if mosaic.grid.is_volume else values[..., 0, :, :], mosaic.grid)


@contextmanager
def _not_repeating(notes: Collection[str]) -> Iterator[None]:
    """Keep notes that the user has seen out of the log. They still go into the report."""

    def is_new(record: logging.LogRecord) -> bool:
        return record.msg not in notes

    logger = logging.getLogger("fuzzyseg")
    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
