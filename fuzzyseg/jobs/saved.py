"""Work that one run leaves for the next: the fit, and the raw tiles."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from fuzzyseg.jobs.hashing import fingerprint
from fuzzyseg.segmentation.model import FittedModel
from fuzzyseg.tiling.folders import Folder
from fuzzyseg.tiling.layers import ClassMap, Layer
from fuzzyseg.tiling.tiles import Tiles
from fuzzyseg.tiling.zarr_store import ZarrLayer, ZarrStore

FIT = "fit.json"


class Fit(BaseModel):
    """All that is needed of the sample once it is gone."""

    model: FittedModel
    validity: dict[str, float | bool | None]
    notes: tuple[str, ...]
    settled: tuple[str, Tiles] | None = None
    """The name and tiling of the memberships that exact mode reached."""


@dataclass(frozen=True)
class Journal:
    """A digest for each finished tile, written after the tile's chunks."""

    folder: Folder

    def get(self, index: int) -> bytes | None:
        return self.folder.read(str(index))

    def put(self, index: int, record: bytes) -> None:
        self.folder.write(str(index), record)


@dataclass(frozen=True)
class Saved:
    """The folder belongs to one scene and one set of labelling parameters."""

    folder: Folder

    def read_fit(self) -> Fit | None:
        text = self.folder.read(FIT)
        return Fit.model_validate_json(text) if text else None

    def write_fit(self, fit: Fit, settled: Layer | None) -> Fit:
        if isinstance(settled, ZarrLayer):
            fit = fit.model_copy(update={"settled": (settled.name, settled.tiles)})
            (self.folder / "exact.zarr").keep_only(settled.name)
        self.folder.write(FIT, fit.model_dump_json().encode())
        return fit

    def exact_store(self, tiles: Tiles, resume: bool = False) -> ZarrStore:
        return ZarrStore(self.folder / "exact.zarr", tiles, resume)

    def settled(self, fit: Fit) -> Layer | None:
        if not fit.settled:
            return None
        name, tiles = fit.settled
        return self.exact_store(tiles, resume=True).create(name, np.float32, fit.model.classes)

    def raw_map(self, tiles: Tiles, classes: int, memberships: bool) -> tuple[ClassMap, Journal]:
        """With whichever tiles are finished already."""
        folder = (self.folder / "tiles").keep_only(fingerprint(tiles, memberships))
        store = ZarrStore(folder / "raw.zarr", tiles, resume=True)
        labels, confidence = store.create("labels", np.uint8), store.create_fractions("confidence")
        planes = store.create_fractions("memberships", classes) if memberships else None
        return ClassMap(tiles, classes, labels, confidence, planes), Journal(folder / "journal")
