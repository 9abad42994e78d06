"""Matching a scene's brightness to a model's reference: a gain and an offset for each band."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.brightness.pixels import read_pixels
from fuzzyseg.fitting.brightness.statistics import kept_share, match_statistics
from fuzzyseg.fitting.sample_bands import SampleBands
from fuzzyseg.fitting.sampling import draw_sample
from fuzzyseg.fitting.training import Training, sample_margin
from fuzzyseg.geometry.box import NO_REACH
from fuzzyseg.geometry.georeference import between
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.mosaic.gains import WithGains, with_gains
from fuzzyseg.io.optical import optical_bands
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.preprocess.gaps import GapFiller
from fuzzyseg.preprocess.reference import Reference, ReferenceScene, SceneMatch
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.unchanged import Gains, match_dates

POINTS, FEWEST_POINTS, MOST_VALUES = 1536, 512, 24_000
"""How many pixels a reference keeps of a scene: fewer where they have many bands."""
FEWEST_PAIRS = 48
IDENTICAL = 0.2
"""A scene with this share of the reference's very pixels was taken in the same light."""
RELATED = 0.15
"""The least rank correlation between two dates at which they may show the same ground."""
SHARES = np.array([0.25, 0.5, 0.75, 0.9])
SAME_GROUND = 0.5
"""Two dates show one place if, for any of `SHARES`, that share of their closest pairs agrees this
much better than shuffled pairs do: from 0 for no better, to 1."""
HELPS = 0.9
"""The match must leave under this share of the difference at the unchanged pixels."""
NEGLIGIBLE = 0.003
"""A difference that is not worth matching, in standard deviations of the scene."""
MOST_GAIN = 2.5
MOST_OFFSET = 0.75
"""How far haze may move a band, as a share of the reference's bright values."""


@dataclass(frozen=True)
class _Pairs:
    """(band, pixel) values of the same places."""

    scene: np.ndarray
    reference: np.ndarray
    identical: float
    """The share of them that are equal in every band that was measured."""


def take_reference(training: Training) -> Reference | None:
    """The pixels that later scenes will be matched to, if any. Call it before denoising."""
    if not (bands := bands_to_match(training.bands, training.raw, training.params)):
        return None
    return Reference(bands=tuple(bands), scenes=(reference_scene(training.raw, bands),))


def bands_to_match(bands: SampleBands, sample: Sample, params: Params) -> list[int]:
    if params.normalize.match == "never" or params.features.decibels:
        return []
    return optical_bands(bands.kept, sample.points(FEWEST_POINTS).values, bands.units)


