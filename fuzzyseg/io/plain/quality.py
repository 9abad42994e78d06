"""Masks the bands of a plain file or dataset by a quality layer among or beside them."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import is_georeferenced
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.dates import DAY_FORMS, date_in
from fuzzyseg.io.decode import Band, StoredMosaic
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.mosaic.placement import footprint
from fuzzyseg.io.mosaic.views import Flagged
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.plain.cloud_codes import CLOUD_MASK, cloud_mask_rule
from fuzzyseg.io.quality_rules import CLOUD_RULES, QualityRule, bits_rule
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params.input import InputParams

ClearTest = Callable[[np.ndarray], np.ndarray]
Offer = tuple[StoredMosaic, Band]
"""A band under the name that the scene gives it, and the image that holds it."""

QA60 = bits_rule("QA60", (10, 11), hides="cloud and cirrus")
"""Earth Engine adds this band to Sentinel-2."""
FMASK_CLASSES = 5
"""Outside HLS, a layer called Fmask holds classes up to this one, numbered in several ways."""


class Screened(Flagged):
    """An image in which each quality layer hides some of the bands."""

    leaves_out = "flagged by a quality layer"

    def __init__(
        self,
        image: Mosaic,
        screens: Sequence[tuple[Mosaic, ClearTest, list[int]]],
        notes: Sequence[str],
    ) -> None:
        """A screen is a layer of flags, its test for clear pixels, and the bands that it hides."""
        super().__init__([image], image.grid, notes)
        self.screens = tuple(screens)
        flag_sources = (source for flags, _, _ in screens for source in flags.sources)
        self.sources = tuple(dict.fromkeys((*self.sources, *flag_sources)))

    def read(self, box: Box) -> Block:
        block = self.parts[0].read(box)
        present = None
        for flags, is_clear, bands in self.screens:
            clear = is_clear(flags.read(box).values)
            if len(bands) == len(self.band_names):
                block = block.masked(clear)
            elif not clear.all():
                present = np.ones(block.values.shape, bool) if present is None else present
                present[bands] &= clear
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
    screens, notes = [], []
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
                is_judged = rule is CLOUD_MASK and len(bands) == len(image.bands)
                own_rule = cloud_mask_rule(image, flags) if is_judged else rule
                screens.append((flags, own_rule.is_clear, bands))
                notes.append(own_rule.note)
    return Screened(image, screens, notes) if screens else image


def is_cloud_mask(file: str) -> bool:
    name = file_name(file)
    return name.suffix.lower() in (".tif", ".tiff", ".jp2") and bool(_rule_named(name.stem))


def screened_by_file(
    scene: Mosaic, files: Sequence[str], masks: Mapping[str, StoredMosaic]
) -> Mosaic:
    """A scene without what is flagged by the one mask that has its folder, date and footprint."""
    folder, date = PurePath(files[0]).parent, date_in([file_name(files[0]).name], DAY_FORMS)
    own = [
        (rule, mask)
        for file, mask in masks.items()
        if PurePath(file).parent == folder
        and date_in([file_name(file).name], DAY_FORMS) == date
        and (rule := _rule_named(file_name(file).stem))
        and _is_layer_of(mask, rule, scene.grid)
    ]
    if len(own) != 1:
        return scene
    [(rule, mask)] = own
    flags = on_grid(mask.with_bands([Band(at, str(at)) for at in rule.indices]), scene.grid)
    if rule is CLOUD_MASK:
        rule = cloud_mask_rule(scene, flags)
    return Screened(scene, [(flags, rule.is_clear, [*range(len(scene.band_names))])], [rule.note])


def _is_layer_of(mask: StoredMosaic, rule: QualityRule, grid: Grid) -> bool:
    has_bands = len(mask.bands) == 1 if rule.indices == (0,) else len(mask.bands) > 1
    if not (has_bands and is_georeferenced(mask.grid) and is_georeferenced(grid)):
        return False
    # The layer's pixels may be coarser, and reach a little further.
    found, whole = footprint(grid, mask.grid, mask.name), mask.grid.box
    return bool(np.abs(np.subtract([found.start, found.stop], [whole.start, whole.stop])).max() < 2)


def _rule_named(title: str) -> QualityRule | None:
    for name, rule in (CLOUD_RULES | {"qa60": QA60, "cloud[ _-]?mask|clm": CLOUD_MASK}).items():
        if re.search(rf"(?<![a-z0-9])(?:{name})(?![a-z0-9])", title, re.IGNORECASE):
            return (
                replace(rule, is_clear=_UnlessClasses(rule.is_clear)) if name == "fmask" else rule
            )
    return None


def _step(band: Band, by_place: bool) -> Hashable:
    """What a band shares with the others of its date, if anything tells."""
    if band.time:
        return band.time.time, band.time.step
    return band.index if by_place else date_in([band.name], DAY_FORMS)


@dataclass(frozen=True)
class _UnlessClasses:
    is_clear: ClearTest

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        return self.is_clear(stored) | (stored[0] <= FMASK_CLASSES)
