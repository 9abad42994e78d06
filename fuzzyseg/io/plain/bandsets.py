"""Scenes that ship as one file per band, and what their names tell."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fuzzyseg.io.band_choice import choose_bands
from fuzzyseg.io.bands import SPECTRUM
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.mosaic.placement import pixel_size
from fuzzyseg.io.mosaic.views import Stacked
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.plain.quality import screened
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams

_WORD = r"(?<![a-z0-9])({})(?![a-z0-9])"
_BAND = re.compile(_WORD.format("|".join((r"b(?:and)?[ _-]?\d{1,3}a?", *SPECTRUM))), re.IGNORECASE)
_EXTRA = re.compile(
    _WORD.format(
        "qa(?:_[a-z]+)*|bqa|scl|tci|aot|wvp|pvi|msk|c?fmask|pixelqa|udm2?|vaa|vza|saa|sza|"
        "st_(?:atran|cdist|drad|emis|emsd|trad|urad)|"
        "thumb|thumbnail|preview|quick-?look|ql|browse|visual|logo|(?:true|false)[ _]colou?r|"
        r"scene_classification_map|cloud[ _-]?mask(?=\.\w+$)"
    ),
    re.IGNORECASE,
)
_LANDSAT_PANCHROMATIC = re.compile(r"^L[CEO]0?[789].*_(B8)\.", re.IGNORECASE)


def band_in_name(location: str) -> str | None:
    found = _BAND.findall(file_name(location).stem)
    return found[-1] if found else None


def extra_in_name(location: str) -> str | None:
    """The name of a quality layer or preview, which ships beside the bands but is not one."""
    name = file_name(location).name
    found = _EXTRA.search(name) or _LANDSAT_PANCHROMATIC.search(name)
    return found[1] if found else None


def differing_parts(locations: Sequence[str]) -> list[str]:
    """Each file's name without the words at its start that all share."""
    stems = [
        file_name(location).name.removesuffix(".gz").rpartition(".")[0] for location in locations
    ]
    if len(set(stems)) < len(stems):
        return [f"band {number + 1}" for number in range(len(stems))]
    shared = re.sub(r"[^_\-. ]*$", "", os.path.commonprefix(stems))  # noqa: RUF071
    return [stem.removeprefix(shared) or stem for stem in stems]


def stack(layers: Mapping[str, StoredMosaic], params: InputParams, notes: Sequence[str]) -> Mosaic:
    """The chosen bands of named layers, on the grid of the finest of those chosen."""
    offered = [
        (
            layer,
            replace(band, name=title if len(layer.bands) == 1 else f"{title} {band.name}".strip()),
        )
        for title, layer in layers.items()
        for band in layer.bands
    ]
    chosen, left_out = choose_bands([band for _, band in offered], params, offered[0][0].name)
    unused = [offered[at] for at in sorted(set(range(len(offered))) - set(chosen))]
    offered, notes = [offered[at] for at in chosen], (*notes, *left_out)

    runs: list[StoredMosaic] = []
    origins: list[StoredMosaic] = []
    for layer, band in offered:
        # Neighbouring bands of one layer are decoded together.
        if origins and layer is origins[-1]:
            runs[-1] = layer.with_bands([*runs[-1].bands, band])
        else:
            runs.append(layer.with_bands([band]))
            origins.append(layer)
    grid = min((run.grid for run in runs), key=pixel_size)
    coarse = [
        name
        for run in runs
        if pixel_size(run.grid) > 1.01 * pixel_size(grid)
        for name in run.band_names
    ]
    if coarse:
        notes = (*notes, f"Resampled to the finest band's pixels: {', '.join(coarse)}.")
    parts = [
        on_grid(screened(_with_nodata(run, params), len(origin.bands), unused, params), grid)
        for run, origin in zip(runs, origins, strict=True)
    ]
    return Stacked(parts, [band.name for _, band in offered], notes)


def _with_nodata(image: StoredMosaic, params: InputParams) -> StoredMosaic:
    """The user's nodata applied to bands that have already been chosen."""
    every_band = tuple(range(1, len(image.bands) + 1))
    return image.selecting(params.model_copy(update={"bands": every_band}))
