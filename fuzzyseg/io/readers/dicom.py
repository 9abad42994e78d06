"""DICOM slices, multi-frame files and series, in modality units such as Hounsfield."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pydicom
from pydicom.filereader import read_file_meta_info
from pydicom.pixels import apply_color_lut, pixel_array
from pydicom.pixels.utils import pixel_dtype

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import scanner_grid
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import COLOURS, plain_bands
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import describe, reading
from fuzzyseg.io.readers import dicom_codecs
from fuzzyseg.io.remote import local_copy
from fuzzyseg.redaction import redact

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
GAP_TOLERANCE = 0.1

dicom_codecs.register()


@dataclass(frozen=True)
class _Frame:
    location: str
    index: int
    header: pydicom.Dataset

    def tag(self, keyword: str, default: Any = None) -> Any:
        """Enhanced files keep a frame's tags in groups: its own, or shared ones."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        shared = self.header.get("SharedFunctionalGroupsSequence", [])
        groups = [item for group in (*own, *shared) for e in group if e.VR == "SQ" for item in e]
        found = (group.get(keyword) for group in (*groups, self.header))
        return next((value for value in found if value not in (None, "")), default)

    @property
    def rescale(self) -> tuple[float, float]:
        return float(self.tag("RescaleSlope", 1)), float(self.tag("RescaleIntercept", 0))


class DicomMosaic(ChunkedMosaic):
    def __init__(self, locations: Sequence[str], lease: Lease, series: int | None) -> None:
        name = describe(locations)
        channels, grid = _arrange(_read_series(locations, lease, series, name), name)
        first = channels[0][0]
        self.lease, self.chunk = lease, (1, *grid.shape[1:])
        self.frames = [[(f.location, f.index, f.rescale) for f in row] for row in channels]
        self.sources = tuple(dict.fromkeys(frame.location for row in channels for frame in row))
        self.has_palette = first.tag("PhotometricInterpretation") == "PALETTE COLOR"
        self.samples = 3 if self.has_palette else first.tag("SamplesPerPixel", 1)
        # PET and some MRI scale each slice on its own, which leaves no one stored scale.
        self.rescales = len({rescale for row in self.frames for *_, rescale in row}) > 1

        bands = plain_bands(len(channels) * self.samples, COLOURS if self.samples > 1 else ())
        self.padding = _padding(first)
        dtype = np.float32 if self.rescales or self.has_palette else pixel_dtype(first.header)
        if not self.rescales:
            (scale, offset), nodata = first.rescale, self.padding[:1]
            bands = [replace(band, nodata=nodata, scale=scale, offset=offset) for band in bands]
        super().__init__(name, grid, np.dtype(dtype), bands)

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        layers = [divmod(index, self.samples) for index in indices]
        for box in boxes:
            planes = {at: self._plane(*self.frames[at][box.z.start]) for at in dict(layers)}
            chunk = [planes[channel][np.newaxis, ..., sample] for channel, sample in layers]
            yield np.array(chunk, self.stored_dtype)

    def _plane(self, location: str, index: int, rescale: tuple[float, float]) -> np.ndarray:
        with reading(location):
            path = local_copy(location, self.lease)
            # pydicom cannot seek to a frame in a file that is deflated as a whole.
            is_deflated = read_file_meta_info(path).TransferSyntaxUID.is_deflated
            plane = pixel_array(pydicom.dcmread(path) if is_deflated else path, index=index)
            if len(self.padding) > 1:
                low, high = self.padding
                plane = np.where((low <= plane) & (plane <= high), low, plane)
            if self.has_palette:
                plane = apply_color_lut(plane, pydicom.dcmread(path, stop_before_pixels=True))
        if self.rescales:
            is_padding = np.isin(plane, self.padding[:1])
            plane = np.where(is_padding, np.nan, plane * rescale[0] + rescale[1])
        return np.atleast_3d(plane)


