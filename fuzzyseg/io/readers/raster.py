"""One raster, read through GDAL."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, Compression, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.georeference import coefficients
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.bad_data import bad_bands, copied_range, holds_flags, stated_range, stored_range
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import COLOURS, Band, plain_bands
from fuzzyseg.io.gdal import borrow
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.listing import is_scene
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.readers.deflated_tiles import DeflatedTiles
from fuzzyseg.io.readers.vrt import source_boxes
from fuzzyseg.io.remote import is_gzipped
from fuzzyseg.redaction import redact

MASK_INDEX = -1
"""Stands for GDAL's mask among the stored layers."""
PICTURE_DRIVERS = {"PNG", "JPEG", "BMP", "GIF", "BIGGIF", "WEBP", "PNM", "TGA"}
SEQUENTIAL_DRIVERS = {"PNG", "JPEG", "GIF", "BIGGIF", "WEBP", "AAIGrid", "XYZ", "GRIB"}
CHUNK_SIDE = 256
STRIP_BYTES = 1 << 20
DERIVED_FILES = (".ovr", ".rrd")


class RasterMosaic(ChunkedMosaic):
    def __init__(self, location: str, dataset: DatasetReader, lease: Lease) -> None:
        self.location, self.lease = location, lease
        bands, masks = _bands(dataset)
        dtypes = ("complex64" if name == "complex_int16" else name for name in dataset.dtypes)
        super().__init__(redact(location), grid_of(dataset), np.result_type(*dtypes), bands, masks)
        self.sources = tuple(dict.fromkeys(_files(location, dataset, lease)))
        self.sequential = dataset.driver in SEQUENTIAL_DRIVERS
        self.is_remote = any(map(is_url, self.sources))
        self.is_slow = dataset.driver.startswith("JP2")
        self.chunk = _chunk(dataset, self.stored_dtype.itemsize, lease)
        self.is_lossy = _is_lossy(dataset, lease)
        self.deflated = None
        rows, columns = dataset.block_shapes[0]
        is_tiled = dataset.driver == "GTiff" and (columns != dataset.width or rows == columns)
        if is_tiled and dataset.compression == Compression.deflate:
            self.deflated = DeflatedTiles(
                location, (dataset.count, *dataset.shape), self.stored_dtype
            )
        if dataset.driver == "VRT":
            self.source_boxes = source_boxes(dataset)
            self.background = {at: value or 0 for at, value in enumerate(dataset.nodatavals)}
        self.mixed_dtypes = len(set(dataset.dtypes)) > 1
        if dataset.colorinterp[-1] == ColorInterp.alpha and len(bands) == dataset.count:
            self.notes += (
                f"Band {dataset.count} is marked as transparency, but holds an image, so it is "
                "used as a band. Leave it out with --bands if it is not one.",
            )

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        if not self.deflated or MASK_INDEX in indices:
            yield from self._decode_with_gdal(indices, boxes)
            return
        for box in boxes:
            chunk = self.deflated.read(indices, box)
            yield from self._decode_with_gdal(indices, [box]) if chunk is None else [chunk]

    def _decode_with_gdal(
        self, indices: tuple[int, ...], boxes: Sequence[Box]
    ) -> Iterator[np.ndarray]:
        numbers = [index + 1 for index in indices if index != MASK_INDEX]
        with borrow(
            self.location, self.lease, for_pixels=sum(box.size for box in boxes)
        ) as dataset:
            for box in boxes:
                window = Window.from_slices(box.y, box.x)
                chunk = np.empty((len(indices), *box.shape[1:]), self.stored_dtype)
                if self.mixed_dtypes:
                    for layer, number in zip(chunk, numbers, strict=False):
                        layer[...] = dataset.read(number, window=window)
                else:
                    dataset.read(numbers, window=window, out=chunk[: len(numbers)])
                if MASK_INDEX in indices:
                    chunk[-1] = dataset.read_masks(1, window=window) > 0
                yield chunk[:, np.newaxis]


