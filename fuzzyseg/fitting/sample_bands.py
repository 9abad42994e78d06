"""What a sample tells of its bands: which are empty, which share a unit, how to fill their gaps."""

from dataclasses import dataclass, replace

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.fitting.extremes import without_wild_scenes
from fuzzyseg.fitting.gaps import fit_gap_filler, with_gaps_filled
from fuzzyseg.io.bands import listed_bands
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.preprocess.gaps import GapFiller
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.units import unit_groups

NEARLY_EMPTY = 0.005
"""A band is dropped if it has under this share of the pixels that the fullest band has."""
POINTS = 1024


@dataclass(frozen=True)
class SampleBands:
    source: Mosaic
    """With all the input's bands."""
    places: list[int]
    """The positions of the bands that are kept. The fields below describe only those."""
    units: np.ndarray
    filler: GapFiller | None
    notes: tuple[str, ...]

    @classmethod
    @one_blas_thread()
    def of(cls, sample: Sample, mosaic: Mosaic, params: Params) -> tuple["SampleBands", Sample]:
        """The findings, and the sample without empty bands or gaps."""
        sample, notes = without_wild_scenes(sample)
        names, places = mosaic.band_names, _bands_with_data(sample)
        if empty := [name for at, name in enumerate(names) if at not in places]:
            notes.append(f"Left out as empty: {listed_bands(empty)}.")
            sources = tuple((select_bands(scene, places), own) for scene, own in sample.sources)
            sample = replace(sample, block=sample.block.with_bands(places), sources=sources)
        kept = np.array(names)[places]
        units = unit_groups(sample.points(POINTS), kept.tolist())
        if units.any() and params.normalize.per_band == "auto":
            groups = "; ".join(listed_bands(kept[units == at].tolist()) for at in np.unique(units))
            notes.append(
                f"These seem to be in different units, and get their own scales: {groups}."
            )
        filler = fit_gap_filler(sample, params.denoise.min_bands, params.seed)
        filled = with_gaps_filled(sample, filler, params.seed)
        if (
            filled is not sample
            and filled.counted.sum() < (sample.core & sample.block.has_data).sum()
        ):
            needed = filler.min_bands if filler else len(places)
            notes.append(
                f"Pixels with fewer than {needed} of the {len(places)} bands are not mapped. "
                "denoise.min_bands sets that number."
            )
        return cls(mosaic, places, units, filler, tuple(notes)), filled

    @property
    def empty(self) -> dict[int, str]:
        return {at: name for at, name in enumerate(self.source.band_names) if at not in self.places}

    @property
    def kept(self) -> Mosaic:
        return select_bands(self.source, self.places)

    def picked(self, params: Params) -> tuple[int, ...]:
        """Where the kept bands lay in the input, from 1, if they were chosen by position."""
        positions = [band for band in params.input.bands or () if isinstance(band, int)]
        is_by_position = len(positions) == len(self.source.band_names)
        return tuple(positions[at] for at in self.places) if is_by_position else ()

    def renumbered(self, params: Params) -> Params:
        """The user counts all the bands, in starting centres and in the bands of features."""
        if not self.empty:
            return params

        def named(bands: tuple[int | str, ...]) -> tuple[int | str, ...]:
            numbered = {str(at + 1): name for at, name in enumerate(self.source.band_names)}
            return tuple(numbered.get(str(band), band) for band in bands)

        features, segment = params.features, params.segment
        pairs = tuple(p.model_copy(update={"bands": named(p.bands)}) for p in features.differences)
        rgb = features.rgb and named(features.rgb)
        centres = segment.centres and tuple(
            tuple(row[at] for at in self.places) if len(row) == len(self.source.band_names) else row
            for row in segment.centres
        )
        return params.model_copy(
            update={
                "features": features.model_copy(update={"differences": pairs, "rgb": rgb}),
                "segment": segment.model_copy(update={"centres": centres}),
            }
        )

    def adopted(self, previous: FittedModel) -> FittedModel:
        """An earlier model with its centres in the order of the kept bands, to start from."""
        places = previous.places_in(self.source)
        # A band that the earlier model lacks starts at its mean in every class.
        means = self.filler.means if self.filler else np.zeros(len(self.places))
        centres = np.tile(means, (previous.classes, 1))
        for column, place in zip(previous.centres.T, places, strict=True):
            if place in self.places:
                centres[:, self.places.index(place)] = column
        return previous.model_copy(update={"centres": centres})


def _bands_with_data(sample: Sample) -> list[int]:
    block = sample.block
    if block.present is None:
        return list(range(len(block.values)))
    counts = np.array([np.count_nonzero(band & sample.core) for band in block.present])
    return np.flatnonzero(counts > NEARLY_EMPTY * counts.max()).tolist()
