"""One pass over a mosaic's tiles that fills a class map."""

from functools import partial
from typing import Protocol

from fuzzyseg.core.box import Box
from fuzzyseg.kernels import kernels_for
from fuzzyseg.segmentation.digest import Digest
from fuzzyseg.segmentation.labelling import LabelledTile, Labeller
from fuzzyseg.tiling.layers import ClassMap
from fuzzyseg.tiling.runner import Runner


class Journal(Protocol):
    """A record for each finished tile, written after the tile itself."""

    def get(self, index: int) -> bytes | None: ...

    def put(self, index: int, record: bytes) -> None: ...


def label_tile(labeller: Labeller, class_map: ClassMap, box: Box) -> LabelledTile:
    tile = labeller.label(box)
    class_map.labels[box] = tile.labels
    class_map.confidence[box] = tile.confidence
    if class_map.memberships is not None:
        class_map.memberships[box] = kernels_for(labeller.device).to_host(tile.memberships)
    return tile


def label_mosaic(
    labeller: Labeller, class_map: ClassMap, runner: Runner, journal: Journal
) -> Digest:
    """Label the tiles that the journal lacks, and return the digest of them all."""
    whole, tiles = Digest.blank(labeller), class_map.tiles
    digests = runner.map(partial(_finish_tile, labeller, class_map, journal), tiles, "Segmenting")
    for box, digest in zip(tiles, digests, strict=True):
        whole.add(digest, box, labeller.mosaic.grid)
    return whole


def _finish_tile(labeller: Labeller, class_map: ClassMap, journal: Journal, box: Box) -> Digest:
    index = class_map.tiles.index(box)
    if record := journal.get(index):
        return Digest.from_bytes(record)
    digest = Digest.of_tile(labeller, box, label_tile(labeller, class_map, box))
    journal.put(index, digest.to_bytes())
    return digest
