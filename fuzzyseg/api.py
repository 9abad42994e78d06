"""The Python interface for images whose labels fit in memory."""

import logging
from functools import partial
from typing import Any

import numpy as np

from fuzzyseg.core.errors import InputError
from fuzzyseg.core.grid import Spacing
from fuzzyseg.core.mosaic import Mosaic
from fuzzyseg.io import as_mosaic, like_input
from fuzzyseg.io.arrays import ArrayMosaic, GpuMosaic, is_on_gpu
from fuzzyseg.kernels import kernels_for
from fuzzyseg.params import Params
from fuzzyseg.params.keywords import read_keywords
from fuzzyseg.params.resources import Resources
from fuzzyseg.postprocess import check, postprocess
from fuzzyseg.result import Result
from fuzzyseg.segmentation.exact import iterate_whole_mosaic
from fuzzyseg.segmentation.labelling import Labeller
from fuzzyseg.segmentation.model import FittedModel
from fuzzyseg.segmentation.scene import adapt, sample_scene
from fuzzyseg.segmentation.tiled import label_tile
from fuzzyseg.segmentation.training import Training
from fuzzyseg.tiling.layers import ClassMap, MemoryStore
from fuzzyseg.tiling.planning import count_workers, plan_tiles, require_memory
from fuzzyseg.tiling.runner import Runner
from fuzzyseg.tiling.tiles import Tiles

log = logging.getLogger("fuzzyseg")


class Model(FittedModel):
    """Fitted classes, and the steps that lead to them. `save` and `load` use `model.json`."""

    def predict(
        self,
        image: Any,
        *,
        band_axis: int | None = 0,
        spacing: Spacing | None = None,
        **options: Any,
    ) -> Result:
        """Label an image with these classes. The arguments are those of `segment`."""
        params, resources = read_keywords(options, frozen=self.settings)
        resources = _suited(resources, image)
        mosaic = as_mosaic(image, params.input, band_axis, spacing)
        self.check_bands(mosaic)
        model = self.model_copy(update={"settings": params.segment})
        if any(step.per_scene for step in model.steps):
            model = adapt(model, sample_scene(model, mosaic, params.seed, _runner(resources)))
        return _label(image, _labeller(mosaic, model, resources), params, resources)


def fit(
    image: Any,
    classes: int | str | None = None,
    *,
    band_axis: int | None = 0,
    spacing: Spacing | None = None,
    **options: Any,
) -> Model:
    """Find an image's classes without labelling it. The arguments are those of `segment`."""
    params, resources = read_keywords(options, classes=classes)
    resources = _suited(resources, image)
    mosaic = as_mosaic(image, params.input, band_axis, spacing)
    return _public(_train(mosaic, params, resources).model)


def segment(
    image: Any,
    classes: int | str | None = None,
    *,
    band_axis: int | None = 0,
    spacing: Spacing | None = None,
    **options: Any,
) -> Result:
    """Find an image's classes, and label every pixel.

    Parameters
    ----------
    image : array, CuPy array, DataArray, path or list of paths
        `(y, x)` or `(band, y, x)`. NaN and masked values are nodata. It is never modified.
    classes : int or "auto", optional
        Chosen from the data if not given.
    band_axis : int or None
        -1 for a photograph's `(y, x, band)`; None for a `(z, y, x)` volume.
    spacing : (z, y, x), optional
        A volume's voxel size in millimetres.
    **options
        Any parameter by its last name, such as `method="flicm"`, `window=5` or `min_size=8`;
        a whole section, such as `features={"lab": 1}`; `params`, a file or a mapping; `preset`;
        `tile`, `workers` or `memory`, which never change the result; and `device`.

    Raises
    ------
    InputError
        A `ValueError` that names the bad input and the way out.
    """
    params, resources = read_keywords(options, classes=classes)
    resources = _suited(resources, image)
    mosaic = as_mosaic(image, params.input, band_axis, spacing)
    check(params.postprocess, None, mosaic.grid)
    return _label(image, _train(mosaic, params, resources), params, resources)


def _suited(resources: Resources, image: Any) -> Resources:
    """Refuses a device that is missing, and leaves an image on a GPU to that GPU."""
    if resources.scheduler:
        raise InputError("A cluster cannot fill an array in this process. Use fuzzyseg.run.")
    if is_on_gpu(image) and "device" not in resources.model_fields_set:
        resources = resources.model_copy(update={"device": "cuda"})
    kernels_for(resources.device)
    if is_on_gpu(image) and resources.device == "cuda":
        # There is no reading to overlap, and only this thread knows the caller's GPU and stream.
        return resources.model_copy(update={"workers": 1})
    return resources


def _labeller(mosaic: Mosaic, model: FittedModel, resources: Resources) -> Labeller:
    home = resources.device if isinstance(mosaic, GpuMosaic) else "cpu"
    return Labeller(mosaic, model, resources.device, home=home)


def _runner(resources: Resources) -> Runner:
    return Runner(count_workers(resources))


def _public(model: FittedModel) -> Model:
    return Model.model_construct(**dict(model))


def _train(mosaic: Mosaic, params: Params, resources: Resources) -> Labeller:
    # Threads only slow down the copying of patches that are already in memory.
    runner = Runner() if isinstance(mosaic, ArrayMosaic) else _runner(resources)
    model = Training.start([mosaic], params, runner).denoise().normalise().fit(resources.device)
    for note in (*mosaic.notes, *model.notes):
        log.warning(note)
    labeller = _labeller(mosaic, model, resources)
    if not params.segment.exact:
        return labeller
    require_memory(8 * model.classes * mosaic.grid.size, resources)
    home = kernels_for(labeller.home)
    scratch = MemoryStore(Tiles(mosaic.grid.shape, mosaic.grid.shape), home.zeros, home.to_device)
    return iterate_whole_mosaic(labeller, scratch, _runner(resources))


def _label(image: Any, labeller: Labeller, params: Params, resources: Resources) -> Result:
    grid = labeller.mosaic.grid
    check(params.postprocess, labeller.model.classes, grid)

    def run(with_memberships: bool) -> ClassMap:
        plan = plan_tiles(grid, labeller.planes, labeller.halo, resources)
        home, runner = kernels_for(labeller.home), Runner(plan.workers)
        store, classes = MemoryStore(plan.tiles, home.zeros, home.to_host), labeller.model.classes
        require_memory(grid.size * (6 + 4 * classes * with_memberships), resources)
        raw = ClassMap(
            plan.tiles,
            classes,
            store.create("labels", np.uint8),
            store.create_fractions("confidence"),
            store.create_fractions("memberships", classes) if with_memberships else None,
        )
        runner.run(partial(label_tile, labeller, raw), plan.tiles, "Segmenting")
        on_host = MemoryStore(plan.tiles)
        return postprocess(raw, params.postprocess, grid, on_host, on_host, runner, labeller)

    def shaped(layer: Any) -> np.ndarray:
        values = layer.array
        return like_input(image, values if grid.is_volume else values[..., 0, :, :], grid)

    # The caller may change an array later, so its memberships cannot wait.
    final = run(
        with_memberships=isinstance(labeller.mosaic, ArrayMosaic) or params.output.memberships
    )
    return Result(
        shaped(final.labels),
        shaped(final.confidence),
        _public(labeller.model),
        labeller.mosaic,
        lambda: shaped(final.memberships or run(with_memberships=True).memberships),
        params,
    )
