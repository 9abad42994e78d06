"""One acquisition as a mosaic: calibrated, masked, and on the grid of its finest band."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between, has_control_points, same_crs
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.decode import StoredMosaic, find_rgb
from fuzzyseg.io.locations import is_url, reading
from fuzzyseg.io.mosaic.placement import pixel_size
from fuzzyseg.io.mosaic.views import Flagged
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.products.declaration import SYNONYMS, Acquisition, Calibration, ProductBand
from fuzzyseg.io.products.images import open_layer_image
from fuzzyseg.io.remote import side_by_side
from fuzzyseg.jit import compiled
from fuzzyseg.mosaic import Block
from fuzzyseg.params.input import InputParams

MOST_FILLS = 4
FAINTEST_DECIBELS = -50.0
"""Far below any radar's noise. Removing thermal noise leaves powers at or under zero."""


class ProductLayer:
    """Some bands of one file, as stored, for the boxes of a grid that may be finer."""

    def __init__(self, image: StoredMosaic, indices: Sequence[int], grid: Grid) -> None:
        if max(indices) >= len(image.bands):
            raise InputError(
                f"{image.name} has {len(image.bands)} bands, but the product that it is named "
                f"after has at least {max(indices) + 1} there. Download it again, or rename it."
            )
        self.indices = tuple(indices)
        raw = [replace(image.bands[at], scale=1, offset=0, nodata=()) for at in indices]
        self.image = image.with_bands(raw)
        factor = None if image.masks else _enlargement(image.grid, grid)
        self.factor = factor or 1
        self.warped = None if factor else on_grid(self.image, grid)

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(band, y, x) numbers, and the row and column among them of each of the box's."""
        rows, columns = (np.arange(axis.start, axis.stop) // self.factor for axis in box[1:])
        if self.warped:
            block = self.warped.read(box)
            stored = np.where(block.valid_by_band, block.values, np.float32("nan"))
        else:
            y, x = (slice(int(at[0]), int(at[-1]) + 1) for at in (rows, columns))
            stored = self.image.stored(self.indices, Box(box.z, y, x))
        return stored[:, 0], rows - rows[0], columns - columns[0]


class ProductMosaic(Flagged):
    def __init__(
        self,
        acquisition: Acquisition,
        bands: Mapping[str, ProductBand],
        params: InputParams,
        as_stored: bool = False,
    ) -> None:
        """`bands` are the acquisition's, by the names that they are to have.

        `as_stored` keeps the files' own numbers, which are still masked.
        """
        product, chosen = acquisition.product, list(bands.values())
        layers = [layer for band in chosen if (layer := acquisition.layer_of(band))]
        self.rule, self.quality = product.quality, None
        is_screened = params.clouds == "auto"
        quality = acquisition.layers.get(product.quality_key) if is_screened else None
        files = list(dict.fromkeys(layer.file for layer in (*layers, quality) if layer))
        each = side_by_side if is_url(files[0].location) or files[0].inflated_bytes else map
        images = dict(zip(files, each(open_layer_image, files), strict=True))
        grid = min((images[layer.file].grid for layer in layers), key=pixel_size)
        self.layers = [
            ProductLayer(images[file], [band.index for band, _ in run], grid)
            for file, run in groupby(zip(chosen, layers, strict=True), lambda pair: pair[1].file)
        ]
        self.calibrations: list[Calibration] = []
        self.own_scalings: list[tuple[float, float]] = []
        self.fills: list[np.ndarray] = []
        for band, layer in zip(chosen, layers, strict=True):
            image, is_own = images[layer.file], band in product.bands
            with reading(image.name):
                calibration = product.calibration(acquisition, band, image) if is_own else None
            stored = image.bands[band.index]
            if calibration:
                self.own_scalings.append((calibration.scale, calibration.offset))
            if as_stored or not calibration:
                calibration = Calibration(None, stored.scale, stored.offset)
            self.calibrations.append(calibration)
            given = () if params.nodata is None else (params.nodata,)
            fills = *given, *layer.nodata, *stored.nodata, *product.fill * is_own
            self.fills.append(_as_stored(fills, image.stored_dtype))

        if self.rule and quality:
            self.quality = ProductLayer(images[quality.file], self.rule.indices, grid)
        elif is_screened and (file := acquisition.side_file(product.cloud_polygons)):
            from fuzzyseg.io.products.cloud_polygons import RULE, read_cloud_polygons

            with reading(file.path):
                polygons = read_cloud_polygons(file, grid)
            self.rule, self.quality = RULE, ProductLayer(polygons, RULE.indices, grid)
        if self.quality:
            self.leaves_out = "layover or shadow" if product.is_radar else "cloud or shadow"

        parts = [layer.image for layer in (*self.layers, self.quality) if layer]
        notes = dict.fromkeys(c.note for c in self.calibrations if c.note)
        super().__init__(parts, grid, list(notes))
        self.name, self.date, self.dtype = acquisition.name, acquisition.date, np.dtype(np.float32)
        self.band_names, self.rgb = tuple(bands), find_rgb(list(bands))
        self.band_aliases = band_aliases(bands)
        self.quantities = quantities = [calibration.quantity for calibration in self.calibrations]
        self.is_mixed = len(set(quantities)) > 1
        # Temperatures beside reflectances are calibrated too, but are not matched in brightness.
        self.quantity = next((q for q in quantities if q != "reflectance"), "reflectance")
        metadata = (file.location for file in acquisition.side_files)
        self.sources = tuple(dict.fromkeys((*self.sources, *metadata)))

    def read(self, box: Box) -> Block:
        clear = self.clear(box)
        if not clear.any():
            return self.empty(box)
        values = np.empty((len(self.band_names), *box.shape), np.float32)
        # Where one reflectance is missing the pixel is suspect, but thermal bands have gaps.
        present = np.repeat(clear[np.newaxis], len(values), 0) if self.is_mixed else None
        at = 0
        for layer in self.layers:
            stored, rows, columns = layer.read(box)
            for plane in stored:
                how, valid = self.calibrations[at], clear if present is None else present[at]
                _scale(
                    np.ascontiguousarray(plane),
                    *(rows, columns, float(how.scale), float(how.offset), self.fills[at]),
                    *(values[at, 0], valid[0]),
                )
                if how.decibels:
                    _to_decibels(values[at, 0], how, box)
                at += 1
        return Block(values, clear) if present is None else Block.of_bands(values, present)

    def clear(self, box: Box) -> np.ndarray:
        """(z, y, x) booleans: where the quality layer hides nothing. No band is read."""
        if not (self.rule and self.quality):
            return np.ones(box.shape, bool)
        stored, rows, columns = self.quality.read(box)
        clear = self.rule.is_clear(stored)
        if self.quality.factor > 1:
            clear = clear.take(columns, axis=1).take(rows, axis=0)
        return clear[np.newaxis]

    def hidden(self, box: Box) -> np.ndarray:
        """A quality layer flags fill too, which the first band tells from cloud."""
        if (flagged := ~self.clear(box)).any():
            stored, rows, columns = self.layers[0].read(box)
            first = stored[0].take(columns, axis=1).take(rows, axis=0)
            flagged &= (first == first) & ~np.isin(first, self.fills[0])
        return flagged


def band_aliases(bands: Mapping[str, ProductBand]) -> dict[str, str]:
    aliases = {other: name for name in bands for other in SYNONYMS.get(name, ())}
    aliases |= {band.own_name: name for name, band in bands.items()}
    return {alias: name for alias, name in aliases.items() if alias not in bands}


def _enlargement(coarse: Grid, fine: Grid) -> int | None:
    """How many fine pixels lie along a coarse one, if the coarse grid covers the fine so."""
    if coarse == fine:
        return 1
    if has_control_points(coarse) or has_control_points(fine):
        return 1 if coarse.shape == fine.shape else None
    if not same_crs(coarse.crs, fine.crs):
        return None
    factor = round(pixel_size(coarse) / pixel_size(fine))
    _, height, width = coarse.shape
    corners = np.array([[0, width, 0], [0, 0, height]])
    found = between(coarse, fine, (corners[0], corners[1]))
    covers = height * factor >= fine.shape[1] and width * factor >= fine.shape[2]
    return factor if covers and np.allclose(found, corners * factor, rtol=0, atol=0.01) else None


def _as_stored(fills: Sequence[float], dtype: np.dtype) -> np.ndarray:
    """Exactly `MOST_FILLS` fills, so that `_scale` needs no loop over them. NaN pads the list."""
    distinct = [fill for fill in dict.fromkeys(fills) if fill == fill]
    with np.errstate(over="ignore"):
        padded = np.array([*distinct, *[np.nan] * MOST_FILLS][:MOST_FILLS])
        return padded.astype(np.result_type(dtype, np.float32)).astype(np.float64)


@compiled
def _scale(
    stored: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    scale: float,
    offset: float,
    fills: np.ndarray,
    values: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Write `values`, and clear `valid` at fills. A coarse row is converted only once."""
    a, b, c, d = fills[0], fills[1], fills[2], fills[3]
    is_coarse = stored.shape[1] != len(columns)
    line, is_data = np.empty(stored.shape[1], np.float32), np.empty(stored.shape[1], np.bool_)
    for y in range(len(rows)):
        if y == 0 or rows[y] != rows[y - 1]:
            numbers = stored[rows[y]]
            for x in range(len(numbers)):
                number = np.float64(numbers[x])
                line[x] = number * scale + offset
                is_fill = (number == a) | (number == b) | (number == c) | (number == d)
                is_data[x] = (not is_fill) & (abs(number) < 1e36)
        out, keep = values[y], valid[y]
        if is_coarse:
            for x in range(len(columns)):
                out[x] = line[np.uint64(columns[x])]
                keep[x] &= is_data[np.uint64(columns[x])]
        else:
            for x in range(len(columns)):
                out[x] = line[x]
                keep[x] &= is_data[x]


def _to_decibels(values: np.ndarray, calibration: Calibration, box: Box) -> None:
    with np.errstate(all="ignore"):
        if calibration.gain:
            values /= calibration.gain(box)
        np.log10(values, out=values)
        values *= calibration.decibels
    np.fmax(values, FAINTEST_DECIBELS, out=values)
