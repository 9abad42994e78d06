"""From parameters to steps: the bias field, then the filters, then the features."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Mosaic, spelling
from fuzzyseg.params.features import BandReference, FeatureParams
from fuzzyseg.preprocess.bias import BiasField
from fuzzyseg.preprocess.clahe import Clahe
from fuzzyseg.preprocess.features import Derivation, Feature, FeatureStack, fit_in_turn
from fuzzyseg.preprocess.filters import Bilateral, Gaussian, Median
from fuzzyseg.preprocess.pixelwise import Coordinates, Decibels, Grey, Lab, NormalisedDifference
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.spots import CERTAIN, SOUND, Spots
from fuzzyseg.preprocess.step import Step
from fuzzyseg.preprocess.texture import LocalDeviation, LocalGradient, LocalMean, LocalOrientation
from fuzzyseg.preprocess.units import UnitGains

FeatureStep = BiasField | Median | Gaussian | Bilateral | Clahe | FeatureStack
_FindBand = Callable[[BandReference], int]


def margin(params: FeatureParams, grid: Grid) -> Triple:
    """How far the steps will reach, which does not depend on the bands they are given."""
    steps = _steps(params, lambda _: 0, lambda: (0, 0, 0))
    return add_reaches(*(step.reach(grid) for step in steps))


def fit_steps(
    params: FeatureParams, sample: Sample, mosaic: Mosaic, units: np.ndarray | None = None
) -> tuple[list[FeatureStep], Sample]:
    """The steps that `params` ask for, and the sample as they leave it.

    `units` number the bands, as `unit_groups` does.
    """
    bands = (UnitGains(units=units.tolist()),) if units is not None and units.any() else ()
    steps = _steps(params, lambda band: _band(band, mosaic), lambda: _rgb(params, mosaic), bands)
    return fit_in_turn(steps, sample)


def known_centres(steps: Sequence[Step]) -> np.ndarray | None:
    """The two classes of a lone `spots` feature, sound and defective, as the steps express them.

    They are not fitted, since the sample of a large surface seldom holds one of its defects.
    """
    match steps:
        case [*_, FeatureStack(features=[Feature(derivation=[Spots()]) as spots])]:
            return (np.array([[SOUND], [CERTAIN]]) - spots.centre) * spots.gain
    return None


def _steps(
    params: FeatureParams,
    find: _FindBand,
    rgb: Callable[[], Triple],
    bands: tuple[Derivation, ...] = (),
) -> Iterator[FeatureStep]:
    if params.bias_field:
        yield BiasField(stiffness=params.bias_stiffness)
    if params.median > 1:
        yield Median(side=params.median)
    if params.gaussian:
        yield Gaussian(sigma=params.gaussian)
    if params.bilateral:
        yield Bilateral(sigma=params.bilateral, contrast=params.bilateral_range)
    if params.clahe:
        yield Clahe(limit=params.clahe, cells=params.clahe_cells)
    if params.is_derived:
        yield FeatureStack(features=_features(params, find, rgb, bands))


def _features(
    params: FeatureParams, find: _FindBand, rgb: Callable[[], Triple], bands: tuple[Derivation, ...]
) -> tuple[Feature, ...]:
    colour = rgb() if params.lab or params.grey else (0, 0, 0)
    tones: list[tuple[float, tuple[Derivation, ...]]] = [
        (params.lab, (Lab(rgb=colour),)),
        (params.grey, (Grey(rgb=colour),)),
        (params.decibels, (Decibels(),)),
        (params.band_weight, bands),
    ]
    tone = next((derivation for weight, derivation in tones if weight), bands)
    others: list[tuple[float, tuple[Derivation, ...]]] = [
        (params.mean, (*tone, LocalMean(side=params.window))),
        (params.deviation, (*tone, LocalDeviation(side=params.window))),
        (params.gradient, (*tone, LocalGradient(side=params.window))),
        (params.orientation, (*tone, LocalOrientation(side=params.window))),
        (params.spots, (Spots(size=params.spot_size, shade=params.spot_shade),)),
        (params.coordinates, (Coordinates(),)),
    ]
    for pair in params.differences:
        first, second = map(find, pair.bands)
        others.append((pair.weight, (NormalisedDifference(bands=(first, second)),)))
    return tuple(
        Feature(derivation=derivation, weight=weight)
        for weight, derivation in tones + others
        if weight
    )


def _band(band: BandReference, mosaic: Mosaic) -> int:
    """A band's index. Names are matched as `--bands` does, and a product's `B04` finds `red`."""
    names, wanted = list(map(spelling, mosaic.band_names)), spelling(str(band))
    if wanted not in names:
        aliases = {spelling(alias): spelling(name) for alias, name in mosaic.band_aliases.items()}
        wanted = aliases.get(wanted, wanted)
    if isinstance(band, str) and wanted in names:
        return names.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise InputError(
        f"features asks for band {band!r}, which is not among those read from {mosaic.name}. "
        f"Give a number from 1 to {len(names)}, or one of: {', '.join(mosaic.band_names)}."
    )


def _rgb(params: FeatureParams, mosaic: Mosaic) -> Triple:
    if params.rgb:
        red, green, blue = (_band(band, mosaic) for band in params.rgb)
        return red, green, blue
    if mosaic.rgb:
        return mosaic.rgb
    match len(mosaic.band_names):
        case 1:
            return 0, 0, 0
        case 3:
            return 0, 1, 2
    raise InputError(
        f"features.grey and features.lab need red, green and blue, but {mosaic.name} does not "
        "say which bands those are. Name them, as in --set features.rgb=[3,2,1]."
    )
