"""Masks the bands of a plain file or dataset by a quality layer among or beside them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import is_georeferenced
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.dates import DAY_FORMS, date_in, dates_of_series
from fuzzyseg.io.decode import Band, StoredMosaic
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.mosaic.placement import footprint
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.io.mosaic.views import Flagged, Stacked, flagged_parts
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.plain.cloud_codes import (
    ANY_FMASK,
    CLOUD_MASK,
    PIXEL_QA,
    cloud_mask_rule,
    fmask_rule,
)
from fuzzyseg.io.quality_rules import CLOUD_RULES, QualityRule, bits_rule
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params.input import InputParams

Offer = tuple[StoredMosaic, Band]
"""A band under the name that the scene gives it, and the image that holds it."""

QA60 = bits_rule("QA60", (10, 11), hides="cloud and cirrus")
"""Earth Engine adds this band to Sentinel-2."""
RULES = CLOUD_RULES | {
    "fmask": ANY_FMASK,
    "cfmask(?!_conf)": ANY_FMASK,
    "pixel_?qa": PIXEL_QA,
    "qa60": QA60,
    "cloud[ _-]?mask|clm": CLOUD_MASK,
}
"""By patterns of their layers' names."""
MOST_JUDGED = 12
"""The dates or tiles that are looked at to learn a layer's codes."""


@dataclass
class Screen:
    flags: Mosaic
    rule: QualityRule
    bands: list[int]
    """Those that it hides."""
    origin: Hashable
    """The same for the screens that one layer gives several variables."""


class Screened(Flagged):
    """An image in which each quality layer hides some of the bands."""

    leaves_out = "flagged by a quality layer"

    def __init__(self, image: Mosaic, screens: Sequence[Screen]) -> None:
        super().__init__([image], image.grid)
        self.screens = tuple(screens)
        flag_sources = (source for screen in screens for source in screen.flags.sources)
        self.sources = tuple(dict.fromkeys((*self.sources, *flag_sources)))

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys((*(s.rule.note for s in self.screens), *super().notes)))

    def read(self, box: Box) -> Block:
        block = self.parts[0].read(box)
        present = None
        for screen in self.screens:
            clear = screen.rule.is_clear(screen.flags.read(box).values)
            if len(screen.bands) == len(self.band_names):
                block = block.masked(clear)
            elif not clear.all():
                present = np.ones(block.values.shape, bool) if present is None else present
                present[screen.bands] &= clear
        if present is None:
            return block
        return Block.of_bands(block.values, block.valid_by_band & present)

    def hidden(self, box: Box) -> np.ndarray:
        return self.parts[0].read(box).has_data & ~self.read(box).has_data


def screened(
    image: StoredMosaic, siblings: int, unused: Sequence[Offer], params: InputParams
) -> Mosaic:
    """An image without what the scene's unused bands flag as cloud, each on its own date.

    `siblings` is how many bands the image had before some were chosen.
    """
    offers = [(layer, band) for layer, band in unused if band.is_quality]
    if params.clouds == "keep" or params.is_version_1 or not offers:
        return image
    by_rule = defaultdict(list)
    for layer, band in offers:
        rule = _rule_named(band.title)
        # A cloud mask's name is only a guess at its codes, so its own attributes come first.
        if rule and rule.indices == (0,) and not (rule is CLOUD_MASK and band.is_coded):
            by_rule[rule].append((layer, band))
        elif band.flags:
            rule = QualityRule("A layer of flags", (0,), band.flags, band.flags.meanings)
            by_rule[rule].append((layer, band))
    screens = []
    for rule, named in by_rule.items():
        for layer, band in named:
            # Variables with an undated third axis are paired step by step.
            by_place = len(named) == len(layer.bands) == siblings
            step = _step(band, by_place)
            bands = [
                at
                for at, own in enumerate(image.bands)
                if (len(named) == 1 and _step(own, False) in (None, _step(band, False)))
                or (step is not None and _step(own, by_place) == step)
            ]
            if bands:
                flags = on_grid(layer.with_bands([Band(band.index, band.name)]), image.grid)
                screens.append(Screen(flags, rule, bands, (layer.sources, band.name, band.index)))
    return Screened(image, screens) if screens else image


