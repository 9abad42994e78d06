"""What a comparison is asked to try."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from fuzzyseg.errors import InputError
from fuzzyseg.params import Params
from fuzzyseg.params.loading import parse_settings, with_overrides
from fuzzyseg.params.resources import Resources
from fuzzyseg.redaction import redact
from fuzzyseg.report.comparison import Noise, Variant

METHOD, IMPULSE = "segment.method", "denoise.impulse"
USUAL_METHODS = ("hmrf", "flicm", "frfcm", "fcm")
MOST_MAPS = 1000
"""Settings times noise strengths: each has a picture in the page."""

_KMEANS = {METHOD: "kmeans", IMPULSE: "never"} | {
    f"features.{smoothing}": 0 for smoothing in ("median", "gaussian", "bilateral")
}
BASELINES = {"k-means": _KMEANS, "3×3 median + k-means": _KMEANS | {"features.median": 3}}


@dataclass(frozen=True)
class CompareRequest:
    inputs: Sequence[str | Path]
    out: str | Path
    params: Params = field(default_factory=Params)
    """What every setting starts from."""
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values to try for each dotted key, in every combination."""
    noises: Sequence[Noise] = ()
    seeds: int = 1
    truth: str | Path | None = None
    crop: tuple[int, int, int, int] | None = None
    """Column, row, width and height. Unlike `input.crop`, it stays out of the winner's file."""
    resources: Resources = field(default_factory=Resources)

    def variants(self, base: Params) -> list[Variant]:
        """Every combination on top of `base`, then the baselines."""
        grid = self._full_grid()
        maps = (math.prod(map(len, grid.values())) + len(BASELINES)) * (len(self.noises) + 1)
        if maps > MOST_MAPS:
            raise InputError(
                f"These settings and noise strengths make {maps:,} maps, and the limit is "
                f"{MOST_MAPS:,}. Sweep fewer keys at a time."
            )
        variants = []
        for values in product(*grid.values()):
            choices = dict(zip(grid, values, strict=True))
            params = with_overrides(base, choices)
            texts = {key: _as_text(value) for key, value in choices.items()}
            variants.append(Variant(params, {METHOD: params.segment.method} | texts))
        # The same value twice, or in another spelling, is one setting.
        distinct = {variant.params.model_dump_json(): variant for variant in variants}
        return [
            *distinct.values(),
            *(Variant(with_overrides(base, keys), {}, name) for name, keys in BASELINES.items()),
        ]

    def _full_grid(self) -> dict[str, Sequence[Any]]:
        grid = dict(self.grid)
        if not grid and "method" not in self.params.segment.model_fields_set:
            grid[METHOD] = USUAL_METHODS
        # The automatic filter removes added impulses before any method meets them, which
        # would hide how the methods differ. Leaving it off would hide what a run really does.
        if any(noise.kind == "impulse" for noise in self.noises) and (
            "impulse" not in self.params.denoise.model_fields_set
        ):
            grid.setdefault(IMPULSE, ("auto", "never"))
        return grid


def parse_grid(texts: Iterable[str]) -> dict[str, list[Any]]:
    """From texts such as `segment.window=3,5` or `input.bands=[1,2],[3,4]`."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, _, listed = text.partition("=")
        try:
            values = parse_settings([f"{key}=[{listed}]"])[key.strip()]
        except InputError:
            values = []
        if not values or not isinstance(values, list):
            raise InputError(f"--grid {redact(text)}: write KEY=A,B, such as segment.window=3,5.")
        grid.setdefault(key.strip(), []).extend(values)
    return grid


def _as_text(value: Any) -> str:
    return redact(value if isinstance(value, str) else json.dumps(value, default=str))
