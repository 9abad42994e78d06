"""The scene as square tiles, at every level of zoom. Each level halves the last one's detail."""

import threading
import time
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage

from fuzzyseg.commands.date_pair import DatePair
from fuzzyseg.commands.label.cached import CachedMosaic, remembered
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.labelling.overview import display_bands
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.report.pictures import PROBES, Stretch, draw_scene

TILE = 256
CELL, THUMBNAIL = 512, 64
"""A tile that covers much ground is pieced together from the thumbnails of cells."""
COARSE_LEVEL = 3
MOST_CELLS, MOST_REMOTE_CELLS = 64, 8
"""Along a tile's side. Beyond that, the cells that are read stand for those around them."""
WORKING_SECONDS = 0.2
"""A coarse tile is sent after this long, however few cells it has. The page asks again."""
HAZE = 0.75
MID_TONE, DARKEST_MEDIAN = 85, 45
DATES = "before", "after"
FALSE_COLOURS = {
    "Infrared": [("nir", "red", "green"), ("nir08", "red", "green"), ("b08", "b04", "b03")],
    "Shortwave infrared": [
        *(("swir16", nir, "red") for nir in ("nir", "nir08")),
        ("swir1", "nir", "red"),
        ("b11", "b08", "b04"),
    ],
}

Bands = tuple[int, ...]
"""Those shown as red, green and blue, or the one shown as grey."""


def tile_box(grid: Grid, plane: int, row: int, column: int, side: int = TILE) -> Box | None:
    spans = (
        slice(at * size, (at + 1) * size) for at, size in ((plane, 1), (row, side), (column, side))
    )
    return Box(*spans).overlap(grid.box)


def colourings(mosaic: Mosaic) -> dict[str, Bands]:
    """The usual ways to show a scene's bands, by name."""
    names, found = [name.lower() for name in mosaic.band_names], dict[str, Bands]()
    if mosaic.rgb:
        found["True colour"] = mosaic.rgb
    elif {"b04", "b03", "b02", "b08"} <= set(names):
        found["True colour"] = tuple(map(names.index, ("b04", "b03", "b02")))
    for title, options in FALSE_COLOURS.items():
        if bands := next((each for each in options if set(each) <= set(names)), None):
            found[title] = tuple(map(names.index, bands))
    count = len(names)
    if count == 2:
        found["False colour"] = 0, 1, 0
    elif count > 3 and len(found) < 2:
        found["False colour"] = (3, 2, 1) if mosaic.rgb else tuple(display_bands(mosaic))
        if count < 14 and not mosaic.rgb:
            found["First three bands"] = 2, 1, 0
    return found or {"Colour" if count == 3 else "Grey": tuple(display_bands(mosaic))}


def _colourings_by_date(earlier: Mosaic) -> dict[str, Bands]:
    """Each for one date and then for the other, whose bands follow the earlier one's."""
    return {
        f"{title}, {date}": tuple(band + at * len(earlier.band_names) for band in bands)
        for title, bands in colourings(earlier).items()
        for at, date in enumerate(DATES)
    }


@dataclass
class _CoarseTile:
    """A zoomed-out tile that is still being drawn, in squares that each show one cell."""

    pixels: np.ndarray
    is_known: np.ndarray
    waiting: list[tuple[int, int]]
    lock: threading.Lock = field(default_factory=threading.Lock)


