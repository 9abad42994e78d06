import os
import signal
import subprocess
import time
from functools import partial

import pytest

from fuzzyseg.chain.run import run
from tests.jobs.scenes import COMMAND, QUICK, contents, request, write_scene

TILE, TILES = 16, 400


def stop_after(tiles, signal_number, scene, out):
    """Run the command until that many tiles are finished. Returns its status and messages."""
    settings = [f"--set={key}={value}" for key, value in QUICK.items()]
    command = [*COMMAND, "run", scene, "--out", out, f"--tile={TILE}", *settings]
    # A shell's background job ignores Ctrl-C, and would hand that on to the command.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed_ctrl_c
    ) as process:
        while finished(out) < tiles and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal_number)
        _, messages = process.communicate(timeout=20)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    return process.returncode, messages.decode()


def finished(out):
    return sum(path.name.isdigit() for path in out.glob(".fuzzyseg/saved/*/tiles/*/journal/*"))


def test_a_run_that_was_stopped_twice_resumes_and_equals_a_clean_one(tmp_path, out, labelled):
    scene = write_scene(tmp_path / "scene.tif", shape=(320, 320))
    run(request(scene, tmp_path / "clean", resources={"tile": TILE}))

    assert stop_after(20, signal.SIGKILL, scene, out)[0] == -signal.SIGKILL
    status, messages = stop_after(finished(out) + 20, signal.SIGINT, scene, out)
    assert status == 130
    assert "Traceback" not in messages
    assert not contents(out, without=())

    left = TILES - finished(out)
    labelled.clear()
    run(request(scene, out, resources={"tile": TILE}))
    assert len(labelled) == left <= TILES - 40
    assert contents(out) == contents(tmp_path / "clean")
