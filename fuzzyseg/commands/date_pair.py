"""Two dates as one mosaic, in which each band of the first can be compared with the second's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzzyseg.fitting.extremes import without_extremes
from fuzzyseg.fitting.gaps import GapsFilled
from fuzzyseg.fitting.sample_bands import SampleBands
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.categorical import aligned
from fuzzyseg.io.mosaic.scales import check_scales
from fuzzyseg.io.mosaic.selection import with_bands_of
from fuzzyseg.io.mosaic.views import Stacked
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.clip import Clip
from fuzzyseg.preprocess.gaps import GapFiller
from fuzzyseg.preprocess.sample import Place, Sample
from fuzzyseg.preprocess.units import by_unit, unit_groups, usual_range
from fuzzyseg.preprocess.windows import filled

OTHER_SCALE = 8
"""Dates whose values differ by this factor are stored differently, as in 8 and 16 bits."""


class DatePair(Stacked):
    """Both dates' bands, on the first one's grid. A band counts where both dates have it."""

    def __init__(self, before: Mosaic, after: Mosaic, calibrate: bool) -> None:
        advice = "Pick the same ones with --bands."
        if len(after.band_names) < len(before.band_names):
            before = with_bands_of(after, before, advice)
        after = with_bands_of(before, after, advice)
        if not calibrate:
            check_scales([before, after], "Convert one, or leave change.calibrate on.")
        super().__init__([before, aligned(after, before.grid)], before.band_names * 2)
        self.name = f"{Path(before.name).name} to {Path(after.name).name}"

    def read(self, box: Box) -> Block:
        before, after = (date.read(box) for date in self.parts)
        values = np.concatenate([before.values, after.values])
        if before.present is None and after.present is None:
            return Block(values, before.valid & after.valid)
        shared = before.valid_by_band & after.valid_by_band
        return Block.of_bands(values, np.concatenate([shared, shared]))


class Comparable(GapsFilled):
    """A pair without gaps or extreme values, whose bands all have about the same say."""

    def __init__(
        self, pair: Mosaic, filler: GapFiller | None, clip: Clip | None, gains: np.ndarray
    ) -> None:
        super().__init__(pair, filler)
        self.clip, self.gains = clip, gains

    def read(self, box: Box) -> Block:
        block = super().read(box)
        block = self.clip.apply(block, Place.of(self.grid, box)) if self.clip else block
        return _times(block, self.gains)


def comparable(pair: DatePair, sample: Sample, params: Params) -> tuple[Mosaic, Sample]:
    """The pair and its sample, made ready for measuring change."""
    if isinstance(fewest := params.denoise.min_bands, int):
        denoise = params.denoise.model_copy(update={"min_bands": 2 * fewest})
        params = params.model_copy(update={"denoise": denoise})
    bands, sample = SampleBands.of(sample, pair, params)
    kept, count = bands.kept, len(bands.places) // 2
    sample, clip = without_extremes(sample, bands.units, "auto")
    sample = sample.after(clip) if clip else sample

    points = sample.points(1024)
    low, high = usual_range(points)
    gains, (first, second) = np.ones((2, count)), np.maximum(-low, high).reshape(2, count)
    ratio = second.max() / first.max() if first.any() and second.any() else 1
    # Decibels against powers is another matter, which no gain settles.
    if params.change.calibrate and not 1 / OTHER_SCALE < ratio < OTHER_SCALE and _alike(low, high):
        gains[0] = ratio
    units = unit_groups(points.with_bands(list(range(count))), kept.band_names[:count])
    if units.any() and params.normalize.per_band:
        ranges = by_unit((high - low)[:count], units, np.maximum)
        gains *= ranges.max() / ranges
    mosaic = Comparable(kept, bands.filler, clip, gains.ravel())
    if empty := dict.fromkeys(bands.empty.values()):
        mosaic.own_notes = (f"Left out as empty on one date or both: {', '.join(empty)}.",)
    return mosaic, replace(sample, block=_times(sample.block, mosaic.gains))


def _alike(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether both dates are mostly positive, or neither is."""
    first, second = (low + high).reshape(2, -1).sum(axis=1) > 0
    return bool(first == second)


def _times(block: Block, gains: np.ndarray) -> Block:
    if (gains == 1).all():
        return block
    return Block(filled(block) * gains.astype(np.float32).reshape(-1, 1, 1, 1), block.valid)