def check_envi_size(dataset: DatasetReader) -> None:
    """GDAL reads zeros past the end of an ENVI file."""
    if dataset.driver == "ENVI" and not is_url(dataset.name) and Path(dataset.name).is_file():
        header = dataset.tags(ns="ENVI")
        needed = math.prod(dataset.shape) * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        needed += int(header.get("header_offset", 0))
        size = Path(dataset.name).stat().st_size
        if size < needed and "file_compression" not in header:
            raise OSError(f"it has {size} of the {needed} bytes that its header promises")


def grid_of(dataset: DatasetReader) -> Grid:
    shape = 1, dataset.height, dataset.width
    points, points_crs = dataset.gcps
    has_transform = not dataset.transform.is_identity or bool(
        dataset.crs and not points and not dataset.rpcs
    )
    crs = dataset.crs if has_transform or not points else points_crs
    is_picture = not (has_transform or points or dataset.rpcs) and dataset.driver in PICTURE_DRIVERS
    return Grid(
        shape,
        kind="picture" if is_picture else "raster",
        crs=crs.to_wkt() if crs else None,
        transform=coefficients(dataset.transform) if has_transform else None,
        gcps=() if has_transform else tuple((p.row, p.col, p.x, p.y, p.z or 0.0) for p in points),
        rpcs=dataset.rpcs.to_dict() if dataset.rpcs else None,
    )


def _bands(dataset: DatasetReader) -> tuple[list[Band], list[Band]]:
    """The bands that hold data, and those that mask it."""
    colours = [meaning.name for meaning in dataset.colorinterp]
    names = [
        described or (colour if colour in COLOURS else None) or f"band {number}"
        for number, described, colour in zip(
            dataset.indexes, dataset.descriptions, colours, strict=True
        )
    ]
    bands = [
        replace(
            band, nodata=() if nodata is None else (nodata,), scale=scale, offset=offset, colour=hue
        )
        for band, nodata, scale, offset, hue in zip(
            plain_bands(dataset.count, names),
            dataset.nodatavals,
            dataset.scales,
            dataset.offsets,
            [colour if colour in COLOURS else None for colour in colours],
            strict=True,
        )
    ]
    bands = [replace(band, unit=unit) for band, unit in zip(bands, dataset.units, strict=True)]
    bands = _with_known_faults(bands, dataset)
    masks = []
    if dataset.count > 1 and colours[-1] == "alpha" and not _alpha_holds_an_image(dataset):
        masks.append(replace(bands.pop(), nodata=(0,)))
    flags = dataset.mask_flag_enums[0]
    if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
        masks.append(Band(MASK_INDEX, "mask", (0,)))
        if MaskFlags.nodata in flags:
            # One colour is transparent, and not each of its components.
            bands = [replace(band, nodata=()) for band in bands]
    if colours[0] == "palette" and len(bands) == 1:
        bands = _palette_bands(bands[0], dataset.colormap(1))
    return bands, masks


def _with_known_faults(bands: list[Band], dataset: DatasetReader) -> list[Band]:
    """ENVI's bad band list, and CF attributes, which GDAL only passes on."""
    if dataset.driver == "ENVI":
        header = {key.lower(): value for key, value in dataset.tags(ns="ENVI").items()}
        are_bad = bad_bands(header.get("bbl"), len(bands))
        return [replace(band, is_bad=are_bad[band.index]) for band in bands]
    if dataset.driver.startswith("HDF5"):
        attributes, dtype = dataset.tags(1), np.dtype(dataset.dtypes[0])
        if dataset.count == 2 and "valid_range" in attributes:
            # GDAL deals a list that is as long as the bands out among them.
            attributes["valid_range"] += " " + dataset.tags(2).get("valid_range", "")
        stated = stated_range(attributes)
        limits = None if stated is None else stored_range(stated, dtype)
        return [replace(b, valid_range=limits, is_coded=holds_flags(attributes)) for b in bands]
    shared = dataset.tags() if dataset.count == 1 else {}
    return [
        replace(band, valid_range=copied_range(shared | dataset.tags(band.index + 1), dtype))
        for band, dtype in zip(bands, dataset.dtypes, strict=True)
    ]


