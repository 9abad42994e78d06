import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from flows.server_process import is_alive
from fuzzyseg.errors import InputError
from tests.workflow.api import Api
from tests.workflow.scenes import add_scene, table_in
from tests.workflow.shell import free_port


def test_a_schedule_picks_up_new_scenes_and_starts_again_after_a_kill(project, tmp_path):
    port = free_port()
    add_scene(Path("data/scenes/first.tif"))
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "flows.serve", "--interval", "3", "--port", str(port)]
    settings = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    settings |= {"TMPDIR": str(temporary)}
    start = partial(psutil.Popen, command, env=os.environ | settings, stdin=subprocess.DEVNULL)
    api, started = Api(f"http://127.0.0.1:{port}/api"), {serving := start()}

    def has_made(path):
        assert serving.poll() is None
        started.update(serving.children(recursive=True))
        return any(Path().glob(path))

    def all_have_ended():
        return not any(map(is_alive, started))

    try:
        api.wait_for(lambda: has_made("data/dataset/dataset.json"), pause=0.02)
        serving.kill()
        api.wait_for(all_have_ended, seconds=60)

        add_scene(Path("data/scenes/second.tif"), seed=1)
        started.add(serving := start())
        # Prefect would cancel every run for 300 seconds.
        api.wait_for(lambda: has_made(".git/refs/exps/*/*/dataset-*"))
        assert set(table_in(Path("data/dataset"))) == {"first", "second"}

        ran = [run for run in api.find("flow_runs") if run["run_count"]]
        ran.sort(key=lambda run: run["start_time"])
        # Each start asks for one run at once, and the schedule for the others.
        runs = partial(api.find, "flow_runs")
        api.wait_for(lambda: any(run["auto_scheduled"] and run["run_count"] for run in runs()))
        assert len(ran) >= 2 and sum(not run["auto_scheduled"] for run in runs()) == 2
        assert ran[0]["state_type"] == "CRASHED"
        assert all(one["end_time"] <= then["start_time"] for one, then in pairwise(ran))

        started.update(serving.children(recursive=True))
        serving.send_signal(signal.SIGTERM)
        assert serving.wait(90) == 0
        api.wait_for(all_have_ended, seconds=5)
        assert not any(temporary.iterdir())
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_schedules():
    from flows.serve import schedule_from

    assert schedule_from(None, "1.5h", "UTC").interval == timedelta(minutes=90)
    assert schedule_from("0 2 * * *", None, "Europe/Rome").timezone == "Europe/Rome"
    for cron, interval, zone, named in [
        (None, None, "UTC", "either"),
        ("0 2 * * *", "60", "UTC", "either"),
        ("nightly", None, "UTC", "--cron"),
        (None, "0", "UTC", "--interval"),
        (None, "3 moons", "UTC", "--interval"),
        ("0 2 * * *", None, "Mars", "--timezone"),
    ]:
        with pytest.raises(InputError, match=named):
            schedule_from(cron, interval, zone)
