"""What `fuzzyseg init` is told about a new project: its parameters, files and remotes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fuzzyseg.chain.named_files import with_companions
from fuzzyseg.commands.project.params_file import with_values
from fuzzyseg.commands.project.stock import DVC_CONFIG, PARAMS
from fuzzyseg.errors import InputError
from fuzzyseg.io.listing import shapefile_parts
from fuzzyseg.io.locations import is_url
from fuzzyseg.params.loading import load_params
from fuzzyseg.redaction import holds_secret

INPUTS = "inputs"
COPIED = ("input.area", "project.examples", "project.zones")
"""The keys of files that a teammate needs too, and that are usually small enough for git."""
MOST_COPIED_BYTES = 20 << 20


@dataclass(frozen=True)
class ProjectSetup:
    """Paths are as the user gave them, from the working directory."""

    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Parameters, by dotted key."""
    preset: str | None = None
    git_remote: str | None = None
    dvc_remote: str | None = None

    def applied_to(self, stock: Mapping[str, bytes], folder: Path) -> dict[str, bytes]:
        """The project's files, with the parameters, the DVC remote and copies of small inputs."""
        if any(holds_secret(str(value)) for value in (*self.overrides.values(), self.dvc_remote)):
            raise InputError(
                "An address holds a password or a token, which would be committed to git. Leave it "
                "out. `dvc remote modify --local` keeps a remote's credentials outside git."
            )
        files, values = dict(stock), self._values()
        if scenes := values.get("project.scenes"):
            values["project.scenes"] = _seen_from(folder, scenes)
        for key in COPIED:
            if isinstance(given := values.get(key), list):
                values[key] = [_copied(path, folder, files) for path in given]
            elif given:
                values[key] = _copied(given, folder, files)
        files[PARAMS] = with_values(stock[PARAMS].decode(), values).encode()
        if self.dvc_remote:
            files[DVC_CONFIG] = _with_remote(stock[DVC_CONFIG], address_of(self.dvc_remote))
        return files

    def _values(self) -> dict[str, Any]:
        """Checked, and by `seed` or `section.name`."""
        params = load_params(None, self.preset, self.overrides)
        tree = params.model_dump(mode="json", exclude_unset=True)
        tree["project"] = params.project.model_dump(mode="json", exclude_unset=True)
        values: dict[str, Any] = {}
        for name, part in tree.items():
            is_section = isinstance(part, dict)
            values |= {f"{name}.{key}": part[key] for key in part} if is_section else {name: part}
        return values


def address_of(remote: str) -> str:
    """A folder becomes absolute. Anything else has a colon, as git's `host:path` does."""
    return remote if ":" in remote else Path(remote).expanduser().resolve().as_posix()


def _seen_from(folder: Path, location: str) -> str:
    if is_url(location):
        return location
    path = Path(location).expanduser().resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _copied(location: str, folder: Path, files: dict[str, bytes]) -> str:
    """Add a small local file to `files`, with a shapefile's companions. Return its new location."""
    if is_url(location):
        return location
    file, bar, selection = location.partition("|")
    named = with_companions(Path(file).expanduser())
    paths = list(map(Path, dict.fromkeys([*named, *shapefile_parts(named[0])])))
    if not paths[0].exists():
        raise InputError(f"{file} does not exist. Check the path.")
    is_small = paths[0].is_file() and sum(p.stat().st_size for p in paths) <= MOST_COPIED_BYTES
    if not is_small or paths[0].is_relative_to(folder):
        return _seen_from(folder, file) + bar + selection
    for path in paths:
        if files.setdefault(f"{INPUTS}/{path.name}", content := path.read_bytes()) != content:
            raise InputError(f"Two of the files are called {path.name}. Rename one.")
    return f"{INPUTS}/{paths[0].name}{bar}{selection}"


def _with_remote(config: bytes, url: str) -> bytes:
    """What `dvc remote add --default shared URL` writes."""
    remote = f"""['remote "shared"']\n    url = "{url}"\n"""
    return config.replace(b"[core]\n", b"[core]\n    remote = shared\n") + remote.encode()
