"""Time each feature through every door, and rewrite its rows in docs/benchmarks.md."""

import argparse
import importlib
import pkgutil
import shutil
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks import features
from benchmarks.doors import IDLE_FLOW
from benchmarks.measure import FUZZYSEG, command_cost
from benchmarks.tables import publish_rows
from tasks import SETTINGS

MODULES = [each.name for each in pkgutil.iter_modules(features.__path__) if each.name[0] != "_"]
OUT, PARAMS = "data/result", "case.yaml"
# One slow spell of the machine matters less to a long run, which is then not repeated.
REPEATED_BELOW_SECONDS = 5


def doors(case):
    if case.doors:
        return case.doors
    files = {name: str(path) for name, path in case.files.items()}
    YAML().dump(case.params | {"project": {"scene": str(case.inputs), **files}}, Path(PARAMS))
    options = [word for name, path in files.items() for word in (f"--{name}", path)]
    call = f"fuzzyseg.run({str(case.inputs)!r}, {OUT!r}, params={PARAMS!r}, **{files})"
    return {
        "Command": [*FUZZYSEG, "run", case.inputs, "--out", OUT, "--params", PARAMS, *options],
        "API": [*features.PYTHON, f"import fuzzyseg; {call}"],
        "Flow": [sys.executable, "-m", "flows.evaluate", "--params", PARAMS],
    }


def cost(command, may_compile=False):
    def fresh():
        for earlier in (OUT, "data/segmented"):
            shutil.rmtree(earlier, ignore_errors=True)
        return command_cost(command, **environment)

    first = fresh()
    return min(first, fresh()) if may_compile or first.seconds < REPEATED_BELOW_SECONDS else first


@cache
def peer_cost(*command):
    return cost(command)


def row(case, is_small, wanted):
    """A case that has none of the wanted doors goes through its first."""
    lines = doors(case)
    chosen = [door for door in lines if door in wanted] or [*lines][:1]
    ours = {door: cost(lines[door], is_small and door == chosen[0]) for door in chosen}
    peer = peer_cost(*case.peer_command)
    first = next(iter(ours.values()))
    return {
        "Case": case.name,
        **{door: ours[door].seconds if door in ours else "" for door in ("Command", "API", "Flow")},
        "Peak MB": first.megabytes,
        "Beside": case.peer,
        "Its seconds": peer.seconds,
        "Its ÷ ours": peer.seconds / first.seconds,
    }


parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
parser.add_argument("--scenes", type=Path, required=True, help="The folder of real scenes.")
parser.add_argument("--folder", type=Path, required=True, help="Keep the generated inputs here.")
parser.add_argument("--only", nargs="+", choices=MODULES, default=MODULES)
parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=("small", "large"))
parser.add_argument("--doors", nargs="+", default=("Command", "API", "Flow"))
parser.add_argument("--no-publish", action="store_true", help="Only print the rows.")
arguments = parser.parse_args()
folder, scenes = arguments.folder.resolve(), arguments.scenes.resolve()
with tempfile.TemporaryDirectory(dir=folder) as scratch:
    environment = SETTINGS | {"PREFECT_HOME": scratch}
    command_cost([*FUZZYSEG, "init", project := Path(scratch, "project")], **environment)
    if "Flow" in arguments.doors:
        # The first flow creates Prefect's database.
        command_cost(IDLE_FLOW, **environment)
    with chdir(project):
        for name in arguments.only:
            cases = importlib.import_module(f"benchmarks.features.{name}").cases
            for size in arguments.sizes:
                for case in cases(folder, scenes, size == "large"):
                    print(found := row(case, size == "small", arguments.doors), flush=True)
                    if not arguments.no_publish:
                        publish_rows("features", [found])
