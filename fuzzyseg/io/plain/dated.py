"""Which dates plain files and arrays hold, by their names or their time axis.

Satellite products state their own dates, and do not come through here.
"""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.georeference import crs_of, is_georeferenced
from fuzzyseg.io.dates import DAY_FORMS, date_in, dates_of_series, time_of_year, without_days
from fuzzyseg.io.decode import Band, StoredMosaic
from fuzzyseg.io.locations import describe, file_name
from fuzzyseg.io.mosaic.placement import on_one_grid
from fuzzyseg.io.plain.bandsets import band_in_name
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.params.input import InputParams
from fuzzyseg.redaction import redact

Files = dict[str, Layers]
Scenes = list[tuple[datetime.date, Files]]
"""The files of each scene, and its date."""


def split_by_date(files: Files, params: InputParams) -> tuple[Files, Scenes, InputParams]:
    """The files within `input.dates`, the scenes to composite if there are any, and how.

    Unless `input.composite` is set, only files that show the same ground on several dates are
    composited, and the times inside a file stay bands.
    """
    images = (image for layers in files.values() for image in layers.by_name.values())
    if (params.composite or params.dates) and any(map(_time_steps, images)):
        steps = [step for file, layers in files.items() for step in _steps(file, layers)]
        params = params.model_copy(update={"composite": params.composite or "stack"})
        return files, _scenes(steps, params), params
    dates = {file: _date_of(file) for file in files}
    if len(files) > 1 and not any(dates.values()):
        # A year counts as its first day, which would be a wrong answer to a finer question.
        by_year = not params.dates and params.composite != "monthly"
        paths = [PurePath(redact(file)) for file in files]
        found = dates_of_series([path.name for path in paths], by_year)
        if not any(found) and len({path.parent for path in paths}) > 1:
            found = dates_of_series([path.parent.name for path in paths], by_year)
        dates = dict(zip(files, found, strict=True))
    if undated := [file for file, date in dates.items() if date is None]:
        if params.dates or params.composite in ("monthly", "stack"):
            raise _no_date(undated, "input.dates" if params.dates else "input.composite")
        return files, [], params
    scenes = _scenes([(date, file, files[file]) for file, date in dates.items() if date], params)
    chosen = {file for _, scene in scenes for file in scene}
    files = {file: layers for file, layers in files.items() if file in chosen}
    is_composite = params.composite or (len(scenes) > 1 and _are_revisits(scenes, params))
    return files, scenes if is_composite else [], params


def _date_of(file: str) -> datetime.date | None:
    """The day in a file's name, or else in its folder's."""
    path = PurePath(redact(file))
    return date_in([path.name], DAY_FORMS) or date_in([path.parent.name], DAY_FORMS)


def _time_steps(image: StoredMosaic) -> list[tuple[datetime.date, list[Band]]]:
    """The bands of each step of a time axis, or of each date that the bands' names give."""
    steps = defaultdict(list)
    for band in image.bands:
        if band.time is None:
            return []
        time, step, name = band.time
        steps[time, step].append(replace(band, name=name))
    return [(time.date(), steps[time, step]) for time, step in sorted(steps)]


def _steps(file: str, layers: Layers) -> list[tuple[datetime.date, str, Layers]]:
    """A file as if it were one for each time step. Variables without time are in them all."""
    steps = {title: _time_steps(image) for title, image in layers.by_name.items()}
    calendars = {tuple(date for date, _ in own) for own in steps.values() if own}
    if not calendars:
        if (date := _date_of(file)) is None:
            raise _no_date([file], "a composite")
        return [(date, file, layers)]
    if len(calendars) > 1:
        raise InputError(
            f"The variables of {describe([file]) or 'the array'} differ in their times. "
            "Set input.variables to some that share them."
        )

    def at(step: int) -> Layers:
        images = {
            title: image.with_bands(steps[title][step][1]) if steps[title] else image
            for title, image in layers.by_name.items()
        }
        return replace(layers, by_name=images)

    return [(date, file, at(step)) for step, date in enumerate(calendars.pop())]


def _scenes(dated: list[tuple[datetime.date, str, Layers]], params: InputParams) -> Scenes:
    """Files grouped by date. A file's second step of one day begins another scene of that day."""
    scenes: dict[tuple[datetime.date, int], Files] = defaultdict(dict)
    seen: Counter[tuple[datetime.date, str]] = Counter()
    for date, file, layers in dated:
        if params.includes(date):
            scenes[date, seen[date, file]][file] = layers
            seen[date, file] += 1
    if not scenes:
        dates = [date for date, _, _ in dated]
        raise InputError(
            f"input.dates leaves nothing: the input's dates run from {min(dates)} to {max(dates)}."
        )
    return [(date, scenes[date, step]) for date, step in sorted(scenes)]


def _are_revisits(scenes: Scenes, params: InputParams) -> bool:
    """Whether they are one kind of map, most of whose files share their ground with another date.

    Aerial tiles carry the dates of their flights too, but they only touch.
    """
    if params.combine != "auto" or params.overlap == "last":
        return False
    images = [
        next(iter(layers.by_name.values())) for _, files in scenes for layers in files.values()
    ]
    grids = [image.grid for image in images]
    if any(grid.is_volume or not is_georeferenced(grid) for grid in grids):
        return False
    if len({bool(crs_of(grid)) for grid in grids}) > 1:
        return False
    is_single = all(len(image.bands) == 1 for image in images)
    if is_single and len({_subjects(files) for _, files in scenes}) > 1:
        return False

    _, places, _, _ = on_one_grid(images, None, None)
    dates = np.array([date.toordinal() for date, files in scenes for _ in files])
    starts, stops = np.array([p.start for p in places]), np.array([p.stop for p in places])
    areas = (stops - starts).prod(axis=1)
    revisited = 0
    for start, stop, date, area in zip(starts, stops, dates, areas, strict=True):
        shared = (np.minimum(stops, stop) - np.maximum(starts, start)).clip(0).prod(axis=1)
        revisited += ((2 * shared > np.maximum(areas, area)) & (dates != date)).any()
    return 2 * revisited >= len(images)


def _subjects(files: Mapping[str, Layers]) -> frozenset[tuple[str | None, ...]]:
    """What the names of one-band files say that they show, without dates and serial numbers."""
    names = {file: without_days(file_name(file).stem).lower() for file in files}
    return frozenset(
        (band_in_name(file), *filter(_is_subject, re.split(r"[\W_]+", name)))
        for file, name in names.items()
    )


def _is_subject(word: str) -> bool:
    return word.isalpha() and not time_of_year(word)


def _no_date(files: list[str], purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs dates, but {describe(files) or 'the array'} has none. Put them in the "
        "names of the files or their bands, as 2024-05-31 or 20240531, or give a time axis."
    )
