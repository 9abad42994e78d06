"""Each scene's status and class areas. Nothing here depends on when a scene was mapped."""

import datetime
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from fuzzyseg.commands.reprocess.split_classes import Footprint, own_class_shares
from fuzzyseg.evaluate.coverage import unmapped_shares
from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.fitting.drift import DRIFT_SHARE
from fuzzyseg.geometry.area import SIZE_UNITS
from fuzzyseg.preprocess.reference import SceneMatch

Status = Literal["ok", "drifted", "partial", "cloudy", "failed", "removed"]
STATUSES: tuple[Status, ...] = ("ok", "drifted", "partial", "cloudy", "failed", "removed")


@dataclass
class Row:
    name: str
    """Of the scene's folder of results."""
    entry: str
    date: datetime.date | None
    status: Status
    message: str = ""
    unusual_share: float | None = None
    classes: list[dict[str, Any]] = field(default_factory=list)
    """As in `metrics.json`, like `zones`."""
    zones: dict[str, Any] = field(default_factory=dict)
    match: SceneMatch | None = None
    footprint: Footprint | None = None
    unmapped_share: float | None = None
    """Of the area asked for. Without it, a cloudy month would pass for a loss of every class."""

    def __post_init__(self) -> None:
        # A file's name may hold bytes that are not UTF-8, and must not stop the summary.
        self.name, self.entry, self.message = (
            text.encode(errors="replace").decode() for text in (self.name, self.entry, self.message)
        )

    @classmethod
    def measured(
        cls,
        name: str,
        entry: str,
        date: datetime.date | None,
        metrics: Mapping[str, Any],
        is_removed: bool,
        footprint: Footprint | None = None,
    ) -> Self:
        validity = metrics.get("validity", {})
        unusual = validity.get("unusual_share")
        match = SceneMatch(**metrics["match"]) if "match" in metrics else None
        unmapped = (
            rounded(sum(unmapped_shares(metrics).values())) if "unmapped" in metrics else None
        )
        classes, zones = metrics.get("classes", []), metrics.get("zones", {})
        figures = unusual, classes, zones, match, footprint, unmapped
        if is_removed:
            return cls(name, entry, date, "removed", "Its results are kept.", *figures)
        if validity.get("drifted"):
            message = f"{unusual:.0%} of its pixels are unlike every class of the model."
            return cls(name, entry, date, "drifted", message, *figures)
        return cls(name, entry, date, "ok", f"Matched {match}." if match else "", *figures)

    @property
    def needs_a_look(self) -> bool:
        return self.status in ("drifted", "partial", "failed")

    def cells(self) -> dict[str, object]:
        about = {"scene": self.name, "source": self.entry, "date": self.date, "status": self.status}
        figures = {
            f"class_{each['class']}_{key}": each[key]
            for each in self.classes
            for key in ("name", "share", *SIZE_UNITS)
            if key in each
        }
        matched = {"matched_by": self.match.by} if self.match else {}
        return (
            about
            | {"message": self.message, "unusual_share": self.unusual_share}
            | figures
            | {"unmapped_share": self.unmapped_share}
            | matched
        )


def flag_split_classes(rows: Sequence[Row]) -> None:
    """Mark as drifted the scenes of one model whose classes the other dates do not share."""
    rows = [row for row in rows if row.status == "ok" and row.footprint and row.classes]
    pixels = np.array([[each["pixels"] for each in row.classes] for row in rows], ndmin=2)
    footprints = [row.footprint for row in rows if row.footprint]
    for row, share in zip(rows, own_class_shares(footprints, pixels) if rows else (), strict=True):
        if share > DRIFT_SHARE:
            row.status = "drifted"
            row.message = f"{share:.0%} of its pixels are in classes that the other dates lack."


@dataclass(frozen=True)
class Summary:
    rows: list[Row]
    """By date, and then as the scenes were listed."""
    mapped: Collection[str]
    """The scenes that this run mapped."""
    per_scene: bool
    with_reports: bool
    found_nothing: bool = False
    """Whether the folder or the search held no scene this time."""

    @property
    def counts(self) -> Counter[Status]:
        return Counter(row.status for row in self.rows)

    @property
    def unit(self) -> str:
        """The best that every scene has."""
        measured = [row.classes[0] for row in self.rows if row.classes]
        return next(unit for unit in SIZE_UNITS if all(unit in each for each in measured))

    def headline(self) -> str:
        counts = self.counts
        unchanged = counts["ok"] + counts["drifted"] + counts["partial"] - len(self.mapped)
        others = "".join(f", {counts[each]} {each}" for each in STATUSES[1:] if counts[each])
        others += ", no scene found" * self.found_nothing
        return f"{len(self.mapped)} processed, {unchanged} unchanged{others}"

    def caption(self) -> str:
        """The headline and the latest scene, by which people recognise a recorded version."""
        dated = [row.name for row in self.rows if row.date and row.classes]
        return self.headline() + (f"; up to {dated[-1]}" if dated else "")

    def totals(self) -> dict[str, object]:
        """The few figures that DVC compares between versions."""
        # Many datasets can never have these two statuses, so they are listed only when met.
        listed = (s for s in STATUSES if self.counts[s] or s not in ("partial", "cloudy"))
        counts = {status: self.counts[status] for status in listed}
        totals: dict[str, object] = {"scenes": counts, self.unit: self._areas(self.rows)}
        # The sum over several dates counts the same ground several times.
        if dates := {row.date for row in self.rows if row.date and row.classes}:
            last = max(dates)
            areas = self._areas([row for row in self.rows if row.date == last])
            totals["latest"] = {"date": str(last), self.unit: areas}
        return totals | ({"found": 0} if self.found_nothing else {})

    def _areas(self, rows: Sequence[Row]) -> dict[str, float]:
        areas: Counter[str] = Counter()
        unit = self.unit
        for row in rows:
            areas.update({f"class_{each['class']}": each[unit] for each in row.classes})
        return {name: area if unit == "pixels" else rounded(area) for name, area in areas.items()}
