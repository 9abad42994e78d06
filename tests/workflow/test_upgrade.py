"""`fuzzyseg init --upgrade`, on a project that 0.1.0 made.

The archive holds that project's git bundle, its scene, and DVC's cache of the one version that
`python -m flows.reprocess --record` recorded.
"""

import logging
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from fuzzyseg.cli import main
from fuzzyseg.commands.project.params_file import entry_texts, upgrade_params
from fuzzyseg.commands.project.stock import MANIFEST, PARAMS, check_release, stock_files
from fuzzyseg.commands.project.upgrade import upgrade_project
from fuzzyseg.errors import InputError
from fuzzyseg.params.loading import load_params
from tests.workflow.scenes import labels_in
from tests.workflow.shell import attempt, commit_all, git, shell

OUT, SCENE = Path("data/dataset"), "2024-05-01"


@pytest.fixture
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("project-0.1.0.zip"), tmp_path)
    git("clone", tmp_path / "project.bundle", project := tmp_path / "project")
    monkeypatch.chdir(project)
    git("fetch", "origin", "refs/exps/*:refs/exps/*")
    git("remote", "remove", "origin")
    (tmp_path / "cache").rename(".dvc/cache")
    Path("data/scenes").mkdir()
    (tmp_path / f"{SCENE}.tif").rename(f"data/scenes/{SCENE}.tif")
    return project


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.mark.parametrize("flow", ["fingerprint", "serve", "restore"])
def test_until_then_its_flows_say_what_to_run(released, flow):
    done = attempt(sys.executable, "-m", f"flows.{flow}")
    assert done.returncode and "`fuzzyseg init --upgrade .`" in done.stderr.splitlines()[-1]


def test_it_becomes_todays_project_and_keeps_its_versions_and_model(released, server, capsys):
    (links := Path("data/links/files")).mkdir(parents=True)
    (links / "0-mask.tif").symlink_to("gone.tif")
    with pytest.raises(SystemExit, match="0"):
        main(["init", "--upgrade", "."])

    assert "per_band is at its new default" in capsys.readouterr().out
    stock = stock_files()
    assert set(git("ls-files").split()) == set(stock)
    assert [name for name in stock if Path(name).read_bytes() != stock[name]] in ([], [PARAMS])
    assert (
        entry_texts(Path(PARAMS).read_text()).keys() == entry_texts(stock[PARAMS].decode()).keys()
    )
    assert git("status", "--porcelain") == "" and not links.parent.exists()
    assert upgrade_project(released) == []

    from flows.reprocess import reprocess
    from tasks.restoring import restore_version

    name = git("for-each-ref", "--format=%(refname:lstrip=-1)", "refs/exps").strip()
    restore_version(name, str(OUT))
    model, labels = (OUT / "model.json").read_bytes(), labels_in(OUT / SCENE)
    assert reprocess(record=True, return_state=True).message == "1 processed, 0 unchanged"
    assert (OUT / "model.json").read_bytes() == model
    assert_array_equal(labels_in(OUT / SCENE), labels)
    shell(sys.executable, "-m", "flows.restore", name)


@pytest.mark.parametrize("has_history", [True, False])
def test_no_edit_is_lost(released, has_history):
    edit("flows/reprocess.py", "DETAILED_SCENES = 20", "DETAILED_SCENES = 3")
    edit("flows/server.py", "start_new_session=True", "start_new_session=False")
    edit("dvc.yaml", "\nplots:", "\n  mine:\n    cmd: sh flows/python mine.py\n\nplots:")
    edit("params.yaml", "per_band: false", "per_band: false  # On purpose")
    Path("flows/watch.py").write_text("mine")
    Path("flows/server.py.yours-1").write_text("older")
    Path("tasks/policy.py").write_bytes(
        Path("tasks/policy.py").read_bytes().replace(b"\n", b"\r\n")
    )
    if not has_history:
        shutil.rmtree(".git")
        git("init")
        commit_all()
    head = git("rev-parse", "HEAD")

    upgrade_project(released)

    kept = {path.as_posix(): path.read_text() for path in Path().rglob("*.yours-*")}
    assert kept.pop("flows/watch.py.yours-1") == "mine"
    assert kept.pop("flows/server.py.yours-1") == "older"
    assert "start_new_session=False" in kept.pop("flows/server.py.yours-2")
    assert load_params(PARAMS).normalize.per_band is False
    if has_history:
        assert not kept and git("rev-parse", "HEAD") == head
        assert "DETAILED_SCENES = 3" in Path("flows/reprocess.py").read_text()
        assert "flows.watch" in (pipeline := Path("dvc.yaml").read_text()) and "mine.py" in pipeline
        assert Path("flows/python").exists()
    else:
        assert "DETAILED_SCENES = 3" in kept.pop("flows/reprocess.py.yours-1")
        assert "mine.py" in kept.pop("dvc.yaml.yours-1") and not kept
    assert "jobs" not in Path("tasks/policy.py").read_text()
    assert upgrade_project(released) == []


def test_a_value_that_is_set_back_after_an_upgrade_stays(released):
    upgrade_project(released)
    edit(PARAMS, "per_band: auto", "per_band: false")
    assert upgrade_project(released) == []


EARLIER = "a:\n  old: 1  # Stock\n  gone: 2\n"
STOCK = "a:\n  old: 5  # Stock\n  new: 3  # New\n  gone: 2\n\nb:\n  more: [4]\n"


@pytest.mark.parametrize(
    ("own", "upgraded"),
    [
        (EARLIER, STOCK),
        (
            "# Mine\nb:\n    list:\n    - 1\n    # Last\na:\n    old: 1",
            "# Mine\nb:\n    list:\n    - 1\n    more: [4]\n    # Last\na:\n    old: 1\n"
            "    new: 3  # New\n",
        ),
        ("a:\n  new: 0\n  old: 7  # Stock\nb: {more: 1}\n",) * 2,
        ("a: {old: 1}\nb:\n",) * 2,
    ],
)
def test_parameters_get_new_keys_and_defaults_around_the_users_text(own, upgraded):
    assert upgrade_params(own, entry_texts(EARLIER), STOCK)[0] == upgraded


def test_what_is_no_project_or_no_yaml_is_refused_untouched(released, tmp_path):
    with pytest.raises(InputError, match="not a project"):
        upgrade_project(tmp_path)
    Path(PARAMS).write_text("segment: [")
    with pytest.raises(InputError, match=PARAMS):
        upgrade_project(released)
    assert git("status", "--porcelain") == " M params.yaml\n"


def test_flows_notice_another_release_and_a_later_project_is_not_downgraded(project, monkeypatch):
    warnings = []
    monkeypatch.setattr(logging.getLogger("fuzzyseg"), "filters", [warnings.append])
    check_release()
    assert not warnings

    edit(MANIFEST, f'"version": "{version("fuzzyseg")}"', '"version": "0.0.9"')
    check_release()
    assert "init --upgrade" in warnings[0].getMessage()

    edit(MANIFEST, "0.0.9", "0.100.0")
    with pytest.raises(InputError, match=r"Install 0\.100\.0"):
        upgrade_project(project)
    done = attempt(sys.executable, "-m", "flows.fingerprint")
    assert done.returncode == 2 and "Install 0.100.0" in done.stderr
