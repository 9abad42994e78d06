"""Bringing scenes to one light before a model is fitted across them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.brightness.match import (
    FEWEST_POINTS,
    bands_to_match,
    find_match,
    matched_sample,
    reference_scene,
    sample_to_match,
)
from fuzzyseg.fitting.gaps import with_gaps_filled
from fuzzyseg.fitting.sample_bands import SampleBands
from fuzzyseg.fitting.sampling import draw_sample
from fuzzyseg.geometry.box import NO_REACH
from fuzzyseg.io.mosaic.gains import WithGains
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.reference import Reference
from fuzzyseg.preprocess.sample import Sample

DECILES = np.arange(1, 10) / 10
WELL_COVERED = 0.7
MOST_PLACES = 16


def match_together(
    mosaics: Sequence[Mosaic], params: Params, executor: Executor, previous: FittedModel | None
) -> tuple[list[Mosaic], Reference | None]:
    """Scenes with the same bands, matched to the most typical, and the reference for their model.

    A `previous` model's reference goes on, so that its classes keep their values.
    """
    seed = params.seed
    bands, pooled = SampleBands.of(
        draw_sample(mosaics, seed, NO_REACH, executor), mosaics[0], params
    )
    if not (optical := bands_to_match(bands, pooled, params)):
        return list(mosaics), None
    is_continued = previous and previous.band_names == bands.kept.band_names
    reference = previous.reference if previous and is_continued else None
    together = list(mosaics)
    for at in most_typical_first(mosaics, seed, executor):
        kept, match, is_paired = select_bands(mosaics[at], bands.places), None, False
        sample = sample_to_match(kept, params.segment, seed, executor)
        if reference:
            match, is_paired = find_match(reference, kept, sample, bands.filler, executor)
        if match:
            gains, offsets = np.outer([1.0, 0.0], np.ones(len(mosaics[at].band_names)))
            gains[bands.places], offsets[bands.places] = match.gains, match.offsets
            together[at] = WithGains(mosaics[at], gains, offsets)
        if not is_paired:
            with suppress(InputError):  # A scene may have too few of the bands to be mapped.
                whole = with_gaps_filled(matched_sample(sample, match), bands.filler, seed)
                reference = _with_place(reference, whole, optical)
    return together, reference


def most_typical_first(mosaics: Sequence[Mosaic], seed: int, executor: Executor) -> list[int]:
    """Positions of the scenes, by how far their values lie from the median scene's.

    Those that are largely cloud or nodata come last. Among equals the darker comes first, as it
    has less haze. Their names and order play no part.
    """
    samples = (draw_sample([mosaic], seed, NO_REACH, executor) for mosaic in mosaics)
    measures = [(_deciles(sample), _coverage(sample)) for sample in samples]
    deciles = np.ma.masked_invalid([own for own, _ in measures])
    coverage = np.array([own for _, own in measures])
    oddness = np.abs(deciles - np.ma.median(deciles, axis=0)).mean(axis=(1, 2)).filled()
    ranks = np.round(oddness / (oddness.max() or 1), 6)
    return np.lexsort(
        [deciles[..., 0].mean(axis=1).filled(), ranks, coverage < WELL_COVERED * coverage.max()]
    ).tolist()


def _deciles(sample: Sample) -> list[np.ndarray]:
    """Of each band; NaN for an empty one."""
    points = sample.points(8192)
    return [
        np.quantile(band[has].astype(float), DECILES) if has.any() else DECILES * np.nan
        for band, has in zip(points.values, points.valid_by_band, strict=True)
    ]


def _coverage(sample: Sample) -> int:
    """How many of 8 × 8 cells of the scene hold data."""
    _, height, width = sample.place.grid.shape
    _, y, x = sample.in_mosaic(sample.spread_pixels(1024))
    return len(np.unique(y * 8 // height * 8 + x * 8 // width))


def _with_place(reference: Reference | None, sample: Sample, bands: list[int]) -> Reference:
    if reference is None:
        return Reference(bands=tuple(bands), scenes=(reference_scene(sample, bands),))
    added = reference_scene(sample, list(reference.bands), FEWEST_POINTS)
    # Only refits add so many. The first place and the latest ones stay.
    first, *others = *reference.scenes, added
    return Reference(bands=reference.bands, scenes=(first, *others[-MOST_PLACES:]))
