"""The hashes of the files that a scene is made of, as its record lists them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fuzzyseg.chain.named_files import with_companions
from fuzzyseg.commands.reprocess.records import SceneRecord
from fuzzyseg.commands.reprocess.scenes import Scene
from fuzzyseg.io.locations import with_slashes
from fuzzyseg.params.input import InputParams
from fuzzyseg.redaction import redact
from fuzzyseg.store.hashing import ContentHashes


def hash_inputs(
    scene: Scene, hashes: ContentHashes, others: Iterable[str] = ()
) -> dict[str, str | None]:
    """By their paths from the folder of scenes, which is how `others` are given too."""
    # A signed address is recorded without its signature, which reading it needs.
    located = {_relative(source, scene.root): source for source in scene.sources}
    listed = {redact(url): stamp for url, stamp in scene.catalogue_stamps().items()}
    return {
        name: listed.get(name) or hashes.of(located.get(name) or _located(name, scene.root))
        for name in dict.fromkeys((*scene.files, *located, *others))
    }


def has_same_inputs(scene: Scene, record: SceneRecord, hashes: ContentHashes) -> bool:
    if (record.entry, record.members) == (scene.entry, [each.entry for each in scene.members]):
        with suppress(OSError):
            inputs = hash_inputs(scene, hashes, record.inputs)
            return inputs == record.inputs and all(inputs.values())
    return False


def sources_elsewhere(scene: Scene, sources: Iterable[str], params: InputParams) -> list[str]:
    """Those outside the scene's own file or folder, such as the files behind a VRT."""
    polygons = with_companions(params.area) + with_companions(params.mask)
    others = (with_slashes(source) for source in sources if source not in polygons)
    inside = tuple(f"{part.location}/" for part in scene.parts)
    return [_relative(other, scene.root) for other in others if not other.startswith(inside)]


def _relative(location: str, root: str) -> str:
    """So that a record holds in a clone. Nothing leads from a folder to a URL or another drive."""
    with suppress(ValueError):
        if "://" not in location + root:
            return with_slashes(os.path.relpath(location, root))
    return redact(location)


def _located(name: str, root: str) -> str:
    return name if "://" in name or Path(name).is_absolute() else f"{root}/{name}"
