"""The Python interface. Its docstrings become docs/api.md."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fuzzyseg.chain import run as chain
from fuzzyseg.chain.context import Context
from fuzzyseg.chain.delivery import deliver
from fuzzyseg.chain.lazy import lazy_map
from fuzzyseg.chain.mapping import assessed, fit_scene, map_scene, sample
from fuzzyseg.chain.request import Inputs, Request
from fuzzyseg.commands.change_run import run_change
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import configured_executor
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.fitting.adapt import SampledScene
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import like_input
from fuzzyseg.io.readers.arrays import is_in_memory, is_lazy, is_on_gpu, on_host
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.keywords import read_keywords
from fuzzyseg.params.options import Options
from fuzzyseg.params.unused import Product
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryLayer, Recoded


def segment(image: Any, classes: int | str | None = None, **options: Unpack[Options]) -> "Result":
    """Find an image's classes, and label every pixel.

    Parameters
    ----------
    image : array, DataArray, Dataset, Pillow or nibabel image, path or list of paths
        An array is `(y, x)` or `(band, y, x)`, from NumPy, Dask, Zarr or CuPy. NaN and masked
        values are nodata. It is never modified.
    classes : int or "auto", optional
        Chosen from the data if not given.
    band_axis : int or None
        0 if not given; -1 for a photograph's `(y, x, band)`; None for a `(z, y, x)` volume.
    spacing : (z, y, x), optional
        A volume's voxel size in millimetres.
    examples : path, array or a list of those, optional
        Your own classes, which are then learnt instead of found: a file of points or polygons, a
        table or a raster; or an array of class numbers, with 0 for none.
    mask : path, array or geometries, optional
        The area of interest: a file of polygons or a raster; an array that is true inside it;
        or shapely geometries in the image's CRS, or a GeoDataFrame in any.
    params : path or mapping, optional
        Parameters, as in `params.yaml`. Keywords override them, and they override `preset`.
    **options
        Any parameter by its last name, such as `method="flicm"`, `window=5` or `min_size=8`;
        a whole section, such as `features={"lab": 1}`; `preset`; `device`; and `tile`, `workers`
        or `memory`, which never change the result.

    Returns
    -------
    Result
        Its arrays are lazy if the image is backed by Dask. The fit reads its sample at once.

    Raises
    ------
    InputError
        A `ValueError` that names the bad input and the way out.

    References
    ----------
    The default, `hmrf`, is a mixture of Student-t classes under a hidden Markov random field.
    `fcm` follows Bezdek (1981), `enfcm` Szilágyi et al. (2003), `flicm` Krinidis and Chatzis
    (2010), and `frfcm` Lei et al. (2018).
    """
    request = _request(image, classes, options)
    inputs, context = _open(request, "arrays")
    return Result.of(request, inputs, fit_scene(inputs, context), context)


def fit(image: Any, classes: int | str | None = None, **options: Unpack[Options]) -> "Model":
    """Find an image's classes without labelling it.

    Parameters
    ----------
    image, classes, **options
        As in `segment`.

    Returns
    -------
    Model
    """
    return _public(fit_scene(*_open(_request(image, classes, options), "model")).model)


def run(
    inputs: Any,
    out: str | Path,
    classes: int | str | None = None,
    *,
    truth: str | Path | None = None,
    zones: Any = None,
    model: "str | Path | Model | None" = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Map an image of any size into a folder, as `fuzzyseg run` does.

    Parameters
    ----------
    inputs : path, URL, a list of them, or anything else that `segment` takes
    out : path or `s3://` URL
        The folder for the results.
    truth : path, optional
        A raster, polygons or points to score the map against.
    zones : path, GeoDataFrame, GeoJSON or geometries, optional
        Polygons to sum the classes' areas by, into `zones.csv`.
    model : Model or path, optional
        Label with it, instead of fitting one.
    classes, **options
        As in `segment`, and `scheduler`, the address of a Dask scheduler.

    Returns
    -------
    dict
        What `metrics.json` holds.
    """
    request = replace(_request(inputs, classes, options), out=out, truth=truth, model=model)
    return chain.run(replace(request, zones=zones)).metrics