def _padding(frame: _Frame) -> tuple[float, ...]:
    """The stored value that pads the image, or the lowest and highest of a range, or nothing."""
    value, limit = frame.tag("PixelPaddingValue"), frame.tag("PixelPaddingRangeLimit")
    ends = [] if value is None else [value] if limit is None else [value, limit]
    # Scanners often tag them as unsigned although the pixels are signed.
    return tuple(sorted(np.array(ends, np.int64).astype(pixel_dtype(frame.header)).tolist()))


def _read_series(
    locations: Sequence[str], lease: Lease, number: int | None, name: str
) -> list[_Frame]:
    every: dict[Any, list[_Frame]] = defaultdict(list)
    for location in locations:
        with reading(location):
            header = pydicom.dcmread(local_copy(location, lease), stop_before_pixels=True)
            if "Rows" in header and number in (None, header.get("SeriesNumber")):
                count = int(header.get("NumberOfFrames") or 1)
                key = header.get("SeriesInstanceUID"), header.Rows, header.Columns
                every[key] += [_Frame(location, index, header) for index in range(count)]
            elif "Rows" not in header and "Image" in header.file_meta.MediaStorageSOPClassUID.name:
                raise OSError("it ends before its pixels")
    if len(every) == 1:
        return every.popitem()[1]
    listed = ", ".join(
        f"{frames[0].tag('SeriesNumber')} ({len(frames)} slices)" for frames in every.values()
    )
    raise InputError(
        f"{name} holds several DICOM series: {listed}. Choose one with input.series."
        if every
        else f"{name} holds no DICOM image" + (f" in series {number}." if number else ".")
    )


def _arrange(frames: list[_Frame], name: str) -> tuple[list[list[_Frame]], Grid]:
    """Frames as (channel, z), in the order of their positions. Echoes of a slice are channels."""
    first = frames[0]
    along_x, along_y = np.reshape(first.tag("ImageOrientationPatient", (1, 0, 0, 0, 1, 0)), (2, 3))
    normal = np.cross(along_x, along_y)
    pixel = first.tag("PixelSpacing") or first.tag("ImagerPixelSpacing")
    gap = abs(float(first.tag("SpacingBetweenSlices") or first.tag("SliceThickness") or 1))

    frames = sorted(frames, key=lambda frame: int(frame.tag("InstanceNumber", 0)))
    given = [frame.tag("ImagePositionPatient") for frame in frames]
    # Frames that share one position tag, or have none, follow each other along the normal.
    if not all(given) or given[0] is given[-1]:
        given = [np.add(given[0] or 0, normal * gap * at) for at in range(len(frames))]
    positions = np.array(given, float)
    depths = np.round(positions @ normal, 2)
    levels, counts = np.unique(depths, return_counts=True)
    order = np.argsort(depths, kind="stable")
    gaps = np.diff(levels)
    uneven = np.abs(gaps - np.median(gaps)) > GAP_TOLERANCE * gaps + 0.01 if gaps.size else gaps
    if (uneven := uneven + (np.diff(counts) != 0)).any():
        after = frames[order[counts[: np.argmax(uneven) + 1].sum() - 1]].location
        raise InputError(
            f"The slices of {name} are not evenly spaced after {redact(after)}: one may be "
            "missing or doubled. Copy the whole series, or name only evenly spaced files."
        )

    row_size, column_size = map(float, pixel or (1, 1))
    start, end = positions[order[0]], positions[order[-1]]
    step = (end - start) / len(gaps) if gaps.size else normal * gap
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_x * column_size, along_y * row_size, step, start])
    grid = scanner_grid((len(levels), first.header.Rows, first.header.Columns), LPS_TO_RAS @ affine)
    # With a tilted gantry the step is oblique, and only its part across the slices adds volume.
    spacing = float(abs(step @ normal)), row_size, column_size
    kind = grid.kind if grid.is_volume else "picture"
    grid = replace(grid, kind=kind, spacing=spacing, spacing_in_mm=bool(pixel))
    grid = replace(grid, orientation_is_assumed=not first.tag("ImageOrientationPatient"))
    return [[frames[at] for at in row] for row in order.reshape(len(levels), -1).T], grid
