"""Arrays as mosaics: those in memory are read as views, lazy ones a chunk at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import configured_executor, is_in_worker
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import COLOURS, Band, StoredMosaic, plain_bands
from fuzzyseg.io.lease import Lease
from fuzzyseg.kernels import kernels_for
from fuzzyseg.mosaic import Block, Mosaic

SMALLEST_LAZY_CHUNK = 256


class ArrayMosaic(StoredMosaic):
    """A (band, z, y, x) array. NaN, infinite and masked values are nodata."""

    def __init__(
        self,
        values: np.ndarray,
        grid: Grid | None = None,
        band_names: Sequence[str] = (),
        name: str = "the array",
    ) -> None:
        self.values = values
        count, z, y, x = values.shape
        bands = plain_bands(count, band_names)
        super().__init__(name, grid or Grid((z, y, x)), values.dtype, bands)

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        block = self.values[:, *box]
        return block if indices == tuple(range(len(block))) else block[list(indices)]

    def read_at(self, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> Block:
        """The pixels at coordinates that broadcast together, as one row."""
        return self.as_block(self._taken(z, y, x)[:, None, None])

    def _taken(self, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        values, (_, height, width) = self.values, self.grid.shape
        if values.flags.c_contiguous:
            taken = values.reshape(len(values), -1).take(((z * height + y) * width + x).ravel(), 1)
        else:
            taken = values[:, z, y, x].reshape(len(values), -1)
        return taken if self.indices == tuple(range(len(values))) else taken[list(self.indices)]


class GpuMosaic(ArrayMosaic):
    """A (band, z, y, x) CuPy array. `read` copies its box to the host, as the sample needs."""

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        return on_host(super().stored(indices, box))

    def _taken(self, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        return on_host(super()._taken(*map(kernels_for("cuda").to_device, (z, y, x))))

    def read_in_place(self, box: Box) -> Block:
        return self.interpret(super().stored(self.indices, box))


class Computed(NamedTuple):
    """Some layers of a box of a Dask array."""

    box: Box
    layers: Sequence[int]
    """In ascending order."""
    values: np.ndarray


_computed = ContextVar[Mapping[str, Computed]]("computed", default=MappingProxyType({}))


@contextmanager
def reading_from(computed: Mapping[str, Computed]) -> Iterator[None]:
    """Within a Dask task, let lazy mosaics read its arguments, which are keyed by `image_key`."""
    token = _computed.set(computed)
    try:
        yield
    finally:
        _computed.reset(token)


class LazyMosaic(ChunkedMosaic):
    """A (band, z, y, x) Dask array."""

    def __init__(self, values: Any, grid: Grid, bands: Sequence[Band], name: str) -> None:
        if isinstance(values._meta, np.ma.MaskedArray):
            import dask.array

            # The cache holds plain numbers, so masked values become NaN.
            as_floats = values.astype(np.result_type(values.dtype, np.float32))
            values = dask.array.ma.filled(as_floats, np.nan)
        super().__init__(name, grid, values.dtype, bands)
        self.values, self.lease = values, Lease()
        client = configured_executor(1).client
        held = client.futures_of(values) if client else []
        self.is_persisted = bool(held)
        """Whether a cluster holds some of its chunks."""
        if held:
            from distributed import wait

            # Tasks of ours that waited for them could take the threads that are to compute them.
            wait(held)
        _, z, y, x = values.chunksize
        self.chunk = z, y * -(-SMALLEST_LAZY_CHUNK // y), x * -(-SMALLEST_LAZY_CHUNK // x)

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        if not self.is_computed(box):
            return super().stored(indices, box)
        place, layers, values = _computed.get()[self.image_key]
        return values[np.searchsorted(layers, indices), *box.within(place)]

    def is_computed(self, box: Box) -> bool:
        """Whether Dask has handed a box to the task that is reading."""
        computed = _computed.get().get(self.image_key)
        return computed is not None and computed.box.overlap(box) == box

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        together = self._chunked_with(indices)
        for box in boxes:
            if len(together) == len(indices):
                yield self._compute(indices, box)
                continue
            # A composite reads a date at a time, and the other dates of the chunk come next.
            key = self.lease.key, (self.image_key, together, box.start, box.stop)
            if (layers := self.cache.get(key)) is None:
                layers = self._compute(together, box)
                self.cache.put(key, layers, layers.nbytes)
            if together[-1] in indices:
                self.cache.retire(key)
            yield layers[np.searchsorted(together, indices)]

    def _chunked_with(self, indices: tuple[int, ...]) -> tuple[int, ...]:
        """For one step of a time axis, all the layers that Dask computes to get it."""
        if len({band.time and band.time.step for band in self.bands}) > 1 or not self.bands[0].time:
            return indices
        sizes = self.values.chunks[0]
        chunks = np.repeat(np.arange(len(sizes)), sizes)
        return tuple(np.flatnonzero(np.isin(chunks, chunks[list(indices)])).tolist())

    def _compute(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        wanted = self.values[:, *box][list(indices)]
        if self.is_persisted and is_in_worker():
            wanted = _with_held_chunks(wanted)
        # Callers bring their own threads.
        return np.asarray(wanted.compute(scheduler=configured_executor(1).client or "synchronous"))


def _with_held_chunks(array: Any) -> Any:
    """Within a worker, a Dask array with the persisted chunks that it needs fetched into its graph.

    Asking the cluster to compute it would wait for a thread, and our own tasks may have them all.
    """
    import dask.array
    from dask.core import flatten
    from distributed import Future, get_client

    graph = dict(array.dask.cull(set(flatten(array.__dask_keys__()))))
    held, client = {k: task for k, task in graph.items() if isinstance(task, Future)}, get_client()
    chunks = client.gather(client.get(held, list(held), sync=False))
    graph |= dict(zip(held, chunks, strict=True))
    return dask.array.Array(graph, array.name, array.chunks, meta=array._meta)


def is_in_memory(mosaic: Mosaic) -> bool:
    """Whether any of a mosaic's pixels are those of an array, which its owner may change."""
    return isinstance(mosaic, ArrayMosaic) or any(map(is_in_memory, getattr(mosaic, "parts", ())))


