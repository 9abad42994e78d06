"""`result.zarr`: the map's layers with their coordinates, laid out for xarray and rioxarray."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.legend import Legend
from fuzzyseg.store.bundles import BundledLayer, ShardedLayer
from fuzzyseg.store.folders import Folder
from fuzzyseg.store.layers import ClassMap
from fuzzyseg.store.zarr_layers import METADATA, ZarrLayer, array_metadata, encode

RESULT = "result.zarr"
FORMAT_VERSION, SHARDED_FORMAT_VERSION = 1, 2
GENERATOR = {"generator": "fuzzyseg"}
LAYERS = ("labels", "confidence", "memberships")
MEMBERS = {METADATA, *LAYERS, "class", "x", "y", "spatial_ref"}


def write_result(
    folder: Folder,
    class_map: ClassMap,
    grid: Grid,
    legend: Legend,
    outputs: dict[str, str],
    executor: Executor,
) -> ClassMap:
    """The map, read from the new store. Its chunks are never decoded.

    They are linked from the stores that hold them. Those of a run that saves few files, on a
    cluster or in a bucket, are joined into shards.
    """
    is_sharded, layers = isinstance(class_map.confidence, BundledLayer), []
    members = _write_coordinates(folder, class_map, grid, legend)
    # CF attributes are how rioxarray finds the CRS.
    placed = {"grid_mapping": "spatial_ref", "coordinates": "spatial_ref"} if grid.transform else {}
    described: dict[str, Any] = {"class_names": legend.names, "class_colours": legend.colours}
    described |= {"class_numbers": legend.numbers} if legend.renumbers else {}
    for name, layer in _layers(class_map).items():
        layers.append(
            ShardedLayer.copy_of(layer, folder, name, executor)
            if is_sharded
            else layer.linked(folder, name)
        )
        members[name] = layers[-1].metadata(placed | (described if name == "labels" else {}))
    for name, metadata in members.items():
        (folder / name).write(METADATA, _as_json(metadata))

    known = {key: value for key, value in asdict(replace(grid, input_pixels=None)).items() if value}
    # Nested values are JSON text, or xarray could not save the dataset as NetCDF.
    nested = {"grid": json.dumps(known), "outputs": json.dumps(outputs)}
    version = SHARDED_FORMAT_VERSION if is_sharded else FORMAT_VERSION
    attributes = {"format_version": version, **nested}
    consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
    group = {"zarr_format": 3, "node_type": "group", "attributes": GENERATOR | attributes}
    folder.write(METADATA, _as_json(group | {"consolidated_metadata": consolidated}))
    return ClassMap(class_map.tiles, class_map.classes, *layers)


def moved_to(folder: Folder, class_map: ClassMap) -> ClassMap:
    """The map that `write_result` returned, once its store has moved."""
    moved = (replace(layer, store=folder) for layer in _layers(class_map).values())
    return ClassMap(class_map.tiles, class_map.classes, *moved)


def read_attributes(folder: Folder) -> dict[str, Any]:
    """Empty unless fuzzyseg wrote the store."""
    with suppress(ValueError, KeyError, TypeError):
        attributes = json.loads(folder.read(METADATA) or b"")["attributes"]
        if GENERATOR.items() <= attributes.items():
            return attributes
    return {}


def _layers(class_map: ClassMap) -> dict[str, ZarrLayer]:
    return {name: layer for name in LAYERS if (layer := getattr(class_map, name))}


def _write_coordinates(
    folder: Folder, class_map: ClassMap, grid: Grid, legend: Legend
) -> dict[str, Any]:
    axes: dict[str, np.ndarray] = {}
    members = {}
    if class_map.memberships:
        axes["class"] = np.array(legend.numbers)
    if grid.transform:
        a, b, c, d, e, f = grid.transform
        reference = {"GeoTransform": " ".join(str(float(term)) for term in (c, a, b, f, d, e))}
        reference |= {"crs_wkt": grid.crs} if grid.crs else {}
        members["spatial_ref"] = array_metadata({}, (), np.dtype(np.int32), reference)
        # A rotated grid has no coordinate that follows one axis alone.
        if b == d == 0:
            _, rows, columns = grid.shape
            axes |= {"y": f + e * (np.arange(rows) + 0.5), "x": c + a * (np.arange(columns) + 0.5)}
    for name, values in axes.items():
        (folder / name).write("c.0", encode(values))
        members[name] = array_metadata({name: values.size}, values.shape, values.dtype, {})
    return members


def _as_json(metadata: dict[str, Any]) -> bytes:
    return json.dumps(metadata).encode()
