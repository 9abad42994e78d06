"""Measures how the data around a candidate for fill relates to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.fill.rule import Fill
from fuzzyseg.io.fill.sentinels import BELOW_AIR, LIMITS, WHITES, Sentinels
from fuzzyseg.io.fill.shapes import dilated
from fuzzyseg.mosaic import Block

MOST_BANDS = 8
"""Distances are measured in this many bands, however many there are."""
SHORTEST_BORDER = 16
RAGGED_BANDS = 6
"""Pixels: one of 60 m among those of 10 m."""
FAR = 0.2
"""A gap of this share of the data's range is one that no ground runs across."""
FRINGE = (6, 24, 40)
"""The least, the usual and the most that JPEG is taken to push a pixel of fill."""


@dataclass(frozen=True)
class FillEvidence:
    """What the windows show of one candidate. All arrays are (…, window, y, x)."""

    fill: Fill
    sentinels: Sentinels
    block: Block
    numbers: np.ndarray
    """Some of the bands, as they are stored."""
    present: np.ndarray
    """Where those hold data."""
    equal: np.ndarray
    area: np.ndarray
    """The solid part of `equal`, with its fringe."""
    data: np.ndarray
    distances: np.ndarray
    """From the candidate, in stored units, as a mean over the bands."""

    @classmethod
    def of(
        cls, fill: Fill, block: Block, sentinels: Sentinels, known: list[Fill]
    ) -> "FillEvidence":
        bands = np.unique(np.linspace(0, len(block.values) - 1, MOST_BANDS, dtype=int)).tolist()
        numbers = np.array([sentinels.stored(block.values[band], band) for band in bands])
        equal = fill.holds(block, sentinels)
        area = fill.covers(block, Box.whole(equal.shape), sentinels)
        present = block.valid_by_band[bands]
        is_ragged = bool(sentinels.ragged_parts(fill.number)) and not fill.fringe
        if is_ragged:
            # The bands may end a few pixels apart, which is no slope.
            present = present & ~((numbers == fill.number) & dilated(area, RAGGED_BANDS))
        data = present.any(axis=0) & ~area & ~equal
        for other in known:
            data &= ~other.holds(block, sentinels)
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.abs(np.subtract(numbers, fill.number, dtype=np.result_type(numbers, "f4")))
            if block.present is None and not is_ragged:
                distances = gaps.mean(axis=0)
            else:
                distances = gaps.sum(axis=0, where=present) / present.sum(axis=0)
        return cls(fill, sentinels, block, numbers, present, equal, area, data, distances)

    @property
    def step(self) -> float:
        """The distance that rounding alone may put between a pixel and the candidate."""
        return 2.0 if self.sentinels.is_integer else 0.0

    def sampled(self, planes: np.ndarray) -> np.ndarray:
        """A few thousand of the data's pixels, which is enough for a quantile."""
        return planes.reshape(*planes.shape[:-3], -1)[..., self._some_pixels]

    @cached_property
    def _some_pixels(self) -> np.ndarray:
        pixels = np.flatnonzero(self.data)
        return pixels[:: len(pixels) // 4096 + 1]

    def could_be_fill(self) -> bool:
        if self.fill.number in LIMITS + WHITES:
            return self._is_noisy()
        is_listed = self.fill.number in self.sentinels.listed("other")
        # Any other number could be a lake, or a level, unless it lies far from all the data.
        if self._is_noisy():
            return is_listed or self.is_remote(FAR)
        return self.is_remote(FAR if is_listed else 2)

    def is_in_hounsfield_units(self) -> bool:
        """Whether the data has air, and little below it."""
        values = self.sampled(self.block.values[0])
        air = np.mean((values > BELOW_AIR) & (values < -900))
        return bool(air > 0.02 and air > np.mean(values <= BELOW_AIR) and values.max() > -500)

    def _is_noisy(self) -> bool:
        """In a drawing or a class map, every level is solid and abrupt, and 0 is one of them."""
        lag = 4  # Longer than the pixels of an enlarged image.
        pairs = self.data[..., lag:] & self.data[..., :-lag]
        same = (self.numbers[..., lag:] == self.numbers[..., :-lag]).all(axis=0) & pairs
        levels = len(np.unique(self.sampled(self.distances)))
        is_textured = np.count_nonzero(same) <= 0.7 * np.count_nonzero(pairs)
        return bool(is_textured) and (levels > 10 or self.fill.number not in LIMITS + WHITES)

    def is_remote(self, gap: float = 0.05) -> bool:
        """Whether a gap, given as a share of the data's range, parts it from the candidate."""
        low, high = np.quantile(self.sampled(self.distances), [0.002, 0.99])
        return bool(low > max(gap * (high - low), 4 * self.step))

    def _is_two_sided(self) -> bool:
        """As 0 is in an index or in decibels. Such a value is not where a sensor clips."""
        below = np.mean(
            self.sampled(self.numbers) < self.fill.number, where=self.sampled(self.present)
        )
        return bool(0.02 < below < 0.98)

    def is_amid_data(self) -> bool:
        """Whether the data goes higher than a positive candidate."""
        higher = (self.numbers > self.fill.number) & self.present & self.data
        return self.fill.number > 0 and bool(higher.any())

    def is_white(self) -> bool:
        """Whether ground could saturate at the candidate."""
        number = self.fill.number
        return number in WHITES and (
            bool(self.fill.fringe)
            or not self.sentinels.is_limit(number, self.numbers[self.present & self.data])
        )

    def is_approached(self) -> bool:
        """Whether the data piles up against the candidate somewhere away from its areas."""
        distances = self.distances[self.data & ~dilated(self.area, 2)]
        close = self.fill.fringe / 2 or self.step or 0.005 * np.median(self.sampled(self.distances))
        is_close = np.count_nonzero(distances <= close) > 2e-4 * len(distances)
        return bool(is_close) and not self._is_two_sided()

    def has_strays(self) -> bool:
        """Whether single pixels of the data have the number, by chance or as impulse noise."""
        lone = self.equal & ~(_has_neighbour(self.equal) | dilated(self.area, 2))
        by_chance = self.sentinels.is_integer and self._is_two_sided()
        return by_chance or bool(np.count_nonzero(lone) > 0.002 * np.count_nonzero(self.data))

    def gappy(self) -> tuple[range, ...]:
        """The parts in which the number is nowhere but beside its areas, or else far from data."""
        number, sentinels = self.fill.number, self.sentinels
        inside = self.data & ~dilated(self.area, RAGGED_BANDS)

        def is_gappy(bands: range) -> bool:
            equal, band = sentinels.equal(self.block, number, bands), bands[0]
            if not equal[inside].any():
                return True
            values = self.block.values[band][self.block.valid_by_band[band] & ~equal]
            nearest = np.abs(sentinels.stored(values, band) - float(number)).min(initial=np.inf)
            return bool(nearest > self.step > 0)

        return tuple(filter(is_gappy, sentinels.ragged_parts(number)))

    def fringe(self) -> float:
        """Halfway to the darkest ground, for black fill."""
        if not self.data.any():
            return FRINGE[1]
        darkest = np.quantile(self.sampled(self.distances), 0.1)
        return float(np.clip(darkest / 2, FRINGE[0], FRINGE[2]))

    def is_abrupt(self, area: np.ndarray) -> bool | None:
        """Whether the data beside an area is unlike it. None if too little of its border is seen.

        Fill cuts through whatever is there, so the pixels beside it are like those further in.
        Ground that runs into a value comes closer and closer to it. Geometric means along the
        border make this hold under speckle too.
        """
        if self._is_speckled(area):
            return False
        inner = [area]
        for steps in (1, 1, 2, 2):
            inner.append(dilated(inner[-1], steps))
        # A fringe has already taken the pixels closest to the value.
        distances = self.distances - self.fill.fringe
        first, second, deep = (
            distances[inner[at] & ~inner[at - 1] & self.data] for at in (1, 2, 4)
        )
        if min(len(first), len(second)) < SHORTEST_BORDER:
            return None
        everywhere = self.sampled(distances)
        floor = 0.02 * np.median(everywhere[everywhere > 0]) if everywhere.max() > 0 else 1.0
        deep = deep if len(deep) >= SHORTEST_BORDER else second
        near, next_near, far, usual = (
            np.exp(np.log(np.maximum(ring, floor)).mean())
            for ring in (first, second, deep, everywhere)
        )
        # Resampling may have mixed the first pixel. But a cloud's edge is that short too, and so
        # is a shower's, in a field that is often close to 0.
        close = np.mean(everywhere < 0.2 * usual - self.fill.fringe)
        is_often_close = len(self.numbers) == 1 and close > 0.03
        is_strict = self.fill.number in WHITES or is_often_close
        slopes_down = (near if is_strict else next_near) < 0.62 * far
        is_low_coast = near < 0.5 * usual and near < 0.75 * far and next_near < 0.95 * far
        # Some of the border may be cliffs, and the rest beaches.
        limit = 0.3 * max(usual, near)
        lows = first[first <= limit]
        has_beaches = (
            np.mean(second <= limit) > 0.1 + 1.5 * np.mean(everywhere <= limit)
            and len(lows) > 0
            and np.quantile(lows, 0.1) <= max(0.3 * np.median(lows), self.step)
        )
        is_level = np.median(first) <= self.step
        return not (is_level or slopes_down or is_low_coast or has_beaches)

    def _is_speckled(self, area: np.ndarray) -> bool:
        """Whether noise shows through an area, as it does through ground that is clipped."""
        specks = self.data & ~_has_neighbour(~area)
        if self.fill.fringe or not specks.any():
            return False
        usual = np.median(self.sampled(self.distances))
        is_faint = self.distances < (0.5 if self.fill.number in WHITES else 0.25) * usual
        return int(np.count_nonzero(specks & is_faint)) > max(2e-4 * int(area.sum()), 2)


def _has_neighbour(mask: np.ndarray) -> np.ndarray:
    """Where one of the four nearest pixels is in the mask."""
    padded = np.pad(mask, ((0, 0), (1, 1), (1, 1)))
    return padded[:, 2:, 1:-1] | padded[:, :-2, 1:-1] | padded[:, 1:-1, 2:] | padded[:, 1:-1, :-2]
