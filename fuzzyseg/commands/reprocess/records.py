"""What each scene's folder says it was made from, so that no list of scenes can go stale."""

import datetime
import io
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from pydantic import BaseModel, ValidationError

from fuzzyseg.chain.delivery import REPORT
from fuzzyseg.commands.reprocess.damage import Written, find_damaged
from fuzzyseg.commands.reprocess.scenes import Scene, period_of
from fuzzyseg.commands.reprocess.split_classes import Footprint
from fuzzyseg.store.folders import Folder
from fuzzyseg.store.hashing import ContentHashes, hash_stream
from fuzzyseg.store.publish import METRICS, RECORD, WORK
from fuzzyseg.store.result_zarr import RESULT, read_attributes

SCENE_RECORD = "scene.json"
RECORD_START = b'{\n "entry": '


class SceneRecord(BaseModel):
    """DVC hashes it, so it holds no times and no absolute paths."""

    entry: str
    date: datetime.date | None
    inputs: dict[str, str | None]
    """Content hashes, by path from the folder of scenes."""
    settings: str
    """A fingerprint of the parameters, the model and the library."""
    outputs: dict[str, str]
    written: dict[str, Written] = {}
    """Those and the store, to tell damage from edits."""
    members: list[str] = []
    """The entries of a scene that is made of several."""
    is_period: bool = False
    footprint: Footprint | None = None
    is_cloudy: bool = False
    """It has no clear pixel, and so no outputs."""

    def save(self, folder: Folder) -> None:
        folder.write(SCENE_RECORD, f"{self.model_dump_json(indent=1)}\n".encode())

    def is_whole(self, folder: Folder, with_report: bool) -> bool:
        """Whether the result that it describes is still there."""
        present, needed = set(folder.names()), set(self.outputs)
        # DVC restores neither the work folder nor the files that hold timings.
        if WORK in present:
            needed |= {RECORD, REPORT} if with_report else {RECORD}
        return needed <= present and outputs_in(folder) == self.outputs

    def damaged(self, folder: Folder, hashes: ContentHashes) -> list[str]:
        # A kill between a new result and its record leaves other files, which are sound.
        is_of_these = outputs_in(folder) in ({}, self.outputs)
        return find_damaged(folder, self.written, hashes) if is_of_these else []

    def metrics(self, folder: Folder) -> dict[str, Any] | None:
        """None unless they are as they were written."""
        content = folder.read(METRICS) or b""
        is_intact = hash_stream(io.BytesIO(content)) == self.outputs.get(METRICS)
        return json.loads(content) if is_intact else None


def outputs_in(folder: Folder) -> dict[str, str]:
    return json.loads(read_attributes(folder / RESULT).get("outputs", "{}"))


def read_records(out: Folder) -> dict[str, SceneRecord]:
    """By the name of their folder."""
    records = {}
    for name in out.names():
        with suppress(ValidationError, PermissionError):
            records[name] = SceneRecord.model_validate_json((out / name).read(SCENE_RECORD) or b"")
    return records


def name_folders(
    scenes: Sequence[Scene], records: Mapping[str, SceneRecord], reserved: Collection[str]
) -> dict[str, Scene]:
    """A scene keeps its folder. A new one gets its stem, with its suffix if that is contested."""
    owned = {record.entry: name for name, record in records.items()}
    # A group's folder goes on when members join it or leave it, which may change its title.
    entries = {scene.entry for scene in scenes}
    left = {
        (record.is_period and period_of(record.entry), member): name
        for name, record in records.items()
        if record.entry not in entries
        for member in record.members or [record.entry]
    }
    for scene in scenes:
        keys = ((scene.is_period and period_of(scene.entry), part.entry) for part in scene.parts)
        if (names := [left[key] for key in keys if key in left]) and scene.entry not in owned:
            owned[scene.entry] = names[0]
            left = {key: name for key, name in left.items() if name != names[0]}
    # Many disks do not tell upper from lower case.
    taken = {name.casefold() for name in (*records, *reserved)}
    stems = Counter(scene.stem.casefold() for scene in scenes if scene.entry not in owned)
    named = {}
    for scene in scenes:
        if (name := owned.get(scene.entry)) is None:
            stem = scene.stem.casefold()
            is_free = stems[stem] == 1 and stem not in taken
            base = scene.stem if is_free else scene.entry.replace(".", "-")
            choices = (base if at == 1 else f"{base}-{at}" for at in count(1))
            name = next(choice for choice in choices if choice.casefold() not in taken)
            taken.add(name.casefold())
        named[name] = scene
    return named