def change(
    before: Any,
    after: Any,
    out: str | Path,
    classes: int | str | None = None,
    *,
    truth: str | Path | None = None,
    zones: Any = None,
    model: "str | Path | Model | None" = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Map the change between two dates into a folder, as `fuzzyseg change` does.

    Parameters
    ----------
    before, after : anything that `run` takes
        The map lies on the grid of `before`. Class 1 is unchanged, and class 2 changed.
    classes, examples, model : optional
        Any of them gives classes, and so also says what changed into what. `model` may instead be
        that of an earlier change map, whose threshold it keeps.
    out, truth, zones, **options
        As in `run`.

    Returns
    -------
    dict
        What `metrics.json` holds.
    """
    request = replace(_request(before, classes, options), out=out, truth=truth, model=model)
    return run_change(replace(request, zones=zones), after, classes is not None).metrics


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
        request = _request(image, None, options, self)
        model = self
        if options.get("sweeps") or options.get("segment"):
            settings = self.settings.model_copy(update={"sweeps": request.params.segment.sweeps})
            model = self.model_copy(update={"settings": settings})
        request = replace(request, model=model)
        inputs, context = _open(request, "arrays")
        may_match = model.reference and inputs.params.normalize.match == "auto"
        if is_lazy(image) and not (may_match or any(step.per_scene for step in model.steps)):
            return Result.of(request, inputs, SceneFit(model.named(inputs.params), ()), context)
        return Result.of(request, inputs, fit_scene(inputs, context), context)


@dataclass(frozen=True, eq=False)
class Result:
    """A class map. It pickles, and draws itself in a notebook.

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
    _memberships: Any = field(repr=False)
    """None until they are asked for."""
    _request: Request = field(repr=False)
    _inputs: Inputs = field(repr=False)
    _fit: SceneFit = field(repr=False)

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
        return cls(labels, confidence, _public(fitted.model), memberships, request, inputs, fitted)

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

    def save(
        self, out: str | Path, *, truth: str | Path | None = None, zones: Any = None
    ) -> dict[str, Any]:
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
        with chain.open_run(replace(request, zones=zones, mask=None)) as (
            inputs,
            destination,
            context,
        ):
            drawn = sample(replace(inputs, model=self._fit.model), context)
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

    def _repr_html_(self) -> str | None:
        """None for a lazy result, which drawing would compute."""
        if is_lazy(self.labels):
            return None
        from fuzzyseg.report.notebook import notebook_view

        class_map, legend = self._class_map(), self.model.legend
        return notebook_view(self.mosaic, class_map, legend, self.model)


def _request(
    image: Any, classes: int | str | None, options: Options, fitted: Model | None = None
) -> Request:
    given: dict[str, Any] = dict(options)
    layout: dict[str, Any] = {
        name: given.pop(name) for name in ("band_axis", "spacing") if name in given
    }
    if not isinstance(given.get("mask"), str | Path):
        layout["mask"] = given.pop("mask", None)
    layout["examples"] = given.pop("examples", None)
    params, resources = read_keywords(given, classes, is_fitted=fitted is not None)
    wants_cpu = resources.device == "cpu" and "device" in resources.model_fields_set
    if is_on_gpu(image) and not wants_cpu:
        # There is no reading to overlap, and only this thread knows the caller's stream.
        resources = resources.model_copy(update={"device": "cuda", "workers": 1})
    return Request(image, "", params, resources, **layout)


def _open(request: Request, makes: Product) -> tuple[Inputs, Context]:
    if request.resources.scheduler:
        raise InputError(
            "`scheduler` is for fuzzyseg.run. To label on a cluster from here, first make a "
            "dask.distributed Client."
        )
    inputs, context = chain.open_in_memory(request, makes)
    return inputs, replace(context, home=context.backend) if is_on_gpu(request.image) else context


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


def _public(model: FittedModel) -> Model:
    return Model.model_construct(**dict(model))
