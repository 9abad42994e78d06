"""What a result was made from, for `run.json`."""

import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from itertools import filterfalse
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from fuzzyseg.chain.named_files import resolved, with_companions
from fuzzyseg.chain.request import Request
from fuzzyseg.examples.reading import paths_among
from fuzzyseg.execute.executor import Executor, no_progress
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.mosaic.ahead import watched_tags
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.redaction import redact, redact_values
from fuzzyseg.store.freshness import code_hash
from fuzzyseg.store.hashing import ContentHashes, for_each, is_large, stamp, tag_stamp

PACKAGES = ("fuzzyseg", "numpy", "numba", "dask", "rasterio", "tifffile", "imagecodecs")


@dataclass(frozen=True)
class Provenance:
    request: Request
    scene_stamps: dict[str, str | None]
    """The files that decide the pixels, as they were when the run began."""
    files: list[str]
    """Those, and the truth, the examples, the zones and the corrections."""
    cache: ContentHashes
    unwatched: list[str]
    """Those of the scene's files whose readers would not notice a change."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    _hashing: Lock = field(default_factory=Lock)

    @classmethod
    def begin(cls, request: Request, mosaic: Mosaic, cache: ContentHashes) -> "Provenance":
        scene = [resolved(source) for source in mosaic.sources]
        given = request.truth, request.params.postprocess.corrections, request.zones
        paths = [path for each in (*given, request.examples) for path in paths_among(each)]
        others = [file for path in paths for file in with_companions(path)]
        watched = {url: tag_stamp(etag) for url, etag in watched_tags(mosaic).items()}
        unwatched = [file for file in scene if file not in watched]
        stamps = for_each(stamp, unwatched) | watched
        return cls(
            request, {file: stamps[file] for file in scene}, scene + others, cache, unwatched
        )

    def start_hashing(self, executor: Executor) -> None:
        """Beside the run, since the inputs may be gigabytes. A cluster's workers do it."""
        Thread(target=self._hash_ahead, args=[executor], daemon=True).start()

    def changed_files(self) -> list[str]:
        """The scene's files that have been written to since the run began."""
        latest = for_each(stamp, self.unwatched)
        stamps = ((file, self.scene_stamps[file], now) for file, now in latest.items())
        return [redact(file) for file, then, now in stamps if then and now and now != then]

    def record(self) -> dict[str, Any]:
        request, finished = self.request, datetime.now(UTC)
        named = {role: getattr(request, role) for role in ("truth", "model", "previous", "zones")}
        given = {role: path for role, path in named.items() if isinstance(path, str | Path)}
        examples = paths_among(request.examples)
        record = {
            "started": self.started.isoformat(timespec="seconds"),
            "finished": finished.isoformat(timespec="seconds"),
            "seconds": round((finished - self.started).total_seconds(), 3),
            **({} if request.command.in_dataset else {"working_folder": str(Path.cwd())}),
            "scene": paths_among(request.opened_from or request.image),
            **({"dates": list(map(paths_among, request.dates))} if request.dates else {}),
            "inputs": [{"path": file, "hash": digest} for file, digest in self._hashes().items()],
            **{
                role: {"path": resolved(path), "hash": self.cache.of(resolved(path))}
                for role, path in given.items()
                if path
            },
            **({"examples": list(map(resolved, examples))} if examples else {}),
            "params": request.params.model_dump(mode="json"),
            "resources": request.resources.model_dump(mode="json"),
            "versions": versions(),
            "code_hash": code_hash(),
            "git_commit": _git_commit(),
        }
        return redact_values(record, request.command.for_sharing)

    def _hashes(self) -> dict[str, str | None]:
        """A URL's hash is its stamp, which `changed_files` checks."""
        known = {file: tag for file, tag in self.scene_stamps.items() if is_url(file)}
        with self._hashing:
            known |= for_each(self.cache.of, [file for file in self.files if file not in known])
        return {file: known[file] for file in self.files}

    def _hash_ahead(self, executor: Executor) -> None:
        # `record` asks again, so any failure is raised there, and a file that the workers did not
        # see as this process does is hashed here.
        with suppress(Exception):
            if executor.client:
                with self._hashing:
                    quiet = replace(executor, progress=no_progress)
                    files = list(filterfalse(is_url, self.files))
                    quiet.run(self.cache.of, list(filterfalse(is_large, files)), "Hashing")
                    for file in filter(is_large, files):
                        self.cache.of(file, quiet)
            self._hashes()


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def _git_commit() -> str | None:
    """Of the repository that the run was started in, if any."""
    with suppress(OSError):
        asked = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        return asked.stdout.strip() or None
    return None
