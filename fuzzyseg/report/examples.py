"""The report's pictures of doubtful examples, and of ground that is like none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.report.panels import Panel
from fuzzyseg.report.previews import Previews
from fuzzyseg.review import Review

CROP_REACH = 24
SUSPECT_CROPS, UNLIKE_CROPS = 6, 4


class Marked(NamedTuple):
    panel: Panel
    marks: list[tuple[float, float]]
    """Per cent across and down the picture."""
    place: str = ""


@dataclass(frozen=True)
class ExamplesSection:
    review: Review
    places: list[str]
    """Of each suspect."""
    suspects: list[Marked]
    overview: Marked
    unlike: list[Marked]

    @classmethod
    def of(cls, previews: Previews, review: Review) -> Self:
        is_volume, apart = previews.main.grid.is_volume, list[Triple]()
        for pixel in review.unlike:
            if all(np.abs(np.subtract(pixel, other)).max() > CROP_REACH for other in apart):
                apart.append(pixel)

        def crop(pixel: Triple) -> Marked:
            box = Box.of_pixel(pixel)
            panel = previews.crop(box.padded((0, CROP_REACH, CROP_REACH), previews.main.grid.shape))
            return _marked(panel, [pixel])._replace(place=_place(pixel, is_volume))

        return cls(
            review,
            [_place(suspect.pixel, is_volume) for suspect in review.suspects],
            [crop(suspect.pixel) for suspect in review.suspects[:SUSPECT_CROPS]],
            _marked(previews.main, review.unlike),
            list(map(crop, apart[:UNLIKE_CROPS])),
        )


def _marked(panel: Panel, pixels: Sequence[Triple]) -> Marked:
    marks = np.zeros(panel.lattice.shape, bool)
    for pixel in pixels:
        at = [
            (each - axis.start) // axis.step
            for each, axis in zip(pixel, panel.lattice, strict=True)
        ]
        if all(0 <= each < size for each, size in zip(at, marks.shape, strict=True)):
            marks[*at] = True
    shown = panel.upright(marks)
    shares = (100 * (np.argwhere(shown) + 0.5) / shown.shape).round(1)
    return Marked(panel, [(across, down) for down, across in shares.tolist()])


def _place(pixel: Triple, is_volume: bool) -> str:
    return f"column {pixel[2]}, row {pixel[1]}" + f", slice {pixel[0]}" * is_volume
