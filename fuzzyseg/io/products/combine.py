"""Acquisitions as one mosaic, with a note on what was recognised, used and masked."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.bands import MONTHS, SPECTRUM, without_period
from fuzzyseg.io.mosaic.composite import composite
from fuzzyseg.io.mosaic.placement import lay_out
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.io.mosaic.views import Stacked, View
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.products.choose import (
    Choice,
    default_bands,
    is_band_of,
    is_common_name,
    named_bands,
)
from fuzzyseg.io.products.declaration import Acquisition
from fuzzyseg.io.products.scene import ProductMosaic
from fuzzyseg.io.remote import side_by_side
from fuzzyseg.io.wording import listed
from fuzzyseg.mosaic import Mosaic, spelling
from fuzzyseg.params.input import InputParams

UNITS = {"temperature": "kelvin", None: "stored numbers"}


class NoClearPixel(InputError):
    """Nothing is wrong with the files, but cloud hides all the ground."""


class SavedModel(Protocol):
    """What opening an input needs to know of the model that is to label it."""

    @property
    def format_version(self) -> int: ...
    @property
    def band_names(self) -> tuple[str, ...]: ...
    @property
    def centres(self) -> np.ndarray: ...


def open_acquisitions(
    acquisitions: Sequence[Acquisition],
    params: InputParams,
    model: SavedModel | None = None,
    notes: Sequence[str] = (),
    documents: Sequence[str] = (),
) -> Mosaic:
    """One mosaic of those within `input.dates`, in the bands that `input.bands` or a model needs.

    Radar and optical products are composited apart, and then stacked. `documents` are the STAC
    files that gave their scales.
    """
    acquisitions = _within_dates(acquisitions, params)
    is_monthly = model and all(name.partition(" ")[0] in MONTHS for name in model.band_names)
    if is_monthly and not params.composite:
        params = params.model_copy(update={"composite": "monthly"})
    families = [
        family
        for is_radar in (False, True)
        if (family := [each for each in acquisitions if each.product.is_radar == is_radar])
    ]
    wanted = params.bands or _bands_of(model, acquisitions)
    needed_by = "--bands (input.bands)" if params.bands else "the model"
    parts = []
    for family, own in zip(families, _shared_out(wanted, families), strict=True):
        if own or not wanted:
            # A download of only thermal bands would leave the products none in common.
            with_land = [each for each in family if any(band.default for band in each.bands)]
            family, left_out = _at_one_level(family if own else with_land or family)
            choice, lost = (
                (named_bands(own, family, needed_by), []) if own else default_bands(family)
            )
            parts.append(_of_one_family(family, choice, params, model, [*left_out, *lost]))
    mosaic = parts[0]
    if len(parts) > 1:
        names = [name for part in parts for name in part.band_names]
        mosaic = Stacked([parts[0], on_grid(parts[1], parts[0].grid)], names)
        if wanted and set(map(str, wanted)) == set(names):
            mosaic = select_bands(mosaic, [names.index(str(name)) for name in wanted])
    mosaic = View([mosaic], mosaic.grid, notes)
    mosaic.sources = (*mosaic.sources, *documents)
    mosaic.name = listed([each.name for each in acquisitions], most=1)
    return mosaic


def _within_dates(acquisitions: Sequence[Acquisition], params: InputParams) -> list[Acquisition]:
    dates = sorted({each.date for each in acquisitions if each.date})
    undated = next((each for each in acquisitions if each.date is None), None)
    if undated and (dates or params.dates):
        raise InputError(
            f"The names of {undated.name} tell no date, which a composite and input.dates need. "
            "Put it in its folder's name, as in 2024-05-01."
        )
    kept = [each for each in acquisitions if not each.date or params.includes(each.date)]
    if not kept:
        span = f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else dates[0]
        raise InputError(
            f"input.dates ({params.dates}) leaves nothing: the products are of {span}."
        )
    return kept


def _bands_of(model: SavedModel | None, acquisitions: Sequence[Acquisition]) -> tuple[str, ...]:
    """The bands that a model needs. Empty if their names do not say what they are."""
    names = dict.fromkeys(without_period(name) for name in model.band_names) if model else {}
    are_known = all(
        is_common_name(name)
        or spelling(name) in SPECTRUM
        or any(is_band_of(name, each) for each in acquisitions)
        for name in names
    )
    return tuple(names) if are_known else ()


def _shared_out(
    wanted: Sequence[int | str], families: Sequence[Sequence[Acquisition]]
) -> list[list[int | str]]:
    """The optical and the radar bands. An unknown one goes with the optical, which refuse it."""
    if len(families) == 1:
        return [list(wanted)]
    radar = [band for band in wanted if is_band_of(str(band), families[1][0])]
    return [[band for band in wanted if band not in radar], radar]


def _at_one_level(family: Sequence[Acquisition]) -> tuple[list[Acquisition], list[str]]:
    """Haze adds to a reflectance at the top of the atmosphere, so the levels do not agree."""
    covered = {each.place for each in family if not each.product.is_top_of_atmosphere}
    hazy = [each for each in family if each.product.is_top_of_atmosphere]
    if not (covered and hazy):
        return list(family), []
    if alone := [each.name for each in hazy if each.place not in covered]:
        raise InputError(
            f"{listed(alone)}: reflectance at the top of the atmosphere, whereas the other "
            "products hold it at the surface, so the map would have a seam. Download one level."
        )
    note = (
        "Left out, as their ground is also covered by products of surface reflectance: "
        f"{listed([each.name for each in hazy])}."
    )
    return [each for each in family if each not in hazy], [note]


def _of_one_family(
    family: Sequence[Acquisition],
    choice: Choice,
    params: InputParams,
    model: SavedModel | None,
    notes: Sequence[str],
) -> Mosaic:
    def scene(at: int, as_stored: bool) -> ProductMosaic:
        bands = {name: of_each[at] for name, of_each in choice.items()}
        return ProductMosaic(family[at], bands, params, as_stored)

    as_stored = model is not None and _expects_stored_numbers(
        model, scene(0, False), family[0].product.is_radar
    )
    scenes = side_by_side(partial(scene, as_stored=as_stored), range(len(family)))
    _check_units(scenes, as_stored)
    _check_any_clear(scenes)
    if family[0].date:
        mosaic = composite(scenes, params)
    else:
        in_order = scenes[:: 1 if params.overlap == "first" else -1]
        mosaic = lay_out(in_order, params.crs, params.resolution)
    return View([mosaic], mosaic.grid, [*_summary(family, scenes, params), *notes])


def _expects_stored_numbers(model: SavedModel, scene: ProductMosaic, is_radar: bool) -> bool:
    """A model that was not fitted on products shows by its centres which units it has seen."""
    names, centres = [without_period(name) for name in model.band_names], model.centres
    if model.format_version > 1 and all(map(is_common_name, names)):
        # A plain file may use these names for counts or linear power. Kelvin tell nothing.
        telling = "decibels" if is_radar else "reflectance"
        pairs = zip(scene.band_names, scene.quantities, strict=True)
        own = {name for name, quantity in pairs if quantity == telling}
        own |= {alias for alias, name in scene.band_aliases.items() if name in own}
        centres = centres[:, [name in own for name in names]]
    return bool(centres.size and (centres.min() >= 0 if is_radar else centres.max() > 10))


def _check_units(scenes: Sequence[ProductMosaic], as_stored: bool) -> None:
    first = scenes[0]
    for other in scenes[1:]:
        if as_stored and other.own_scalings != first.own_scalings:
            raise InputError(
                f"The model was fitted on stored numbers, whose meaning differs between "
                f"{first.name} and {other.name}. Fit a new model, which will hold reflectances."
            )
        if other.quantity != first.quantity:
            raise InputError(
                f"{first.name} gives {_units(first)}, but {other.name} {_units(other)}. "
                "Download each with its metadata, or leave one out."
            )


def _check_any_clear(scenes: Sequence[ProductMosaic]) -> None:
    """It reads only quality layers, and stops at the first clear pixel."""
    for scene in scenes:
        if any(scene.clear(tile).any() for tile in Tiles.cubes(scene.grid.shape, 1024)):
            return
    subject = (
        f"None of the {len(scenes)} products has a" if scenes[1:] else f"{scenes[0].name} has no"
    )
    raise NoClearPixel(
        f"{subject} clear pixel: all is cloud, shadow or fill. Add other dates, or set "
        "input.clouds=keep."
    )


def _units(scene: Mosaic) -> str:
    return UNITS.get(scene.quantity) or str(scene.quantity)


def _summary(
    family: Sequence[Acquisition], scenes: Sequence[ProductMosaic], params: InputParams
) -> list[str]:
    counts = Counter(each.product.title for each in family)
    found = " and ".join(f"{count} {title}" for title, count in counts.items())
    first = scenes[0]
    units = " and ".join(dict.fromkeys(UNITS.get(q) or str(q) for q in first.quantities))
    if first.quantity is None and first.calibrations[0].decibels:
        units = "uncalibrated decibels"
    note = (
        f"Recognised {found} product{'s' * (len(family) > 1)}. "
        f"The bands are {', '.join(first.band_names)}, in {units}."
    )
    rules = {scene.rule.layer: scene.rule.hides for scene in scenes if scene.rule and scene.quality}
    if rules:
        note += f" Masked by {' and '.join(rules)}: {next(iter(rules.values()))}."
    unmasked = [scene.name for scene in scenes if not scene.quality]
    if not unmasked or family[0].product.is_radar:
        return [note]
    if params.clouds == "keep":
        return [f"{note} Clouds stay (input.clouds)."]
    return [note, f"Clouds stay, as there is no quality layer with {listed(unmasked)}."]
