"""One pass over a mosaic's tiles that fills a class map."""

from functools import partial

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.readers.arrays import is_in_memory
from fuzzyseg.kernels import CPU
from fuzzyseg.labelling.labeller import LabelledTile, Labeller
from fuzzyseg.labelling.summary import TileSummary, lines_shown
from fuzzyseg.store.journal import Draft, Journal
from fuzzyseg.store.layers import ClassMap, MemoryStore


def label_tile(
    labeller: Labeller, class_map: ClassMap, box: Box, lines: np.ndarray | bool = False
) -> LabelledTile:
    """`lines` are those whose memberships the caller needs, as in `Labeller.label`."""
    with labeller.backend.own_stream():
        tile = labeller.label(box, lines | (class_map.memberships is not None))
        class_map.labels[box] = tile.labels
        class_map.confidence[box] = tile.confidence
        if class_map.memberships is not None:
            class_map.memberships[box] = labeller.sent_home(tile.memberships)
    return tile


def label_in_memory(
    labeller: Labeller, tiles: Tiles, memberships: bool, executor: Executor
) -> ClassMap:
    """Label every tile into arrays, on the device that holds the image."""
    home, classes = labeller.home, labeller.model.classes
    store = MemoryStore(tiles, home.zeros, home.to_host)
    labels, confidence = store.create("labels", np.uint8), store.create_fractions("confidence")
    planes = store.create_fractions("memberships", classes) if memberships else None
    class_map = ClassMap(tiles, classes, labels, confidence, planes)
    # Sending an array to every worker of a cluster would cost more than labelling it here.
    if labeller.home != CPU or (executor.client and is_in_memory(labeller.mosaic)):
        executor = executor.local
    boxes = tiles.filled
    if executor.scheduler is not None:
        label = partial(label_arrays, labeller, memberships)
        labelled = executor.unbatched.map(label, boxes, "Segmenting")
        for box, arrays in zip(boxes, labelled, strict=True):
            for layer, values in zip((labels, confidence, planes), arrays, strict=True):
                if layer:
                    layer[box] = values
    elif labeller.takes_one_pass:
        kept = planes.array if planes else None
        paint = partial(labeller.paint, labels.array, confidence.array, kept)
        executor.run(paint, boxes, "Segmenting")
    else:
        executor.run(partial(label_tile, labeller, class_map), boxes, "Segmenting")
    return class_map


def label_arrays(labeller: Labeller, memberships: bool, box: Box) -> tuple[np.ndarray, ...]:
    """A box's labels, confidence and memberships. Those are empty unless they are asked for."""
    with labeller.backend.own_stream():
        tile = labeller.label(box, memberships)
        planes = labeller.sent_home(tile.memberships) if memberships else np.empty(0)
    return tile.labels, tile.confidence, planes


def label_mosaic(
    labeller: Labeller, class_map: ClassMap, executor: Executor, journal: Journal
) -> TileSummary:
    """Label the tiles that the journal lacks, and return the summary of them all."""
    grid, boxes = labeller.mosaic.grid, class_map.tiles.filled
    whole = TileSummary.blank(labeller, grid.box)
    records = executor.map(partial(_finish_tile, labeller, class_map, journal), boxes, "Segmenting")
    for box, record in zip(boxes, records, strict=True):
        whole.add(TileSummary.from_bytes(labeller, box, record), box, grid)
    return whole


def _finish_tile(labeller: Labeller, class_map: ClassMap, journal: Journal, box: Box) -> bytes:
    """The tile's summary. Those of all tiles hold one overview's pixels between them."""
    index = class_map.tiles.index(box)
    if not (record := journal.get(index)):
        drafts = list(map(Draft, journal.layers))
        drafted = ClassMap(class_map.tiles, class_map.classes, *drafts)
        tile = label_tile(labeller, drafted, box, lines_shown(labeller, box))
        record = TileSummary.of_tile(labeller, box, tile).to_bytes()
        journal.put(index, record, drafts)
    return record
