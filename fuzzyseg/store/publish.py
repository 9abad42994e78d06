"""The files in `--out`: which of them are ours, and replacing those all together."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from fuzzyseg.errors import InputError
from fuzzyseg.store.folders import Folder
from fuzzyseg.store.hashing import hash_stream
from fuzzyseg.store.result_zarr import GENERATOR, MEMBERS, RESULT, read_attributes
from fuzzyseg.store.zarr_layers import METADATA

WORK = ".fuzzyseg"
RECORD = "run.json"
METRICS = "metrics.json"
SIDECAR = ".aux.xml"
SIGNATURE = json.dumps(GENERATOR).strip("{}").encode()


@dataclass(frozen=True)
class Outputs:
    """A file is ours only while it has the hash that the ledger gives it."""

    folder: Folder
    inputs: Collection[str] = ()
    """Absolute paths and URLs that the run reads. They stay, whoever wrote them."""
    ledger: str = "outputs.json"
    """Each command has its own, so that none clears another's results away."""

    def check(self, names: Collection[str]) -> None:
        """Refuse if writing these names would replace anything but our own, unread, files."""
        self._refuse(names, self.replaceable())

    def is_taken(self, name: str) -> bool:
        return name in self.folder.names() and name not in self.replaceable()

    def replaceable(self) -> set[str]:
        """What an earlier run wrote, nobody has changed, and this run does not read."""
        present, recorded = set(self.folder.names()), self._recorded()
        ours = {
            name for name in present if self._is_ours(name, recorded) and not self._is_read(name)
        }
        # A GIS adds statistics to a raster's sidecar just by opening it.
        rasters = ours | (recorded.keys() - present)
        return ours | ({raster + SIDECAR for raster in rasters} & present)

    def replace(self, staged: Folder, hashes: Mapping[str, str], retired: Folder) -> None:
        """Swap the earlier result for the staged one, or leave it whole.

        Each file takes its predecessor's place in one step, so a kill never leaves the folder
        without a whole map. `run.json` leaves first and arrives last, to mark a whole result.
        """
        earlier, names = self.replaceable(), staged.names()
        self._refuse(names, earlier)
        recorded = self._recorded()
        ledger = {name: sorted(recorded[name]) for name in earlier}
        for name, digest in hashes.items():
            ledger[name] = [digest, *ledger.get(name, ())]
        self._write_ledger(ledger)
        with ExitStack() as undo:
            # A folder cannot take another's place, so the store is absent for an instant.
            overwritten = earlier.intersection(names) - {RECORD, RESULT}
            self.folder.copy(overwritten, retired)
            for name in sorted(earlier - overwritten, key=_arrival, reverse=True):
                self.folder.move(name, retired)
                undo.callback(retired.move, name, self.folder)
            for name in sorted(names, key=_arrival):
                staged.move(name, self.folder)
                if name in overwritten:
                    undo.callback(retired.move, name, self.folder)
                else:
                    undo.callback(self.folder.move, name, staged)
            undo.pop_all()
        with suppress(OSError):
            self._write_ledger({name: [digest] for name, digest in hashes.items()})

    def _write_ledger(self, ledger: dict[str, list[str]]) -> None:
        (self.folder / WORK).write(self.ledger, json.dumps({"outputs": ledger}).encode())

    def _refuse(self, names: Collection[str], replaceable: set[str]) -> None:
        # On macOS and Windows, Labels.tif is the same file as labels.tif.
        clashes = (name for name in self.folder.names() if name.lower() in names)
        for name in sorted(set(clashes) - replaceable):
            why = (
                "is an input of this run" if self._is_read(name) else "is not as fuzzyseg wrote it"
            )
            raise InputError(
                f"{self.folder / name} {why}, and the result would replace it. "
                "Move it, or choose another --out."
            )

    def _recorded(self) -> dict[str, set[str]]:
        """The hashes that our files may have."""
        recorded: dict[str, set[str]] = defaultdict(set)
        for text in self._records():
            with suppress(ValueError, AttributeError, TypeError):
                record = json.loads(text or b"")
                for name, hashes in record.get("outputs", record).items():
                    recorded[name] |= set(hashes) if isinstance(hashes, list) else {str(hashes)}
        return recorded

    def _records(self) -> list[bytes | str | None]:
        return [(self.folder / WORK).read(self.ledger)]

    def _is_ours(self, name: str, recorded: Mapping[str, set[str]]) -> bool:
        with suppress(OSError):
            return name in recorded and hash_stream(self.folder.open(name)) in recorded[name]
        return False

    def _is_read(self, name: str) -> bool:
        return any(Path(path).is_relative_to(str(self.folder / name)) for path in self.inputs)


class RunOutputs(Outputs):
    """A run's files also vouch for each other, since DVC and git restore them without a ledger."""

    def _records(self) -> list[bytes | str | None]:
        in_store = read_attributes(self.folder / RESULT).get("outputs")
        return [in_store, self.folder.read(RECORD), *super()._records()]

    def _is_ours(self, name: str, recorded: Mapping[str, set[str]]) -> bool:
        if name == RESULT:
            store = self.folder / RESULT
            members = {member for member in store.names() if not member.startswith(".")}
            # In a bucket, a store is moved piece by piece, and a kill can leave it headless.
            headless = METADATA not in members and RESULT in recorded
            return members <= MEMBERS and (headless or bool(read_attributes(store)))
        if name in (RECORD, METRICS):
            with suppress(OSError), self.folder.open(name) as file:
                if not file.read().strip(b"\0"):  # As a power cut leaves it. Nothing is lost.
                    return True
            return is_signed(self.folder, name)
        return super()._is_ours(name, recorded)


def is_signed(folder: Folder, name: str) -> bool:
    """Whether a JSON file starts by naming fuzzyseg as its generator."""
    with suppress(OSError):
        return SIGNATURE in (folder.read(name) or b"")[:100]
    return False


def _arrival(name: str) -> tuple[bool, bool, bool, str]:
    """The order of arrival: the store, the other files, the map, and last `run.json`."""
    is_map = name.startswith("labels.") and not name.endswith(SIDECAR)
    return name == RECORD, is_map, name != RESULT, name
