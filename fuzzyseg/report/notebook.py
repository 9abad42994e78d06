"""Pictures of a result that is in memory."""

from functools import partial

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.labelling.overview import Lattice, picture_of, planes_through
from fuzzyseg.legend import Legend
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.report.page import render
from fuzzyseg.report.panels import Painter, Panel, in_255ths
from fuzzyseg.store.layers import ClassMap

SIDE = 640
"""A notebook stores every picture that it shows."""


def notebook_view(mosaic: Mosaic, class_map: ClassMap, legend: Legend, model: FittedModel) -> str:
    """The swipe and the legend, as HTML that needs nothing from the page around it."""
    panels, painter = painted(model.bands_of(mosaic), class_map, legend, model)
    labels = class_map.labels[mosaic.grid.box]
    counts = [np.count_nonzero(labels == k) for k in range(1, len(legend.names) + 1)]
    shares = [count / max(sum(counts), 1) for count in counts]
    return render("notebook.html", panels=panels, painter=painter, shares=shares, model=model)


def painted(
    mosaic: Mosaic, class_map: ClassMap, legend: Legend, model: FittedModel | None = None
) -> tuple[list[Panel], Painter]:
    """The whole map or a volume's three slices, and what draws them."""
    grid, panels = mosaic.grid, []
    tiles = Tiles.for_reading(grid.shape)
    for plane in planes_through(grid):
        lattice = Lattice.over(plane, SIDE)
        picture = lattice.gather(partial(_read_picture, mosaic, model), tiles, Executor())
        labels, confidence = (
            lattice.pick(layer[plane], plane) for layer in (class_map.labels, class_map.confidence)
        )
        panels.append(Panel(grid, lattice, picture, labels, in_255ths(confidence)))
    return panels, Painter.of(mosaic, panels, legend)


def _read_picture(mosaic: Mosaic, model: FittedModel | None, box: Box) -> np.ndarray:
    block = mosaic.read(box)
    return picture_of(mosaic, model.fill_gaps(block) if model else block)
