"""Scoring a class map that is already a file, ours or another tool's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.named import own_classes
from fuzzyseg.evaluate.scoring import score
from fuzzyseg.evaluate.truth import open_truth
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import open_codes
from fuzzyseg.io.coded_raster import CodedRaster, reading_tiles
from fuzzyseg.model import FittedModel
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.store.layers import ClassMap


def evaluate_files(
    labels: str | Path,
    truth: str | Path,
    params: EvaluateParams | None = None,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """The metrics of `score`. A run's labels, left in its folder, score as they did in the run."""
    params, executor = params or EvaluateParams(), executor or Executor()
    class_map, grid, ids = open_class_map(labels, executor)
    opened = open_truth(truth, grid, params, executor)
    known = None
    if class_map.confidence is not class_map.labels:
        with suppress(InputError):
            model = FittedModel.load(Path(labels).with_name("model.json"))
            # A class without a pixel is not among the file's.
            places = {number: at for at, number in enumerate(ids, 1)}
            numbers = model.legend.numbers
            known = {
                name: places.get(numbers[at - 1], 0) for name, at in own_classes(model).items()
            }
    return score(class_map, opened, grid, params, executor, ids, known)


def open_class_map(
    labels: str | Path, executor: Executor
) -> tuple[ClassMap, Grid, list[int | str]]:
    """With the value that each of its classes, counted from 1, has in the file."""
    mosaic = open_codes(labels)
    confidence = _confidence_beside(Path(labels), mosaic.grid)
    # NIfTI cannot declare nodata, but in a run's labels it is always 0.
    raster = CodedRaster.scan(mosaic, 0 if confidence else None, executor)
    if not len(raster.values):
        raise InputError(f"{mosaic.name} holds only nodata. Give a map with classes in it.")
    class_map = ClassMap(reading_tiles(mosaic), len(raster.values), raster, confidence or raster)
    return class_map, mosaic.grid, [int(name) if name.isdigit() else name for name in raster.names]


@dataclass(frozen=True)
class _StoredLayer:
    """A Zarr array of (z, y, x), or (y, x) for a flat image."""

    array: Any

    def __getitem__(self, box: Box) -> np.ndarray:
        return self.array[box[-self.array.ndim :]].reshape(box.shape)

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        raise TypeError("a finished result is read-only")


def _confidence_beside(labels: Path, grid: Grid) -> _StoredLayer | None:
    """Only the run's confidence tells the pixels it left unassigned from those with no data."""
    store = labels.parent / "result.zarr" / "confidence"
    if not (labels.name.startswith("labels.") and store.is_dir()):
        return None
    import zarr

    array = zarr.open_array(store, mode="r")
    return _StoredLayer(array) if array.shape == grid.shape[-array.ndim :] else None