def settle_codes(parts: Iterable[Mosaic]) -> None:
    """Give the layers whose names leave their codes open one meaning, in all dates and tiles."""
    screens = [pair for part in parts for pair in _screens_in(part)]
    for unsure, judge in (CLOUD_MASK, cloud_mask_rule), (ANY_FMASK, fmask_rule):
        scenes = defaultdict(list)
        for image, screen in screens:
            if screen.rule is unsure:
                scenes[screen.origin].append((image, screen))
        if scenes:
            rule = judge(map(_unscreened, [*scenes.values()][:: -(-len(scenes) // MOST_JUDGED)]))
            for scene in scenes.values():
                for _, screen in scene:
                    screen.rule = rule


def _screens_in(mosaic: Mosaic) -> Iterator[tuple[Mosaic, Screen]]:
    for part in flagged_parts(mosaic):
        if isinstance(part, Screened):
            yield from ((part.parts[0], screen) for screen in part.screens)
            yield from _screens_in(part.parts[0])


def _unscreened(scene: Sequence[tuple[Mosaic, Screen]]) -> tuple[Mosaic, Mosaic]:
    """All the bands that one layer screens, and that layer."""
    flags = scene[0][1].flags
    parts = [on_grid(select_bands(image, screen.bands), flags.grid) for image, screen in scene]
    return Stacked(parts, [name for part in parts for name in part.band_names]), flags


def is_cloud_mask(file: str) -> bool:
    name = file_name(file)
    return name.suffix.lower() in (".tif", ".tiff", ".jp2") and bool(_rule_named(name.stem))


def screened_by_file(
    scene: Mosaic, files: Sequence[str], masks: Mapping[str, StoredMosaic]
) -> Mosaic:
    """A scene without what is flagged by the one mask that has its folder, date and footprint."""
    beside = [file for file in masks if PurePath(file).parent == PurePath(files[0]).parent]
    names = [file_name(file).name for file in (files[0], *beside)]
    date, *dates = (date_in([name], DAY_FORMS) for name in names)
    if not date and all(periods := dates_of_series(names, by_year=True)):
        date, *dates = periods
    own = [
        (rule, masks[file])
        for file, taken in zip(beside, dates, strict=True)
        if taken == date
        and (rule := _rule_named(file_name(file).stem))
        and _is_layer_of(masks[file], rule, scene.grid)
    ]
    if len(own) != 1:
        return scene
    [(rule, mask)] = own
    flags = on_grid(mask.with_bands([Band(at, str(at)) for at in rule.indices]), scene.grid)
    return Screened(scene, [Screen(flags, rule, [*range(len(scene.band_names))], files[0])])


def _is_layer_of(mask: StoredMosaic, rule: QualityRule, grid: Grid) -> bool:
    has_bands = len(mask.bands) == 1 if rule.indices == (0,) else len(mask.bands) > 1
    if not (has_bands and is_georeferenced(mask.grid) and is_georeferenced(grid)):
        return False
    # The layer's pixels may be coarser, and reach a little further.
    found, whole = footprint(grid, mask.grid, mask.name), mask.grid.box
    return bool(np.abs(np.subtract([found.start, found.stop], [whole.start, whole.stop])).max() < 2)


def _rule_named(title: str) -> QualityRule | None:
    for name, rule in RULES.items():
        if re.search(rf"(?<![a-z0-9])(?:{name})(?![a-z0-9])", title, re.IGNORECASE):
            return rule
    return None


def _step(band: Band, by_place: bool) -> Hashable:
    """What a band shares with the others of its date, if anything tells."""
    if band.time:
        return band.time.time, band.time.step
    return band.index if by_place else date_in([band.name], DAY_FORMS)
