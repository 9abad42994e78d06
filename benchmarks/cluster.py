"""The client's share of the CPU time on a cluster of worker processes, and a projection from it."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import fsspec
import psutil
from distributed import Client

import fuzzyseg
from benchmarks.files import CLASSES, scene
from fuzzyseg.execute.planning import HUGE_SIDE

SIDES, WORKERS = (2048, 8192, 16384), 2
PROJECTED_SIDE, PROJECTED_WORKERS = 200_000, 100
LOCAL = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


MOTO = """
import threading
from moto.server import ThreadedMotoServer
(server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
print(server.get_host_and_port()[1], flush=True)
threading.Event().wait()
"""


@contextmanager
def bucket():
    """A bucket on a local S3 server, which this process and its later children will use."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", MOTO], **pipes) as server, ExitStack() as stack:
        stack.callback(server.kill)
        settings = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
        settings |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
        settings["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{int(server.stdout.readline())}"
        settings["AWS_EC2_METADATA_DISABLED"] = "true"
        stack.enter_context(patch.dict(os.environ, settings, clear=True))
        fsspec.filesystem("s3", skip_instance_cache=True).mkdir("maps")
        yield "s3://maps"


@contextmanager
def cluster(folder):
    """Its address, and its processes with the scheduler first."""
    (contact := folder / "scheduler.json").unlink(missing_ok=True)
    dask = [sys.executable, "-m", "dask"]
    commands = [["scheduler", "--port=0"], *[["worker", "--nthreads=1", "--no-nanny"]] * WORKERS]
    with ExitStack() as stack:
        processes = []
        for command in commands:
            line = [*dask, *command, *LOCAL, f"--scheduler-file={contact}"]
            processes.append(stack.enter_context(psutil.Popen(line, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].kill)
        with Client(scheduler_file=contact, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(WORKERS)
            address = client.scheduler.address
        yield address, processes


def measure(source, out, address, processes, **options):
    """CPU seconds of the client, the scheduler and all workers in a fresh run, and its objects."""

    def so_far():
        scheduler, *workers = (sum(process.cpu_times()[:2]) for process in processes)
        return time.process_time(), scheduler, sum(workers)

    before = so_far()
    fuzzyseg.run(source, out, CLASSES, min_size=8, scheduler=address, tile=HUGE_SIDE, **options)
    seconds = [now - then for now, then in zip(so_far(), before, strict=True)]
    files, path = fsspec.url_to_fs(out, skip_instance_cache=True)
    objects = len(files.find(path))
    files.rm(path, recursive=True)
    return [*seconds, objects]


def rows(folder):
    def row(name, client, scheduler, workers, objects, **more):
        times = {"Client CPU s": client, "Scheduler CPU s": scheduler, "Workers' CPU s": workers}
        share = 100 * client / (client + workers)
        return {"Run": name, **times, "Client %": share, "Objects": f"{objects:,.0f}", **more}

    shutil.rmtree(on_disk := str(folder / "cluster"), ignore_errors=True)
    with bucket() as url, cluster(folder) as running:
        for out in (on_disk, f"{url}/first"):  # The processes load their kernels and libraries.
            measure(scene(folder, SIDES[0]), out, *running)
        found = [measure(scene(folder, side), on_disk, *running) for side in SIDES]
        for side, figures in zip(SIDES, found, strict=True):
            yield row(f"{side}², {WORKERS} workers", *figures)
        figures = measure(scene(folder, SIDES[-1]), f"{url}/map", *running)
        yield row(f"{SIDES[-1]}², into a bucket", *figures)
        figures = measure(scene(folder, SIDES[1]), on_disk, *running, memberships=True)
        yield row(f"{SIDES[1]}², with `memberships.tif`", *figures)
    small, *_, large = (side**2 for side in SIDES)
    steps = (PROJECTED_SIDE**2 - large) / (large - small)
    projected = [
        more + (more - less) * steps for less, more in zip(found[0], found[-1], strict=True)
    ]
    client, scheduler, workers, _ = projected
    name = f"Projection: {PROJECTED_SIDE:,}², {PROJECTED_WORKERS} workers"
    yield row(name, *projected, Seconds=client + max(scheduler, workers / PROJECTED_WORKERS))