def reference_scene(sample: Sample, bands: list[int], most: int = POINTS) -> ReferenceScene:
    count = min(most, max(MOST_VALUES // len(bands), FEWEST_POINTS))
    z, y, x = sample.spread_pixels(count)
    values = _as_stored(sample.block.values[:, z, y, x][bands])
    return ReferenceScene.of(sample.place.grid, sample.in_mosaic((z, y, x))[1:], values)


def sample_to_match(
    mosaic: Mosaic, settings: SegmentParams, seed: int, executor: Executor
) -> Sample:
    """The patches that a plain fit draws, so on the reference's grid they hold its pixels."""
    return draw_sample([mosaic], seed, sample_margin(settings, NO_REACH, mosaic.grid), executor)


@one_blas_thread()
def find_match(
    reference: Reference,
    mosaic: Mosaic,
    sample: Sample,
    filler: GapFiller | None,
    executor: Executor,
) -> tuple[SceneMatch | None, bool]:
    """The match, if one clearly helps, and whether the scene shares ground with the reference.

    The mosaic and its sample have the model's bands, and their gaps are not yet filled.
    """
    if mosaic.grid.is_volume or mosaic.quantity not in (None, "reflectance", "radiance"):
        return None, False
    bands = list(reference.bands)
    pair_with = partial(_pairs, bands, mosaic, sample, filler, executor)
    overlaps = list(filter(None, map(pair_with, reference.scenes)))
    if any(pairs.identical > IDENTICAL for pairs in overlaps):
        return None, True
    fits = [_match_pairs(reference, pairs) for pairs in overlaps if _may_be_one_place(pairs)]
    likeness, found = max(fits, key=lambda fit: fit[0], default=(0.0, None))
    if not (is_paired := likeness > SAME_GROUND):
        values = _whole_pixels(sample.points(POINTS), filler, bands)[0]
        has_enough = min(values.shape[1], reference.values.shape[1]) >= 4 * FEWEST_PAIRS
        found = match_statistics(reference, values, mosaic.grid.size) if has_enough else None
    if found is None or not _is_light(reference, *found):
        return None, is_paired
    gains, offsets = np.ones(len(mosaic.band_names)), np.zeros(len(mosaic.band_names))
    gains[bands], offsets[bands] = found
    by = "unchanged pixels" if is_paired else "class statistics"
    return SceneMatch(by=by, gains=_rounded(gains), offsets=_rounded(offsets)), is_paired


def matched(mosaic: Mosaic, match: SceneMatch | None) -> Mosaic:
    return WithGains(mosaic, np.array(match.gains), np.array(match.offsets)) if match else mosaic


def matched_sample(sample: Sample, match: SceneMatch | None) -> Sample:
    if match is None:
        return sample
    sources = tuple((matched(scene, match), own) for scene, own in sample.sources)
    return replace(
        sample, block=with_gains(sample.block, match.gains, match.offsets), sources=sources
    )


def _pairs(
    bands: list[int],
    mosaic: Mosaic,
    sample: Sample,
    filler: GapFiller | None,
    executor: Executor,
    scene: ReferenceScene,
) -> _Pairs | None:
    places, values = scene.unpacked(len(bands))
    places = _places_on(places, scene.grid, mosaic.grid)
    inside = ((places >= 0) & (places < np.array(mosaic.grid.shape[1:])[:, None])).all(axis=0)
    if not inside.any():
        return None
    rows, columns = places[:, inside].astype(int)
    block = read_pixels(mosaic, rows, columns, sample, executor)
    own, kept = _whole_pixels(block, filler, bands)
    values = values[:, inside][:, kept]
    is_equal = ((own == values) | ~block.valid_by_band[bands][:, kept]).all(axis=0)
    # A saturated cloud or a blank margin is the same in any light.
    is_equal &= (values != values[:1]).any(axis=0) | (values == values[:1]).all()
    if not kept.any() or (kept.sum() < FEWEST_PAIRS and not is_equal.all()):
        return None
    return _Pairs(own.astype(float, "C"), values.astype(float, "C"), float(is_equal.mean()))


def _places_on(places: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Rows and columns on another grid. Without coordinates, only equal shapes may be one place."""
    if not (source.transform and target.transform):
        return places if source.shape == target.shape else np.full(places.shape, -1)
    return np.floor(between(source, target, (places[1] + 0.5, places[0] + 0.5))[::-1])


def _whole_pixels(
    points: Block, filler: GapFiller | None, bands: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The float32 values of the points that can be mapped, and which those are."""
    points = filler.fill(points) if filler else points
    return _as_stored(points.values[bands][:, points.valid]), points.valid


def _as_stored(values: np.ndarray) -> np.ndarray:
    return values.astype(float).clip(-1e30, 1e30).astype(np.float32)


def _may_be_one_place(pairs: _Pairs) -> bool:
    """A quick test: whether brightness ranks alike on both dates, in all or at either end.

    A flood or a cloud over most of the scene still leaves one end unchanged.
    """
    scene, reference = pairs.scene.sum(axis=0), pairs.reference.sum(axis=0)
    ranked = reference[np.argsort(scene, kind="stable")]
    quarter = len(ranked) // 4
    parts = (part.argsort(kind="stable") for part in (ranked, ranked[:quarter], ranked[-quarter:]))
    return any(np.corrcoef(part, np.arange(len(part)))[0, 1] > RELATED for part in parts)


def _match_pairs(
    reference: Reference, pairs: _Pairs
) -> tuple[float, tuple[np.ndarray, ...] | None]:
    """How far the dates agree beyond chance, and the gains and offsets if they clearly help."""
    fit = match_dates(pairs.scene, pairs.reference)
    after = fit.residuals(pairs.scene, pairs.reference)
    # Two unrelated places agree too, wherever they happen to have the same cover.
    shuffled = np.random.default_rng(0).permutation(pairs.scene, axis=1)
    chance = (fit.residuals(shuffled, pairs.reference) <= np.quantile(after, SHARES)[:, None]).mean(
        axis=1
    )
    likeness = float(((SHARES - chance) / np.minimum(SHARES, 1.001 - chance)).max())

    before = np.sqrt(np.mean(((pairs.reference - pairs.scene) / fit.spreads[:, None]) ** 2, axis=0))
    # The closest eighth counts too, or an even change over most of the scene would pass for haze.
    old, new = np.quantile([before, after], [1 / 8, fit.share / 2], axis=1).T
    if likeness <= SAME_GROUND or not (new < HELPS * old - NEGLIGIBLE).all():
        return likeness, None

    def kept(each: Gains) -> float:
        moved = each.gains[:, None] * fit.source + each.offsets[:, None]
        return kept_share(reference, moved, fit.target)

    best = max(fit, fit.tightened(), key=kept) if new[1] > NEGLIGIBLE else fit
    return likeness, (best.gains, best.offsets)


def _is_light(reference: Reference, gains: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether haze, the sun and a sensor's gain can explain so much, as they cannot cloud."""
    dark, bright = np.quantile(reference.values, [0.02, 0.98], axis=1)
    haze = np.abs((dark - offsets) / gains - dark)
    factors = np.maximum(gains, 1 / gains)
    # A few bands, such as those of water vapour, vary more with the air than the others.
    is_gain = np.mean(factors < MOST_GAIN) > 3 / 4 and factors.max() < MOST_GAIN**2
    return bool(is_gain and np.median(haze) < MOST_OFFSET * bright.max())


def _rounded(numbers: np.ndarray) -> tuple[float, ...]:
    """To about float32's digits, so that the record is short and says exactly what was done."""
    return tuple(float(f"{number:.6g}") for number in numbers)