def _palette_bands(band: Band, colours: dict[int, tuple[int, ...]]) -> list[Band]:
    table = np.array([colours[code] for code in range(len(colours))], np.uint8).T
    band = replace(band, nodata=(*band.nodata, *np.flatnonzero(table[3] == 0).tolist()))
    if (table[:3] == table[0]).all():
        return [replace(band, palette=table[0])]
    return [replace(band, name=hue, palette=row) for hue, row in zip(COLOURS, table, strict=False)]


def _alpha_holds_an_image(dataset: DatasetReader) -> bool:
    """GDAL marks the fourth of four 8-bit bands as alpha unless told not to, infrared included.

    Real transparency is nearly all clear or opaque, or else even.
    """
    if dataset.driver in PICTURE_DRIVERS:
        return False
    spots = itertools.product(*(np.linspace(0, size, 5, dtype=int)[1:4] for size in dataset.shape))
    windows = (Window(max(x - 16, 0), max(y - 16, 0), 32, 32) for y, x in spots)
    alpha = np.concatenate([dataset.read(dataset.count, window=w).ravel() for w in windows])
    visible = alpha[alpha != 0]
    return bool(visible.size and np.mean(visible == visible.max()) < 0.5)


def _is_lossy(dataset: DatasetReader, lease: Lease) -> bool:
    """Whether compression has smeared the borders of 8-bit pixels. A VRT is like its sources."""
    if dataset.dtypes[0] != "uint8":
        return False
    if dataset.driver == "VRT" and len(dataset.files) > 1 and is_scene(dataset.files[-1]):
        with borrow(dataset.files[-1], lease) as source:
            return bool(source.count) and _is_lossy(source, lease)
    structure = dataset.tags(ns="IMAGE_STRUCTURE")
    if reversibility := structure.get("COMPRESSION_REVERSIBILITY"):
        return reversibility.startswith("LOSSY")
    return structure.get("COMPRESSION", dataset.driver).endswith(("JPEG", "WEBP"))


def _chunk(dataset: DatasetReader, itemsize: int, lease: Lease) -> Triple:
    rows, columns = dataset.block_shapes[0]
    if dataset.driver == "VRT" and len(dataset.files) > 1 and is_scene(dataset.files[-1]):
        with borrow(dataset.files[-1], lease) as source:
            if source.count and source.block_shapes[0][1] == source.width > 2 * CHUNK_SIDE:
                # A chunk decodes the whole strips of every source that it touches.
                rows, columns = 32, min(4 * source.width, dataset.width)
    return chunk_shape((rows, columns), dataset.width, dataset.count * itemsize)


def chunk_shape(block: tuple[int, int], width: int, pixel_bytes: int) -> Triple:
    """Whole blocks, and enough of them to be worth a call."""
    rows, columns = block
    if columns < width and columns <= 2 * CHUNK_SIDE:
        return 1, rows * math.ceil(CHUNK_SIDE / rows), columns * math.ceil(CHUNK_SIDE / columns)
    return 1, rows * math.ceil(STRIP_BYTES / (rows * columns * pixel_bytes)), columns


def _files(location: str, dataset: DatasetReader, lease: Lease) -> Iterator[str]:
    """The dataset's own files and sidecars, and those of a VRT's sources."""
    if is_gzipped(location):
        yield location
        yield from (str(Path(location).with_name(Path(file).name)) for file in dataset.files[1:])
        return
    yield location if is_url(location) or not dataset.files else dataset.files[0]
    for file in dataset.files[1:]:
        if dataset.driver == "VRT" and Path(file).is_file() and is_scene(file):
            with borrow(file, lease) as source:
                yield from _files(file, source, lease)
        elif not file.lower().endswith(DERIVED_FILES):
            yield file.replace("/vsis3/", "s3://", 1).removeprefix("/vsicurl/")
