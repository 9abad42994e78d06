"""What tells the map's classes apart: image chips, spectra, and colours from their looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from markupsafe import Markup

from fuzzyseg.geometry.box import Box
from fuzzyseg.report.charts import Series, line_chart
from fuzzyseg.report.colours import suggest_colours
from fuzzyseg.report.panels import Painter, Panel
from fuzzyseg.report.previews import Previews

CHIP_SIDE, CHIPS = 32, 3
MANY_CLASSES = 40
"""With more, each gets one chip, to keep the page small."""


@dataclass(frozen=True)
class ClassesSection:
    chips: list[list[Panel]]
    """This, `spectra` and `colours` have an entry for each class."""
    spectra: list[Markup]
    """Empty for one band."""
    all_spectra: Markup
    colours: list[str]

    @classmethod
    def of(cls, previews: Previews, painter: Painter) -> Self:
        classes, bands = previews.run.metrics["classes"], previews.run.mosaic.band_names
        side = min(max(max(previews.main.lattice.box.shape) // 8, 8), CHIP_SIDE)
        chips = _chips(previews.chip_sources(), len(classes), side)
        series = [_series(label, entry) for label, entry in enumerate(classes, 1)]
        colours = suggest_colours(previews.run.mosaic, classes, painter)
        if len(bands) == 1:
            names = {entry["class"]: str(entry["class"]) for entry in classes}
            return cls(chips, [], line_chart(series, "map class", bands[0], x_names=names), colours)
        names, y_range = dict(enumerate(bands)), _value_range(series)
        spectra = [
            line_chart([each], "band", "value", x_names=names, small=True, y_range=y_range)
            for each in series
        ]
        return cls(chips, spectra, line_chart(series, "band", "value", x_names=names), colours)


def _series(label: int, entry: Mapping[str, Any]) -> Series:
    if not (entry["pixels"] and entry["mean"]):
        return Series(entry["name"], [], [])
    mean, spread = entry["mean"], entry["spread"]
    x: Sequence[float] = range(len(mean))
    if len(mean) == 1:
        # One band has no spectrum, so the classes stand side by side as short level lines.
        x, mean, spread = [entry["class"] - 0.3, entry["class"] + 0.3], mean * 2, spread * 2
    return Series(entry["name"], x, mean, entry["colour"], spread, label=label)


def _value_range(series: Sequence[Series]) -> tuple[float, float]:
    """Of the means alone, since one wide spread would flatten every class's line."""
    means = [value for each in series for value in each.y if value is not None]
    return min(means, default=0), max(means, default=1)


def _chips(sources: Sequence[Panel], classes: int, side: int) -> list[list[Panel]]:
    """For each class, a few small squares that are rich in it, from all over the sources."""
    squares = [(source, box) for source in sources for box in _covering_squares(source, side)]
    counts = np.array(
        [np.bincount(source.labels[box].ravel(), minlength=classes + 1) for source, box in squares]
    )
    wanted, chips = 1 if classes > MANY_CLASSES else CHIPS, []
    for pixels in counts.T[1:]:
        # The purest squares tend to lie side by side, so fairly pure ones count as equal.
        least = min(0.75 * pixels.max(), np.sort(pixels)[-wanted:][0])
        rich = np.flatnonzero(pixels >= max(least, 1))
        taken = [run[len(run) // 2] for run in np.array_split(rich, wanted) if run.size]
        taken.sort(key=pixels.__getitem__, reverse=True)
        chips.append([source.part(box) for source, box in (squares[at] for at in taken)])
    return chips


def _covering_squares(panel: Panel, side: int) -> list[Box]:
    """They cover the panel. The last along each axis moves inwards to keep its size."""
    z, y, x = (
        [slice(max(min(at, size - side), 0), at + side) for at in range(0, size, side)]
        for size in panel.labels.shape
    )
    return [Box(depth, rows, columns) for depth in z for rows in y for columns in x]
