"""Some of a mosaic's bands, in another order."""

from collections.abc import Sequence

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.bands import ABSENT, listed_bands, match_bands
from fuzzyseg.io.decode import StoredMosaic, find_rgb
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.mosaic import Block, Mosaic


class SelectedBands(View):
    """A band at the place `ABSENT` has no data."""

    def __init__(self, source: Mosaic, places: Sequence[int], names: Sequence[str]) -> None:
        super().__init__([source], source.grid)
        self.places = list(places)
        self.band_names = tuple(names)
        self.rgb = find_rgb(self.band_names)
        if source.rgb and set(source.rgb) <= set(places):
            red, green, blue = map(self.places.index, source.rgb)
            self.rgb = red, green, blue

    def read(self, box: Box) -> Block:
        block = self.parts[0].read(box).with_bands(self.places)
        if ABSENT not in self.places:
            return block
        exists = np.not_equal(self.places, ABSENT).reshape(-1, 1, 1, 1)
        return Block.of_bands(block.values, block.valid_by_band & exists)


def select_bands(mosaic: Mosaic, places: Sequence[int], names: Sequence[str] = ()) -> Mosaic:
    """The bands at these positions, counted from 0. `names` are needed if any is `ABSENT`."""
    if list(places) == list(range(len(mosaic.band_names))):
        return mosaic
    if isinstance(mosaic, StoredMosaic) and ABSENT not in places:
        return mosaic.with_bands([mosaic.bands[at] for at in places])
    named = [names[n] if at == ABSENT else mosaic.band_names[at] for n, at in enumerate(places)]
    return SelectedBands(mosaic, places, named)


def with_bands_of(reference: Mosaic, mosaic: Mosaic, advice: str) -> Mosaic:
    """A mosaic's bands in the order of the reference's."""
    places = match_bands(reference.band_names, mosaic)
    if places is None:
        raise InputError(
            f"{reference.name} has {listed_bands(reference.band_names)}, but {mosaic.name} has "
            f"{listed_bands(mosaic.band_names)}. {advice}"
        )
    return select_bands(mosaic, places)
