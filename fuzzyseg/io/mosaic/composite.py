"""Several dates as one mosaic: their median, or a set of bands for each month or date."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.bands import MONTHS
from fuzzyseg.io.mosaic.date_median import CHUNK_SIDE, DateMedian
from fuzzyseg.io.mosaic.placement import lay_out, on_one_grid
from fuzzyseg.io.mosaic.views import Patchwork, Stacked, View
from fuzzyseg.io.remote import map_for
from fuzzyseg.io.wording import listed
from fuzzyseg.mosaic import Block, Mosaic, join_blocks
from fuzzyseg.params.input import InputParams

MOST_DATES = 5000


def composite(scenes: Sequence[Mosaic], params: InputParams) -> Mosaic:
    """Dated scenes with the same bands as one mosaic, following `input.composite`.

    The scenes may lie on any grids, and their order does not matter. Scenes of one date are
    tiles, so ground that two of them cover counts once.
    """
    scenes = sorted(scenes, key=lambda scene: (_date(scene), scene.name, scene.sources))
    if len({scene.date for scene in scenes}) == 1:
        return lay_out(scenes, params.crs, params.resolution)
    if params.composite in ("monthly", "stack"):
        return _time_as_bands(scenes, params)
    dates, notes = _by_date(scenes, params)
    median = DateMedian(list(dates.values()))
    note = f"Each pixel is the median of its clear dates, among {_span(dates)} (input.composite)."
    mosaic = View([median], median.grid, [note, *notes])
    mosaic.dates = tuple(dates)
    return mosaic


def _date(scene: Mosaic) -> datetime.date:
    if scene.date is None:
        raise InputError(f"{scene.name} has no date, so it cannot join a composite. Leave it out.")
    return scene.date


def _by_date(
    scenes: Sequence[Mosaic], params: InputParams
) -> tuple[dict[datetime.date, Mosaic], list[str]]:
    """A mosaic for each date of scenes in order, all on one grid, and notes."""
    placed, places, grid, notes = on_one_grid(scenes, params.crs, params.resolution)
    dates: dict[datetime.date, Mosaic] = {}
    for date, group in groupby(range(len(scenes)), lambda at: _date(scenes[at])):
        members = list(group)
        dates[date] = Patchwork(
            [placed[at] for at in members], [places[at] for at in members], grid
        )
    if len(dates) > MOST_DATES:
        raise InputError(
            f"The input has {len(dates):,} dates, and the limit is {MOST_DATES:,}. "
            "Choose a period with input.dates."
        )
    return dates, notes


class _Periods(Stacked):
    """The bands of each month or date in turn."""

    def read(self, box: Box) -> Block:
        blocks = [part.read(box) for part in self.parts]
        clear_dates = np.zeros(box.shape, np.uint16)
        for block in blocks:
            clear_dates += block.has_data if block.clear_dates is None else block.clear_dates
        return replace(join_blocks(blocks, axis=0), clear_dates=clear_dates)


def _time_as_bands(scenes: Sequence[Mosaic], params: InputParams) -> Mosaic:
    clear = list(compress(scenes, map_for(scenes[0].sources)(_has_data, scenes)))
    if not clear:
        raise InputError(
            f"None of the {len(scenes)} scenes has a clear pixel: all is cloud, shadow or nodata. "
            "Add other dates, or set input.clouds=keep."
        )
    dates, notes = _by_date(clear, params)
    if hidden := sorted({_date(scene) for scene in scenes} - set(dates)):
        notes.append(f"Left out, with no clear pixel: {listed([*map(str, hidden)], most=6)}.")
    is_monthly = params.composite == "monthly"
    periods = {}
    for title, group in groupby(dates, _month_title(dates) if is_monthly else str):
        members = [dates[date] for date in group]
        periods[title] = DateMedian(members) if len(members) > 1 else members[0]
    names = [f"{title} {band}" for title in periods for band in scenes[0].band_names]
    what = f"the medians of {len(periods)} months, from" if is_monthly else "those of each of"
    note = f"The bands are {what} {_span(dates)} (input.composite)."
    stacked = _Periods(list(periods.values()), names, [note, *notes])
    stacked.rgb, stacked.dates = scenes[0].rgb, tuple(dates)
    return stacked


def _month_title(dates: Mapping[datetime.date, Mosaic]) -> Callable[[datetime.date], str]:
    """Without the year where that is unambiguous, so that a model fits the next year's bands."""
    if len({date.month for date in dates}) == len({(date.year, date.month) for date in dates}):
        return lambda date: MONTHS[date.month - 1]
    return lambda date: f"{date:%Y-%m}"


def _has_data(scene: Mosaic) -> bool:
    """It stops at the first clear tile. A product reads only its quality layer under cloud."""
    tiles = Tiles.cubes(scene.grid.shape, CHUNK_SIDE // 2)
    return any(scene.read(tile).has_data.any() for tile in tiles)


def _span(dates: Mapping[datetime.date, Mosaic]) -> str:
    return f"{len(dates)} dates from {min(dates)} to {max(dates)}"
