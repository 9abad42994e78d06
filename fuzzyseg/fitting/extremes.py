"""Telling a few faulty pixels, which the fit must ignore, from a small class that is just bright.

Distances are counted in ranges: from the 1st to the 99th percentile of the widest band of a unit.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from fuzzyseg.fitting.kmeans import best_kmeans
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.clip import Clip
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.units import by_unit, usual_range
from fuzzyseg.preprocess.windows import window_mean

FAR = 4
"""Pixels nearer than this to the usual range are never suspect."""
UNNATURAL = 50
"""Beyond this, a few pixels get a class only if the rest of the scene leaves one to spare."""
ABSURD, ABSURD_IN_NOISE = 1e3, 1e5
"""Beyond `ABSURD`, pixels are always faults. In a scene that is otherwise only noise, as the sea is
around ships, the limit is `ABSURD_IN_NOISE`."""
FEW, MANY = 0.002, 0.02
"""Shares of the sample. Far pixels that make up more than `MANY` are a class, unless absurd."""
APART = 4.5
"""Standard deviations between clusters that are plainly classes of their own."""
POINTS = 1024
EXTREMES_NOTE = (
    "About {share:.2g}% of the pixels have extreme values. They took no part in the fit, and get "
    "the nearest class."
)


def without_extremes(
    sample: Sample, units: np.ndarray, classes: int | str
) -> tuple[Sample, Clip | None]:
    """The sample with faulty pixels no longer counted, and the step that clips such pixels."""
    low, high = _robust_range(sample.points(POINTS), units)
    ranges = by_unit(high - low, units, np.maximum)
    # Where nearly all pixels have one value, the others are all that there is to find.
    ranges[ranges == 0] = np.inf
    distances = _distances(sample, low, high, ranges)
    faulty = None if distances is None else _faulty(sample, distances, ranges, classes)
    if faulty is None or not faulty.any():
        return sample, None
    whole, sample = sample.pixels(), replace(sample, core=sample.core & ~faulty)
    sound = sample.pixels()
    least, most = sound.min(axis=1), sound.max(axis=1)
    # Bands without faults keep room for real values that the sample missed.
    return sample, _clip(
        np.where(whole.min(axis=1) < least - ranges, least, least - UNNATURAL * ranges),
        np.where(whole.max(axis=1) > most + ranges, most, most + UNNATURAL * ranges),
    )


def without_wild_scenes(sample: Sample) -> tuple[Sample, list[str]]:
    """A sample of several scenes without those on another scale than most, and a note on each."""
    if len(sample.sources) < 3:
        return sample, []
    scenes = (replace(sample, core=sample.core & own) for _, own in sample.sources)
    sizes = np.array([np.abs(usual_range(scene.points(256))).max() for scene in scenes])
    usual, notes = np.sort(sizes)[(len(sizes) - 1) // 2], []
    for (scene, own), size in zip(sample.sources, sizes, strict=True):
        if size > UNNATURAL * usual > 0:
            notes.append(
                f"{scene.name} took no part in the fit: its values reach {size:.3g}, and those of "
                f"a typical scene {usual:.3g}."
            )
            others = tuple(source for source in sample.sources if source[0] is not scene)
            sample = replace(sample, block=sample.block.masked(~own), sources=others)
    return sample, notes


def _robust_range(points: Block, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usual range, or the 5th to 95th percentiles where extreme values reach into that."""
    wide, narrow = usual_range(points, (1, 5))
    ranges = by_unit(narrow[1] - narrow[0], units, np.maximum)
    low, high = np.where((wide[1] - wide[0] > FAR * ranges) & (ranges > 0), narrow, wide)
    return low, high


def _clip(low: np.ndarray, high: np.ndarray) -> Clip:
    lows, highs = ([at if np.isfinite(at) else None for at in end.tolist()] for end in (low, high))
    return Clip(low=lows, high=highs)


def _distances(
    sample: Sample, low: np.ndarray, high: np.ndarray, ranges: np.ndarray
) -> np.ndarray | None:
    """How far each counted pixel lies outside the usual range, or None if none is `FAR`."""
    distances = None
    for band, least, most, width in zip(sample.block.values, low, high, ranges, strict=True):
        # Nodata may hold anything, so this quick look can only clear a band.
        if least - FAR * width <= band.min() and band.max() <= most + FAR * width:
            continue
        values = np.where(sample.counted, band, least).astype(np.float64)
        own = np.maximum(least - values, values - most) / width
        distances = own if distances is None else np.maximum(distances, own)
    return distances if distances is not None and distances.max() > FAR else None


def _faulty(
    sample: Sample, distances: np.ndarray, ranges: np.ndarray, classes: int | str
) -> np.ndarray:
    far, absurd = distances > FAR, distances > ABSURD
    rest = replace(sample, block=sample.block.masked(~far))
    if _is_featureless(rest, ranges):
        return distances > ABSURD_IN_NOISE
    doubtful = far & ~absurd
    share = doubtful.sum() / sample.counted.sum()
    if not 0 < share < MANY:
        return absurd
    if _is_stuck(sample.block.values[:, doubtful], rest):
        return far
    if not isinstance(classes, int):
        # A detector that fails leaves a line.
        is_thin = window_mean(Block(doubtful[np.newaxis], sample.block.valid), (0, 1, 1)).max() < 1
        return far if share < FEW or is_thin else absurd
    if _forms(classes, rest, ranges):
        return far
    is_unnatural = share < FEW and np.median(distances[doubtful]) > UNNATURAL
    has_spare = classes > 2 and _forms(classes - 1, rest, ranges)
    return far if is_unnatural and not has_spare else absurd


def _is_featureless(rest: Sample, ranges: np.ndarray) -> bool:
    """Whether the other pixels are only noise, as the sea is around ships."""
    step = -(-len(ranges) // 8)
    block = rest.block.with_bands(list(range(0, len(ranges), step)))
    means = window_mean(block, rest.place.grid.reach(3))
    smooth, whole = (
        (planes[:, rest.counted] / ranges[::step, None]).var(axis=1).sum()
        for planes in (means, block.values)
    )
    return bool(smooth < whole / 8)


def _is_stuck(values: np.ndarray, rest: Sample) -> bool:
    """Whether most (band, pixel) values repeat one number far from the rest, as a limit does."""
    typical = np.median(rest.points(POINTS).values, axis=1, keepdims=True)
    furthest = np.abs(values - typical.astype(np.float64)).argmax(axis=0)
    levels, repeats = np.unique(values[furthest, np.arange(len(furthest))], return_counts=True)
    # Anything bright saturates 8 bits.
    return bool(2 * repeats.max() > len(furthest) and abs(float(levels[repeats.argmax()])) > 255)


def _forms(classes: int, rest: Sample, ranges: np.ndarray) -> bool:
    """Whether the other pixels plainly form this many classes."""
    points = rest.points(POINTS).values / ranges[:, None]
    points -= points.mean(axis=1, keepdims=True)
    clusters = best_kmeans(points, classes, 4, np.random.default_rng(0))
    groups = [points[:, clusters == k] for k in range(classes)]
    if min(group.shape[1] for group in groups) < 2:
        return False
    for first, second in combinations(groups, 2):
        line = first.mean(axis=1) - second.mean(axis=1)
        if line @ line < APART * ((line @ first).std() + (line @ second).std()) / 2:
            return False
    return True
