import tomllib
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely

from fuzzyseg.cli import main
from fuzzyseg.commands.project.creation import create_project
from fuzzyseg.commands.project.stock import ESSENTIAL, MANIFEST, SETTINGS
from fuzzyseg.commands.project.upgrade import upgrade_project
from fuzzyseg.errors import InputError
from fuzzyseg.io.vector_files import read_vector_file
from fuzzyseg.params import Params
from fuzzyseg.params.loading import load_params, read_yaml
from tests.workflow.shell import commit_all, dvc, git

REPOSITORY = Path(__file__).parents[2]


def test_a_project_is_this_repositorys_files_committed(project):
    tracked = git("ls-files").split()
    assert {"dvc.yaml", "params.yaml", "flows/serve.py", "tasks/stages.py"} < set(tracked)
    for name in set(tracked) - {MANIFEST}:
        copied = (project / name).read_text().replace(f"- {MANIFEST}\n", "- fuzzyseg\n")
        assert copied == (REPOSITORY / name).read_text()
    assert MANIFEST in read_yaml("dvc.yaml")["stages"]["fingerprint"]["deps"]
    assert git("status", "--porcelain") == ""
    assert "core.analytics=false" in dvc("config", "--list", "--project")

    create_project(project)
    assert git("rev-list", "--count", "HEAD") == "1\n"


def test_the_wheel_ships_every_file_of_a_project():
    build = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    shipped = build["targets"]["wheel"]["force-include"]
    for name in (*ESSENTIAL, *SETTINGS):
        source = name if name in shipped else name.partition("/")[0]
        assert shipped[source] == f"fuzzyseg-project/{source}"


def test_params_yaml_holds_the_librarys_defaults_and_dvc_follows_each_section(project):
    expected = Params.model_validate({"segment": {"classes": 5}})
    assert load_params("params.yaml").model_dump() == expected.model_dump()
    followed = read_yaml("dvc.yaml")["stages"]["evaluate"]["params"]
    assert set(followed) == set(read_yaml("params.yaml")) - {"project"}
    stages = read_yaml("dvc.yaml")["stages"]
    assert set(stages["segment"]["params"]) <= set(stages["fingerprint"]["params"])
    assert set(followed) == set(Params.model_fields) - {"project", "change"}


def test_inside_a_repository_only_the_project_is_committed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    Path(".gitignore").write_text("/scratch\n")
    Path("maps").mkdir()
    Path("maps/.gitignore").write_text("mine\n")
    commit_all()
    Path("staged.txt").write_text("not ready")
    git("add", "staged.txt")

    create_project(Path("maps"))
    create_project(Path("scratch/maps"))

    assert git("status", "--porcelain") == "A  staged.txt\n"
    assert Path("maps/.gitignore").read_text() == "mine\n"
    assert not Path("maps/.git").exists()
    assert Path("scratch/maps/.git").exists()
    assert "evaluate" in dvc("--cd", "maps", "stage", "list")


@pytest.mark.parametrize("name", ["params.yaml", "flows/__init__.py", "tasks", "data"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        create_project(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def init(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["init", *map(str, arguments)])
    return end.value.code


def test_options_become_committed_parameters_files_and_remotes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outline, name = shapely.to_wkb([shapely.box(0, 0, 1, 1)]), np.array(["São: Félix"], object)
    layout = {"geometry_type": "Polygon", "crs": "EPSG:4326", "encoding": "UTF-8"}
    pyogrio.raw.write("districts.shp", outline, [name], ["name"], **layout)
    Path("field #1.csv").write_text("x,y,class\r\n")
    given = "--scenes", "downloads", "--group-by", "month", "--area", "districts.shp|São: Félix"
    given += "--zones", "districts.shp", "--examples", "field #1.csv", "--preset", "sar"
    given += "--set", "input.dates=2024/..", "--set", "project.resources.workers=3"
    assert init("maps", *given, "--git-remote", "team.git", "--dvc-remote", "our #maps") == 0

    monkeypatch.chdir("maps")
    params = load_params("params.yaml")
    assert params.project.scenes == (tmp_path / "downloads").as_posix()
    assert (params.project.group_by, params.project.resources.workers) == ("month", 3)
    assert params.project.examples == ("inputs/field #1.csv",)
    assert params.project.zones == "inputs/districts.shp"
    assert (params.input.area, params.input.dates) == ("inputs/districts.shp|São: Félix", "2024/..")
    assert params.features == load_params(preset="sar").features
    assert "# or one composite for each month" in Path("params.yaml").read_text("utf-8")
    assert read_vector_file(params.input.area).columns["name"].tolist() == ["São: Félix"]
    assert git("status", "--porcelain") == ""
    assert git("remote", "get-url", "origin").strip() == (tmp_path / "team.git").as_posix()
    assert f"remote.shared.url={tmp_path / 'our #maps'}" in dvc("config", "--list", "--project")
    assert upgrade_project(Path()) == []


@pytest.mark.parametrize(
    ("option", "value", "named"),
    [
        ("--scenes", "https://stac.example/v1/search?token=abc", "password or a token"),
        ("--dvc-remote", "webdav://me:abc@files.example/maps", "password or a token"),
        ("--zones", "missing.gpkg", "missing.gpkg does not exist"),
        ("--group-by", "week", "project.group_by"),
    ],
)
def test_a_mistake_makes_no_project(tmp_path, capsys, option, value, named):
    assert init(tmp_path / "maps", option, value) == 2
    assert named in capsys.readouterr().err and not (tmp_path / "maps").exists()
