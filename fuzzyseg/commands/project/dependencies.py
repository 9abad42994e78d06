"""What `dvc.yaml` cannot list: the installed library, and files whose parameters may be unset.

The `fingerprint` stage hashes them, and the later stages depend on its hashes.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from fuzzyseg.chain.named_files import AFTER_LABELLING, BEFORE_LABELLING, hash_files, named_files
from fuzzyseg.chain.request import Request
from fuzzyseg.commands.project.layout import FINGERPRINTS, RESULT, scene_request, write_json
from fuzzyseg.io.remote import map_for
from fuzzyseg.params import Params
from fuzzyseg.params.project import SAMPLE_TRUTH
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.freshness import code_hash
from fuzzyseg.store.hashing import ContentHashes, fingerprint
from fuzzyseg.store.publish import WORK


def write_fingerprints(params: Params) -> bool:
    """One file for what decides the raw labels, and one for what is used only afterwards.

    Returns whether every input is among the paths that `dvc.yaml` lists.
    """
    request = scene_request(params)
    named, sources = named_files(request), request.open_mosaic().sources
    after = hash_files(named_files(request, AFTER_LABELLING), _cache())
    write_json(FINGERPRINTS / "segment.json", labelling_inputs(request, sources))
    write_json(FINGERPRINTS / "evaluate.json", {"library": code_hash()} | after)

    listed = [Path(path).resolve() for path in (params.project.scene, SAMPLE_TRUTH)]
    inputs = (Path(file).resolve() for file in chain(sources, *named.values()))
    return all(any(map(path.is_relative_to, listed)) for path in inputs)


def labelling_inputs(request: Request, sources: Sequence[str]) -> dict[str, Any]:
    """Sources reach further than the scene's own path: sidecars, and the files behind a VRT."""
    scene = fingerprint(*map_for(sources)(_cache().of, sources))
    named = hash_files(named_files(request, BEFORE_LABELLING), _cache())
    named |= {"evaluate": [request.params.evaluate.for_examples]} if request.examples else {}
    return {"library": code_hash(raw_labels=True), "scene": scene} | named


def _cache() -> ContentHashes:
    return ContentHashes(folder_at(RESULT) / WORK / "hashes")
