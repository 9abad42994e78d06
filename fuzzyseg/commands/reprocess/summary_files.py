"""The summary as files: a page, a table, and the totals that DVC compares."""

import json
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from fuzzyseg.commands.reprocess.summary import Row, Summary
from fuzzyseg.commands.reprocess.zone_series import fits_one_table, zone_areas
from fuzzyseg.fitting.drift import DRIFT_SHARE
from fuzzyseg.report.charts import Series, line_chart
from fuzzyseg.report.page import render
from fuzzyseg.spreadsheet import write_csv

TABLE = "summary.csv"
PAGE = "summary.html"
TOTALS = "totals.json"


def write_summary(summary: Summary, folder: Path) -> None:
    write_csv(folder / TABLE, (row.cells() for row in summary.rows))
    (folder / TOTALS).write_text(f"{json.dumps(summary.totals(), indent=1)}\n")
    (folder / PAGE).write_text(_page(summary), "utf-8")


def _page(summary: Summary) -> str:
    measured = [row for row in summary.rows if row.classes]
    dated = [row for row in measured if row.date]
    # Tiles of one date would share a place on a time axis.
    over_time = len({row.date for row in dated}) == len(dated) > 1
    charted = dated if over_time else measured
    is_charted = len(charted) > 1 and not summary.per_scene
    return render(
        "dataset.html",
        summary=summary,
        classes=max((row.classes for row in measured), key=len, default=[]),
        undated=len(measured) - len(charted),
        charts=_charts(charted, summary.unit, over_time) if is_charted else {},
        zone_charts=_zone_charts(charted, summary.unit, over_time) if is_charted else {},
        zone_count=max((row.zones.get("count", 0) for row in measured), default=0),
        has_zone_table=fits_one_table(measured),
    )


def _axis(rows: list[Row], over_time: bool) -> tuple[list[float], Callable[..., Markup]]:
    """Each row's place along x, and a function that charts series there under a y label."""
    x: list[float] = [
        row.date.toordinal() if over_time and row.date else at for at, row in enumerate(rows)
    ]
    names = dict(zip(x, (str(row.date if over_time else row.name) for row in rows), strict=True))

    def chart(series: list[Series], y_label: str, small: bool = False) -> Markup:
        x_label = "date" if over_time else "scene"
        return line_chart(series, x_label, y_label, x_names=names, small=small)

    return x, chart


def _zone_charts(rows: list[Row], unit: str, over_time: bool) -> dict[str, Markup]:
    x, chart = _axis(rows, over_time)

    def series(areas: list[list[float] | None]) -> list[Series]:
        return [
            Series(each["name"], x, [own[at] if own else None for own in areas], each["colour"])
            for at, each in enumerate(rows[0].classes)
        ]

    unit = unit if unit == "hectares" else "pixels"
    return {
        zone: chart(series(areas), unit, small=True)
        for zone, areas in zone_areas(rows, unit).items()
    }


def _charts(rows: list[Row], unit: str, over_time: bool) -> dict[str, Markup]:
    x, chart = _axis(rows, over_time)
    areas = [
        Series(each[0]["name"], x, [one[unit] for one in each], each[0]["colour"])
        for each in zip(*(row.classes for row in rows), strict=True)
    ]
    unusual = [
        Series("unusual", x, [100 * (row.unusual_share or 0) for row in rows]),
        Series("drifted above", [x[0], x[-1]], [100 * DRIFT_SHARE] * 2, "#b3261e", dashed=True),
    ]
    return {
        "Class areas": chart(areas, unit),
        "Fit to the model": chart(unusual, "% of pixels unlike every class"),
    }
