"""Error-adjusted areas from a stratified random sample (Olofsson et al. 2014)."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.area import SIZE_UNITS, area_texts
from fuzzyseg.spreadsheet import decimal_mark, parse_number

logger = logging.getLogger("fuzzyseg")

Z_95 = 1.96
NEGLIGIBLE = 0.001
"""A stratum below this share of the map may go with one point, if no other was drawn."""


class Estimate(NamedTuple):
    area: float
    low: float
    high: float
    """With `low`, the 95% interval."""
    margin: float
    """1.96 standard errors, as papers quote it. It is too narrow where few points are wrong."""


@dataclass(frozen=True)
class Strata:
    """How a sample was drawn. It stays true if the map is later made again."""

    members: np.ndarray
    """Each checked point's stratum, from 0."""
    sizes: np.ndarray
    unit: str

    @classmethod
    def of(
        cls, columns: Mapping[str, Collection[object]], checked: np.ndarray, source: str
    ) -> "Strata | None":
        """None unless the columns are those of `points.csv` and enough rows are filled in."""
        columns = {name.casefold(): cells for name, cells in columns.items()}
        unit = next((unit for unit in SIZE_UNITS if unit in columns), None)
        if unit is None or not {"stratum", "strata"} <= columns.keys():
            return None
        # Longitudes always have decimals, so they show which mark this file uses for them.
        marked = columns.get("longitude", () if unit == "pixels" else columns[unit])
        decimal = decimal_mark(marked, or_comma=True) or "."
        stratum, strata, sizes = (
            np.array([parse_number(cell, decimal) for cell in columns[name]], float)[checked]
            for name in ("stratum", "strata", unit)
        )
        if not checked.any():
            return None
        _, first, members, counts = np.unique(stratum, True, True, True)
        if (
            not np.allclose(sizes, sizes[first][members])
            or np.ptp(strata)
            or np.isnan(stratum).any()
        ):
            raise InputError(
                f"The rows of {source} disagree about their strata. Keep the points of one run, "
                f"with the columns stratum, strata and {unit} as it wrote them."
            )
        # A class of a single pixel has one point, which tells all there is to know of it.
        drawn = Counter(parse_number(cell, decimal) for cell in columns["stratum"])
        is_whole = np.array([drawn[each] == 1 for each in stratum[first]])
        is_whole &= sizes[first] < NEGLIGIBLE * sizes[first].sum()
        if len(counts) != strata[0] or ((counts < 2) & ~is_whole).any():
            logger.warning(
                "Error-adjusted areas need two checked points in each stratum. Fill in more of %s.",
                source,
            )
            return None
        return cls(members, sizes[first], unit)

    def estimate(self, holds: np.ndarray) -> Estimate:
        """The area over which something holds, from a boolean per point.

        A stratum whose points all agree adds nothing to the standard error, though a large one can
        hide much of a rare class. So each stratum gets Jeffreys' interval, and their distances from
        the estimate add up as errors do (the method of variance estimates recovery).
        """
        from scipy.special import betaincinv

        checked, found = np.bincount(self.members), np.bincount(self.members, holds)
        shares = found / checked
        lowest, highest = betaincinv(found + 0.5, checked - found + 0.5, [[0.025], [0.975]])
        below, above = (
            math.hypot(*self.sizes * distance.clip(min=0))
            for distance in (shares - lowest, highest - shares)
        )
        variance = self.sizes**2 @ (shares * (1 - shares) / np.maximum(checked - 1, 1))
        area = float(self.sizes @ shares)
        return Estimate(area, area - below, area + above, Z_95 * math.sqrt(variance))

    def areas(self, codes: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
        """From each point's true class, counted from 1. They do not depend on the map."""
        classes = []
        for code, name in enumerate(names, 1):
            figures, points = self.estimate(codes == code)._asdict(), int(np.sum(codes == code))
            classes.append({"name": name, **figures, "points": points})
        return {"unit": self.unit, "classes": classes}


def adjusted_areas(
    strata: Strata, codes: np.ndarray, mapped: np.ndarray, names: Sequence[str]
) -> dict[str, Any]:
    """With the map's accuracy, from its class at each point in the same codes as the truth."""
    accuracy = (np.array(strata.estimate(codes == mapped)) / strata.sizes.sum()).tolist()
    keys = "accuracy", "accuracy_low", "accuracy_high", "accuracy_margin"
    return strata.areas(codes, names) | dict(zip(keys, accuracy, strict=True))


def area_table(areas: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each true class, as text."""
    classes = areas["classes"]
    texts = area_texts([entry[key] for entry in classes for key in ("area", "low", "high")])
    rows = zip(classes, texts[::3], texts[1::3], texts[2::3], strict=True)
    return [
        ["true class", areas["unit"], "95% interval"],
        *([entry["name"], area, f"{low} to {high}"] for entry, area, low, high in rows),
    ]
