"""Several Dask arrays that make one image, such as a cube's bands and dates, as one Dask array."""

import copy
import math
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzyseg.execute.executor import configured_executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.chunked import single_pass
from fuzzyseg.io.decode import plain_bands
from fuzzyseg.io.mosaic.date_median import DateMedian
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.plain.quality import Screened
from fuzzyseg.io.readers.arrays import Computed, LazyMosaic, reading_from
from fuzzyseg.mosaic import Block, Mosaic

MOST_BYTES = 128 << 20
"""A thread reads the dates of a larger chunk one at a time. A cluster manages its own memory."""


class Gathered(View):
    """Dask computes a chunk of all the arrays at once, and the image where those chunks are."""

    def __init__(self, image: Mosaic, is_pixelwise: bool) -> None:
        """`is_pixelwise` says that reading a box of the image looks at no pixel outside it."""
        import dask.array

        super().__init__([image], image.grid)
        self.is_pixelwise = is_pixelwise
        sources, layers = {}, dict[str, set[int]]()
        for source in _lazy_sources(image):
            sources[source.image_key] = source
            layers.setdefault(source.image_key, set()).update(source.indices)
        used = {key: sorted(indices) for key, indices in layers.items()}
        chunk = _chunk_shape(image)
        arrays = [sources[key].values[at].rechunk((-1, *chunk)) for key, at in used.items()]
        self.chunk_bytes = sum(math.prod(array.chunksize) * array.itemsize for array in arrays)
        self.read_memory += 2 * self.chunk_bytes * (self.chunk_bytes <= MOST_BYTES)
        if is_pixelwise:
            # Without its arrays, or each request to a cluster would carry their whole graphs.
            image = copy.deepcopy(image, {id(each.values): None for each in sources.values()})
        count = len(self.band_names) + bool(self.dates)
        values = dask.array.map_blocks(
            _layers_of,
            as_task((image, used)),
            *arrays,
            chunks=((count,), *arrays[0].chunks[1:]),
            meta=np.empty((0,) * 4, np.result_type(self.dtype, np.float32)),
        )
        self.chunks = LazyMosaic(values, self.grid, plain_bands(count), self.name)
        """The bands, with NaN at nodata. In a composite, a last layer counts the clear dates."""
        self.chunks.is_slow = True

    def read(self, box: Box) -> Block:
        has_room = self.chunk_bytes <= MOST_BYTES or configured_executor(1).client
        if not (self.chunks.is_computed(box) or (self.is_pixelwise and has_room)):
            return self.parts[0].read(box)
        layers = self.chunks.stored(self.chunks.indices, box)
        values = layers[: len(self.band_names)]
        clear_dates = layers[-1].astype(np.uint16) if self.dates else None
        with np.errstate(invalid="ignore"):
            typed = values.astype(self.dtype, copy=False)
        return Block.of_bands(typed, ~np.isnan(values), clear_dates)


def gathered(image: Mosaic, is_pixelwise: bool) -> Mosaic:
    """The image as it is, unless several Dask arrays or dates on its own grid make it up."""
    sources = list(_lazy_sources(image))
    if len(sources) > 1 and all(source.grid == image.grid for source in sources):
        return Gathered(image, is_pixelwise)
    return image


def as_task(value: object) -> Any:
    """A Dask task of its own, so that it is sent to each worker once."""
    import dask

    return dask.delayed(value, name=f"fuzzyseg-{uuid.uuid4().hex}", traverse=False)


def _within(image: Mosaic) -> Iterator[Mosaic]:
    """The image, and every mosaic that it reads."""
    yield image
    flags = [screen.flags for screen in image.screens] if isinstance(image, Screened) else []
    for part in (*image.parts, *flags) if isinstance(image, View) else ():
        yield from _within(part)


def _lazy_sources(image: Mosaic) -> Iterator[LazyMosaic]:
    return (part for part in _within(image) if isinstance(part, LazyMosaic))


def _chunk_shape(image: Mosaic) -> tuple[int, ...]:
    """That of the arrays, rounded up to whole chunks of the medians, which come only whole."""
    medians = [part.chunks.chunk for part in _within(image) if isinstance(part, DateMedian)]
    step = np.lcm.reduce([(1, 1, 1), *medians])
    largest = np.max([source.chunk for source in _lazy_sources(image)], axis=0)
    return tuple((-(-largest // step) * step).tolist())


def _layers_of(
    job: tuple[Mosaic, dict[str, list[int]]], *blocks: np.ndarray, block_info: Any = None
) -> np.ndarray:
    image, used = job
    place = block_info[None]
    box = Box(*(slice(*span) for span in place["array-location"][1:]))
    given = zip(used.items(), blocks, strict=True)
    with (
        reading_from({key: Computed(box, at, values) for (key, at), values in given}),
        single_pass(),
    ):
        block = image.read(box)
    layers = np.empty(place["chunk-shape"], place["dtype"])
    bands = layers[: len(block.values)]
    bands[...] = block.values
    np.copyto(bands, np.nan, where=~block.valid_by_band)
    if image.dates:
        layers[-1] = block.has_data if block.clear_dates is None else block.clear_dates
    return layers