def is_lazy(image: Any) -> bool:
    """Whether Dask backs it. This is `dask.is_dask_collection`, without the import."""
    return getattr(image, "__dask_graph__", lambda: None)() is not None


def is_on_gpu(image: Any) -> bool:
    return hasattr(image, "__cuda_array_interface__")


def on_host(array: Any) -> np.ndarray:
    return kernels_for("cuda").to_host(array) if is_on_gpu(array) else np.asarray(array)


def from_array(array: Any, band_axis: int | None, name: str = "the array") -> StoredMosaic:
    """A NumPy, CuPy or Dask array whose bands, if it has any, lie along `band_axis`."""
    values = _as_four_axes(array, band_axis, name)
    count, z, y, x = values.shape
    bands = plain_bands(count)
    if array.ndim == 3 and band_axis in (-1, 2) and (count == 3 or _is_opaque_rgba(values)):
        bands[:3] = [replace(band, colour=hue) for band, hue in zip(bands, COLOURS, strict=False)]
    grid = Grid((z, y, x), kind="stack" if z > 1 else "raster")
    if isinstance(values, np.ndarray):
        return ArrayMosaic(values, grid, name=name).with_bands(bands)
    if is_on_gpu(values):
        return GpuMosaic(values, grid, name=name).with_bands(bands)
    return LazyMosaic(values, grid, bands, name)


def _is_opaque_rgba(values: Any) -> bool:
    """As image libraries read a PNG. A fourth band that varies may be infrared."""
    return isinstance(values, np.ndarray) and len(values) == 4 and not np.ptp(values[3] * 1.0)


def _as_four_axes(array: Any, band_axis: int | None, name: str) -> Any:
    shape = array.shape
    if array.ndim == 2:
        return array[np.newaxis, np.newaxis]
    if array.ndim == 3 and band_axis is None:
        return array[np.newaxis]
    if array.ndim not in (3, 4) or band_axis is None or not -len(shape) <= band_axis < len(shape):
        raise InputError(
            f"Cannot read {name} of shape {shape} with band_axis={band_axis}. Give (y, x), "
            "(band, y, x), (band, z, y, x), or (z, y, x) with band_axis=None."
        )
    if band_axis == 0 and array.ndim == 3 and shape[2] in (3, 4) and min(shape[:2]) > 16:
        raise InputError(
            f"With shape {shape}, {name} looks like a picture with its bands last. "
            "Pass band_axis=-1, or band_axis=-3 if the first axis really holds the bands."
        )
    values = np.moveaxis(array, band_axis, 0)
    return values[:, np.newaxis] if array.ndim == 3 else values
