"""TIFF stacks, OME-TIFF and ImageJ hyperstacks, whose axes tifffile works out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from rasterio.windows import Window

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.units import with_voxel_size
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import Band, StoredMosaic, plain_bands
from fuzzyseg.io.gdal import borrow
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.readers.raster import RasterMosaic, chunk_shape
from fuzzyseg.io.readers.raw import RawLayout, RawMosaic
from fuzzyseg.io.remote import local_copy

DEPTH_AXES = "ZIQT"
"""In order of preference: depth, unnamed pages, time."""


class PagedMosaic(ChunkedMosaic):
    """Compressed or scattered pages, of which GDAL decodes windows."""

    def __init__(
        self,
        name: str,
        grid: Grid,
        bands: Sequence[Band],
        series: tifffile.TiffPageSeries,
        places: np.ndarray,
        lease: Lease,
    ) -> None:
        """`places` is (channel, z), each a file and the offset of a page in it."""
        super().__init__(name, grid, np.dtype(series.dtype), bands)
        self.places, self.lease = places, lease
        self.samples = series.keyframe.samplesperpixel
        page = series.keyframe
        block = (
            (page.tilelength, page.tilewidth)
            if page.is_tiled
            else (page.rowsperstrip, grid.shape[2])
        )
        self.chunk = chunk_shape(block, grid.shape[2], self.samples * self.stored_dtype.itemsize)
        self.sources = tuple(dict.fromkeys(file for file, _ in places.flat))

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        for box in boxes:
            chunk = np.empty((len(indices), *box.shape), self.stored_dtype)
            for layer, index in zip(chunk, indices, strict=True):
                channel, sample = divmod(index, self.samples)
                file, offset = self.places[channel, box.z.start]
                path = local_copy(file, self.lease)
                with borrow(
                    f"GTIFF_DIR:off:{offset}:{path}", self.lease, for_pixels=box.size
                ) as page:
                    layer[0] = page.read(sample + 1, window=Window.from_slices(box.y, box.x))
            yield chunk


def open_stack(first: RasterMosaic, number: int | None) -> StoredMosaic:
    """All of a TIFF, given its first page as GDAL sees it."""
    location, lease, name = first.location, first.lease, first.name
    with tifffile.TiffFile(local_copy(location, lease)) as tiff:
        _check_complete(tiff)
        series, notes = _choose_series(tiff, number, name)
        page = series.keyframe
        sizes = list(zip(series.axes, series.shape, strict=True))
        y, x, samples = page.imagelength, page.imagewidth, page.samplesperpixel
        count = series.size // page.size
        if count == 1 and page.index == 0 and not (tiff.is_ome or tiff.is_imagej):
            return first
        while math.prod(size for _, size in sizes) > count:
            sizes.pop()
        pages = _arrange(sizes)
        grid = replace(first.grid, shape=(pages.shape[1], y, x), kind="stack")
        grid = _with_spacing(grid, tiff, series)
        bands, masks = plain_bands(len(pages) * samples, _channels(tiff, series)), []
        # In ImageJ and OME files a palette only tints the display of measured values.
        is_tinted = samples == 1 and (tiff.is_imagej or tiff.is_ome)
        if len(pages) == 1 and page.index == 0 and not is_tinted:
            bands, masks = list(first.bands), [mask for mask in first.masks if mask.index >= 0]

        mosaic: StoredMosaic
        if series.dataoffset is not None and page.planarconfig == 1 and not series.is_multifile:
            dtype = np.dtype(series.dtype).newbyteorder(tiff.byteorder)
            layout = RawLayout(location, series.dataoffset, dtype, pages, samples)
            mosaic = RawMosaic(name, grid, bands, layout, lease)
        else:
            places = np.empty(count, object)
            for at, frame in enumerate(series):
                if frame is None:
                    raise OSError(f"plane {at + 1} of {count} is missing")
                file = location if is_url(location) else frame.parent.filehandle.path
                places[at] = file, frame.offset
            mosaic = PagedMosaic(name, grid, bands, series, places[pages], lease)
    mosaic.masks, mosaic.notes = tuple(masks), mosaic.notes + notes
    if grid.is_volume and "Z" not in series.axes:
        mosaic.notes += (f"The {grid.shape[0]} pages of {name} are the slices of a volume.",)
    return mosaic


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """tifffile only logs a chain of pages that breaks off, and serves what came before."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.next_page_offset or 0)
    is_cut = any(file.read(layout.offsetsize).ljust(layout.offsetsize, b"?"))
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if is_cut or (promised > 1 and tiff.series[0].size < promised * tiff.pages.first.size):
        raise OSError(f"it ends after {len(tiff.pages)} of its pages")


def _choose_series(
    tiff: tifffile.TiffFile, number: int | None, name: str
) -> tuple[tifffile.TiffPageSeries, tuple[str, ...]]:
    every = tiff.series
    if number is None and len(every) > 1 and not tiff.is_ome and _are_single_pages(every):
        # A writer that appends page by page describes each as an image of its own.
        pages = [series.keyframe for series in every]
        shape, axes = (len(pages), *pages[0].shape), "I" + pages[0].axes
        return tifffile.TiffPageSeries(pages, shape, pages[0].dtype, axes), ()
    if (number or 1) > len(every):
        raise InputError(f"{name} holds {len(every)} images, so input.series cannot be {number}.")
    note = f"{name} holds {len(every)} images, and the first is used. input.series picks another."
    return every[(number or 1) - 1], (note,) if number is None and len(every) > 1 else ()


def _are_single_pages(every: Sequence[tifffile.TiffPageSeries]) -> bool:
    first = every[0].keyframe
    return all((series.size, series.dtype) == (first.size, first.dtype) for series in every)


def _arrange(sizes: list[tuple[str, int]]) -> np.ndarray:
    """Page numbers as (channel, z). All axes but the one most like depth become channels."""
    axes = "".join(axis if size > 1 else "1" for axis, size in sizes)
    pages = np.arange(math.prod(size for _, size in sizes)).reshape([size for _, size in sizes])
    depth = next((axes.index(axis) for axis in DEPTH_AXES if axis in axes), None)
    if depth is None:
        return pages.reshape(-1, 1)
    return np.moveaxis(pages, depth, -1).reshape(-1, pages.shape[depth])


def _ome_pixels(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> dict[str, Any]:
    if series.kind != "ome":
        return {}
    images = _listed(tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"])
    return images[tiff.series.index(series)]["Pixels"]


def _channels(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[str | None]:
    channels = _listed(_ome_pixels(tiff, series).get("Channel", []))
    return [str(channel["Name"]) if "Name" in channel else None for channel in channels]


def _with_spacing(grid: Grid, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Grid:
    if pixels := _ome_pixels(tiff, series):
        sizes: list[Any] = [pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
    elif imagej := tiff.imagej_metadata:
        per_x, per_y = series.keyframe.resolution
        sizes = [imagej.get("spacing", 1.0), per_y and 1 / per_y, per_x and 1 / per_x]
        units = [imagej.get(f"{axis}unit", imagej.get("unit", "")) for axis in "zyx"]
    else:
        return grid
    if "Z" not in series.axes:
        sizes[0], units[0] = sizes[1], units[1]
    if not all(sizes):
        return grid
    grid = with_voxel_size(grid, sizes, units)
    is_depth_known = "Z" in series.axes or series.size == series.keyframe.size
    return grid if is_depth_known else replace(grid, spacing_in_mm=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
