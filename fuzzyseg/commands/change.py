"""A map of change between two dates: an ordinary run, on a mosaic of the size of the change."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fuzzyseg.chain.request import Request, loaded
from fuzzyseg.commands.date_pair import DatePair, comparable
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.execute.planning import count_workers
from fuzzyseg.fitting.sampling import draw_sample
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.labelling.overview import display_bands
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import MethodName
from fuzzyseg.params.loading import with_overrides
from fuzzyseg.params.unused import FITTING
from fuzzyseg.preprocess.change import TEXTURE_SIGMA, Change, Measure
from fuzzyseg.preprocess.pixelwise import in_decibels
from fuzzyseg.preprocess.sample import Place, Sample
from fuzzyseg.preprocess.scaling import Scaling
from fuzzyseg.preprocess.windows import gaussian_reach

UNCHANGED_COLOUR = "#b8b2a7"
"""Well apart from the pale colour of nodata."""
DEFAULTS = {
    "segment.classes": 2,
    # hmrf gives the tight unchanged class a narrow spread, and so calls its tail changed.
    "segment.method": "flicm",
    "denoise.impulse": "never",
    "output.names": ["unchanged", "changed"],
    "output.colours": [UNCHANGED_COLOUR, "#cc3311"],
}
# FLICM would wear away roads and other thin change, and there is no speckle to call for it.
# Fuzzier classes would meet lower, among buildings' shadows. Most small patches are such shadows.
OPTICAL_METHOD = {"segment.method": "fcm", "segment.fuzziness": 1.5}
OPTICAL_CLEAN_UP = {"postprocess.min_size": 25}
BAND_NAMES = {"ratio": "log-ratio", "vector": "change vector"}
POLARISATIONS = {"vv", "vh", "hh", "hv"}


class ChangeMosaic(View):
    def __init__(self, pair: DatePair, dates: Mosaic, change: Change) -> None:
        """`dates` is the `pair` after `comparable`."""
        kind = BAND_NAMES[change.measure]
        super().__init__([dates], dates.grid, [f"Change is measured by the dates' {kind}."])
        self.change = change
        self.band_names, self.rgb, self.dtype = (kind,), None, np.dtype(np.float32)
        self.compared, kept = pair.parts, dates.band_names[: len(dates.band_names) // 2]
        names = (pair.band_names[band] for band in display_bands(pair.parts[0]))
        first = [kept.index(name) if name in kept else 0 for name in names]
        self.shown_bands = [*first, *(band + len(kept) for band in first)]

    def read(self, box: Box) -> Block:
        padded = box.padded(self.change.reach(self.grid), self.grid.shape)
        dates, inside = self.parts[0].read(padded), box.within(padded)
        block = self.change.apply(dates, Place.of(self.grid, padded))
        return replace(block[inside], compared=dates.values[self.shown_bands, *inside])


def change_request(before: Request, after: Any) -> Request:
    """Turn a request to segment the first date into one that maps its change, for `run`."""
    params = _with_defaults(before.params, DEFAULTS)
    given, later = loaded(before.model), replace(before, image=after)
    model = given if given and is_change_model(given) else None
    # A model of change has none of the dates' bands, but one of version 1 says how to read them.
    reading = None if model and model.format_version > 1 else given
    pair = open_pair(before, later, reading)
    sigma, executor = params.change.smoothing, Executor(count_workers(before.resources))
    margin = gaussian_reach(max(sigma, TEXTURE_SIGMA), pair.grid)
    sample = draw_sample([pair], params.seed, margin, executor)
    dates, sample = comparable(pair, sample, params)
    chosen = params.change.measure
    measure = _suitable_measure(dates, sample) if chosen == "auto" else chosen
    change = Change(
        measure=measure,
        sigma=sigma,
        calibrate=params.change.calibrate,
        direction=params.change.direction,
        # The threshold of a version 1 model is a length of the plain difference.
        whiten=model is None or model.format_version > 1,
    ).fitted(sample)
    mosaic = ChangeMosaic(pair, dates, change)
    if change.matrix and change.threshold is None and not _is_radar(dates):
        method = {} if "method" in before.params.segment.model_fields_set else OPTICAL_METHOD
        params = _with_defaults(before.params, DEFAULTS | method | OPTICAL_CLEAN_UP)
    if model is None and change.threshold is not None:
        model = _split_at(change.threshold, "fcm" if change.sharpens else "flicm", mosaic, params)
        mosaic.own_notes += model.notes
    identity = repr(change) + before.mosaic_identity() + later.mosaic_identity()
    # With a model, some of the settings that it outranks are this command's own defaults.
    applied = ("change", *FITTING) if model else ("change",)
    request = replace(before, image=mosaic, dates=(before.image, after), identity=identity)
    return replace(request, params=params, model=model, applied=applied)


def open_pair(before: Request, after: Request, model: FittedModel | None = None) -> DatePair:
    """Each in its own period, and in the bands and units of any `model`."""
    change = before.params.change
    periods = change.before_dates, change.after_dates
    first, second = map(partial(_open_date, model), (before, after), periods)
    return DatePair(first, second, change.calibrate)


def is_change_model(model: FittedModel) -> bool:
    """Whether it is the `model.json` of a change map, rather than one of the dates' classes."""
    return model.band_names in [(name,) for name in BAND_NAMES.values()]


def _open_date(model: FittedModel | None, request: Request, period: str | None) -> Mosaic:
    params = with_overrides(request.params, {"input.dates": period} if period else {})
    return replace(request, params=params, model=model).open_mosaic()


def _with_defaults(params: Params, defaults: dict[str, Any]) -> Params:
    return with_overrides(with_overrides(Params(), defaults), params.model_dump(exclude_unset=True))


def _is_radar(dates: Mosaic) -> bool:
    """One band counts as radar too, since its ratio suits a panchromatic image as well."""
    return len(dates.band_names) <= 2 or {n.lower() for n in dates.band_names} <= POLARISATIONS


def _suitable_measure(dates: Mosaic, sample: Sample) -> Measure:
    """A ratio for radar, unless it is in decibels, whose difference is a log-ratio already."""
    if not _is_radar(dates):
        return "vector"
    before, after = np.split(sample.pixels(), 2)
    # An index such as NDVI can also be negative on one date only, but not by this much.
    if in_decibels(before) != in_decibels(after) and min(map(np.median, (before, after))) < -1:
        raise InputError(
            f"Of {dates.name}, one date seems to be in decibels and the other not. Give both in "
            "the same units, or set change.measure=vector if they are."
        )
    return "vector" if in_decibels(before) or in_decibels(after) else "ratio"


def _split_at(threshold: float, method: MethodName, mosaic: Mosaic, params: Params) -> FittedModel:
    """Two classes that meet at a threshold. Any fit would find two, even in pure noise."""
    return FittedModel(
        method=method,
        centres=np.array([[0], [2 * threshold]]),
        band_names=mosaic.band_names,
        steps=(),
        scaling=Scaling(offsets=(0,), factors=(1 / threshold,), limit=2),
        settings=params.segment.model_copy(update={"method": method, "exact": False}),
        scaled_centres=np.array([[0], [2]]),
        usual_costs=np.array([1, 1]),
        converged=True,
        history=(),
        notes=(f"Ground counts as changed where the dates differ by over {threshold:.3g}.",),
    )