class Pictures:
    def __init__(self, cached: CachedMosaic, places: list[int], sample: Sample) -> None:
        """Of the bands at `places`, which the sample has: empty ones are left out."""
        mosaic, self.uncached = (select_bands(each, places) for each in (cached, *cached.parts))
        self.mosaic, self.probes = mosaic, sample.points(PROBES)
        self.colourings, self.band_names = colourings(mosaic), list(mosaic.band_names)
        self.has_two_dates = isinstance(source := cached.parts[0], DatePair)
        if isinstance(source, DatePair):
            earlier = select_bands(source.parts[0], places[: len(places) // 2])
            self.colourings = _colourings_by_date(earlier)
            self.band_names = [f"{name}, {date}" for date in DATES for name in earlier.band_names]
        is_remote = any(map(is_url, mosaic.sources))
        self.most_cells = MOST_REMOTE_CELLS if is_remote else MOST_CELLS
        self._stretch = remembered(self._stretch_of, 64)
        self._thumbnail = remembered(self._thumbnail_of, MOST_CELLS**2)
        self._coarse_tile = remembered(self._start, 256)

    def tile(self, bands: Bands, level: int, *place: int) -> tuple[Image.Image, bool]:
        """At a plane, row and column; and whether it is finished. Nodata is transparent."""
        plane, row, column = place
        box = tile_box(self.mosaic.grid, plane, row, column, TILE << level)
        assert box
        if level < COARSE_LEVEL:
            return self._draw(self.mosaic.read(box), bands, 1 << level), True
        coarse = self._coarse_tile(bands, level, *place)
        with coarse.lock:
            self._advance(coarse, box, bands, level)
            pixels = _with_gaps_filled(coarse)
            height, width = (-(-side >> level) for side in box.shape[1:])
            return Image.fromarray(pixels[:height, :width]), not coarse.waiting

    def _squares(self, level: int) -> int:
        return min((TILE << level) // CELL, self.most_cells)

    def _start(self, bands: Bands, level: int, plane: int, row: int, column: int) -> _CoarseTile:
        box = tile_box(self.mosaic.grid, plane, row, column, TILE << level)
        assert box
        ground = (TILE << level) // self._squares(level)
        rows, columns = (-(-side // ground) for side in box.shape[1:])
        squares = list(product(range(rows), range(columns)))
        np.random.default_rng(0).shuffle(squares)
        # Every fourth square comes before every second, so that the picture sharpens evenly.
        squares.sort(key=lambda at: np.gcd(np.gcd(*at), MOST_CELLS))
        side = TILE // self._squares(level)
        pixels = np.zeros((rows, columns, side, side, 4), np.uint8)
        return _CoarseTile(pixels, np.zeros((rows, columns), bool), squares)

    def _advance(self, coarse: _CoarseTile, box: Box, bands: Bands, level: int) -> None:
        deadline, side = time.monotonic() + WORKING_SECONDS, coarse.pixels.shape[2]
        while coarse.waiting:
            square = coarse.waiting[-1]
            corner = (np.add(box.start[1:], np.multiply(square, side << level)) // CELL).tolist()
            thumbnail = self._thumbnail(bands, box.z.start, *corner)
            if side << level == CELL:
                thumbnail = thumbnail.reduce(THUMBNAIL // side)
            else:
                thumbnail = thumbnail.resize((1, 1), Image.Resampling.BOX).resize((side, side))
            coarse.pixels[square] = np.pad(
                np.asarray(thumbnail),
                ((0, side - thumbnail.height), (0, side - thumbnail.width), (0, 0)),
                "edge",
            )
            coarse.is_known[coarse.waiting.pop()] = True
            if time.monotonic() > deadline:
                return

    def _thumbnail_of(self, bands: Bands, plane: int, row: int, column: int) -> Image.Image:
        box = tile_box(self.mosaic.grid, plane, row, column, CELL)
        assert box
        # Past the cache, which would otherwise lose the pixels that are on view.
        return self._draw(self.uncached.read(box), bands, CELL // THUMBNAIL)

    def _draw(self, block: Block, bands: Bands, step: int) -> Image.Image:
        """Each pixel is the mean of four, where a single one would make noise look like texture."""
        stride = max(step // 2, 1)
        block = block.rearranged(lambda planes: planes[..., 0, ::stride, ::stride])
        shown = block.valid_by_band[list(bands)].all(axis=0)
        picture = np.where(shown, block.values[list(bands)], np.nan)
        stretch, curve = self._stretch(bands)
        image = draw_scene(picture, stretch).point(curve * 3)
        image.putalpha(Image.fromarray(shown))
        return image.reduce(step // stride)

    def _stretch_of(self, bands: Bands) -> tuple[Stretch, list[int]]:
        """With a curve that lifts a scene which a few bright roofs or clouds would leave dark."""
        shown = self.probes.valid_by_band[list(bands)].all(axis=0)
        values = self.probes.values[list(bands)][:, shown]
        stretch = Stretch.of(values, true_colour=False)
        if any(t.startswith("True colour") and b == bands for t, b in self.colourings.items()):
            # One gain keeps the balance. Most of the colour of the darkest pixels is haze.
            black = stretch.low.min() + HAZE * (stretch.low - stretch.low.min())
            stretch = Stretch(black, black + np.max(stretch.high - black))
        levels = np.asarray(draw_scene(values[:, np.newaxis], stretch)) if values.size else MID_TONE
        median = np.median(levels)
        gamma = np.log(MID_TONE / 255) / np.log(np.clip(median, DARKEST_MEDIAN, MID_TONE) / 255)
        return stretch, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(int).tolist()


def _with_gaps_filled(coarse: _CoarseTile) -> np.ndarray:
    """Squares that are still unread take the mean colour of the nearest that is not."""
    pixels, is_known = coarse.pixels, coarse.is_known
    if coarse.waiting:
        nearest = ndimage.distance_transform_edt(
            ~is_known, return_distances=False, return_indices=True
        )
        means = pixels.mean(axis=(2, 3), keepdims=True).astype(np.uint8)[*nearest]
        pixels = np.where(is_known[..., None, None, None], pixels, means)
    rows, _, side, *_ = pixels.shape
    return pixels.swapaxes(1, 2).reshape(rows * side, -1, 4)
