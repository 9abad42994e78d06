"""Work that one run leaves for the next: the fit, and the raw tiles."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel, ValidationError

from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.model import FittedModel
from fuzzyseg.preprocess.reference import SceneMatch
from fuzzyseg.store.folders import BucketFolder, Folder
from fuzzyseg.store.hashing import fingerprint
from fuzzyseg.store.journal import Journal
from fuzzyseg.store.layers import ClassMap, Layer
from fuzzyseg.store.zarr_layers import ZarrLayer, ZarrStore

FIT = "fit.json"


@dataclass(frozen=True)
class SceneFit:
    """A model that is ready to label one scene, and all that is kept of the scene's sample."""

    model: FittedModel
    notes: tuple[str, ...]
    validity: dict[str, float | bool | None] = field(default_factory=dict)
    settled: Layer | None = None
    """The memberships that exact mode reached."""
    match: SceneMatch | None = None
    """What is done to the scene's brightness before the model sees it."""


class _SavedFit(BaseModel):
    model: FittedModel
    notes: tuple[str, ...]
    validity: dict[str, float | bool | None]
    settled: tuple[str, Triple, Triple] | None
    """That layer's name, its shape and the shape of its tiles."""
    match: SceneMatch | None


@dataclass(frozen=True)
class Checkpoint:
    """The folder belongs to one scene and one set of labelling parameters."""

    folder: Folder
    scratch: Folder
    """Emptied when the run ends."""

    def read_fit(self) -> SceneFit | None:
        """None if there is none, or it is damaged. The same fit is then made again."""
        try:
            saved, settled = _SavedFit.model_validate_json(self.folder.read(FIT) or b""), None
        except ValidationError:
            return None
        if saved.settled:
            name, shape, tile = saved.settled
            store = self.exact_store(Tiles(shape, tile), resume=True)
            settled = store.create(name, np.float32, saved.model.classes)
        return SceneFit(saved.model, saved.notes, saved.validity, settled, saved.match)

    def write_fit(self, fit: SceneFit) -> None:
        settled = None
        if isinstance(fit.settled, ZarrLayer):
            settled = fit.settled.name, fit.settled.tiles.shape, fit.settled.tiles.tile
            (self.folder / "exact.zarr").keep_only(fit.settled.name)
        saved = _SavedFit(**vars(fit) | {"settled": settled})
        self.folder.write(FIT, saved.model_dump_json().encode())

    def exact_store(self, tiles: Tiles, resume: bool = False) -> ZarrStore:
        return ZarrStore(self.folder / "exact.zarr", tiles, resume)

    def scratch_store(self, name: str, tiles: Tiles) -> ZarrStore:
        return ZarrStore(self.scratch / f"{name}.zarr", tiles)

    def raw_map(
        self, tiles: Tiles, classes: int, memberships: bool, is_shared: bool = False
    ) -> tuple[ClassMap, Journal]:
        """With whichever tiles are finished already. `is_shared` is for a cluster's workers."""
        name, earlier = fingerprint(tiles, memberships), (self.folder / "tiles").names()
        is_bundled = is_shared or isinstance(self.folder, BucketFolder)
        # Saved tiles keep their layout, so that a run can resume with or without a cluster.
        is_bundled = f"{name}-bundled" in earlier or (is_bundled and name not in earlier)
        folder = (self.folder / "tiles").keep_only(f"{name}-bundled" if is_bundled else name)
        journal = Journal.in_folder(folder, tiles, classes if memberships else None, is_bundled)
        return ClassMap(tiles, classes, *journal.layers), journal
