"""The part of a mosaic that a comparison holds in memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzyseg.commands.compare.information import quantised
from fuzzyseg.commands.compare.request import CompareRequest
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate import Truth, open_truth
from fuzzyseg.evaluate.truth import AreaTruth
from fuzzyseg.fitting.sample_bands import SampleBands
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import open_mosaic
from fuzzyseg.io.mosaic.views import Cropped, View
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.sample import Sample

WHOLE_PIXELS, WHOLE_VALUES = 2**21, 2**25
"""Up to this size a mosaic is compared whole, and beyond it on a window of an eighth of that."""
MOST_VALUES = 2**27
WINDOWS_TRIED = 24


class Loaded(View):
    """A mosaic with these pixels in place of its own."""

    def __init__(self, source: Mosaic, block: Block) -> None:
        super().__init__([source], source.grid)
        self.block = block

    def read(self, box: Box) -> Block:
        return self.block[box]


@dataclass(frozen=True)
class Excerpt:
    whole: Mosaic
    box: Box
    mosaic: Loaded
    truth: Truth | None
    """On the grid of `mosaic`."""

    @classmethod
    def open(
        cls, request: CompareRequest, params: Params, like: "Excerpt | None" = None
    ) -> "Excerpt":
        """With `like`, the same share of the mosaic, which other `input` keys may have resized."""
        whole = open_mosaic(request.inputs, params.input)
        truth = open_truth(request.truth, whole.grid, params.evaluate) if request.truth else None
        box = like._rescaled(whole) if like else _asked(request, whole) or _chosen(whole, truth)
        if box.size * len(whole.band_names) > MOST_VALUES:
            raise InputError(
                f"A comparison holds at most {MOST_VALUES:,} values in memory, and this part of "
                f"{whole.name} has {box.size * len(whole.band_names):,}. Give a smaller --crop."
            )
        mosaic = Loaded(Cropped(whole, box), whole.read(box))
        if not mosaic.block.has_data.any():
            raise InputError(f"This part of {whole.name} has no valid pixels. Check --crop.")
        scene = cls(whole, box, _without_gaps(mosaic, params), truth and _cropped(truth, box))
        if truth and scene.true_classes < 2:
            raise InputError(
                f"{truth.source} labels fewer than two classes in the part of the scene that is "
                "compared. Give a --crop that holds several."
            )
        return scene

    @property
    def true_classes(self) -> int:
        assert self.truth
        return len(np.unique(_labelled(self.truth, self.mosaic.block.valid)))

    @property
    def judged_pixels(self) -> int:
        valid = self.mosaic.block.valid
        return len(_labelled(self.truth, valid)) if self.truth else int(valid.sum())

    @cached_property
    def levels(self) -> np.ndarray:
        return quantised(self.mosaic.block)

    def _rescaled(self, other: Mosaic) -> Box:
        spans = zip(self.box, self.whole.grid.shape, other.grid.shape, strict=True)
        return Box(*(slice(s.start * n // of, -(-s.stop * n // of)) for s, of, n in spans))


def _without_gaps(mosaic: Loaded, params: Params) -> Loaded:
    """Gaps are filled once, so that every setting is judged on the same pixels."""
    if mosaic.block.present is None:
        return mosaic
    bands, filled = SampleBands.of(Sample.whole(mosaic.block, mosaic.grid), mosaic, params)
    return Loaded(bands.kept, filled.block)


def _asked(request: CompareRequest, whole: Mosaic) -> Box | None:
    if not request.crop:
        return None
    column, row, width, height = request.crop
    box = whole.grid.box._replace(y=slice(row, row + height), x=slice(column, column + width))
    if (inside := box.overlap(whole.grid.box)) is None:
        _, rows, columns = whole.grid.shape
        raise InputError(
            f"--crop lies outside the {columns} × {rows} pixels of {whole.name}. "
            "Give column,row,width,height in pixels from the top left corner."
        )
    return inside


def _chosen(whole: Mosaic, truth: Truth | None) -> Box:
    """All of a small mosaic. Of a large one, the richest of a few windows that hold anything."""
    grid, pixels = whole.grid, min(WHOLE_PIXELS, WHOLE_VALUES // len(whole.band_names))
    if grid.size <= pixels:
        return grid.box
    windows = Tiles.cubes(grid.shape, round((pixels / 8) ** (1 / (3 if grid.is_volume else 2))))
    merits = {}
    for index in np.random.default_rng(0).permutation(len(windows)).tolist():
        if merit := _merit(whole, truth, windows[index]):
            merits[index] = merit
        if len(merits) == WINDOWS_TRIED:
            break
    return windows[max(merits, key=merits.__getitem__, default=0)]


def _merit(whole: Mosaic, truth: Truth | None, box: Box) -> tuple[float, ...]:
    """More true classes first; without truth, more data and more varied data."""
    if truth is None:
        block = whole.read(box)
        bands = [band[has] for band, has in zip(block.values, block.valid_by_band, strict=True)]
        merits = [band.size * band.std(dtype=float) for band in bands if band.size]
        return (sum(merits),) if merits else ()
    inside = _cropped(truth, box)
    if not _labelled(inside, np.ones(box.shape, bool)).size:
        return ()
    counts = np.unique(_labelled(inside, whole.read(box).has_data), return_counts=True)[1].tolist()
    return (len(counts), math.prod(counts)) if counts else ()


def _labelled(truth: Truth, valid: np.ndarray) -> np.ndarray:
    if not isinstance(truth, AreaTruth):
        return truth.codes[valid[*truth.pixels]]
    codes = truth.read(Box.whole(valid.shape))
    return codes[valid & (codes > 0)]


def _cropped(truth: Truth, box: Box) -> Truth:
    if isinstance(truth, AreaTruth):
        return replace(truth, read=truth.read(box).__getitem__)
    pixels = truth.pixels - np.array(box.start)[:, None]
    inside = box.holds(truth.pixels)
    return replace(truth, pixels=pixels[:, inside], codes=truth.codes[inside], strata=None)
