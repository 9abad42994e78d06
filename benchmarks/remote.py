"""What runs ask of a slow local web server, which does not depend on the machine's speed."""

import re
import shutil
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import rasterio.shutil

from benchmarks import composite
from benchmarks.files import CLASSES, run_cost, scene

LATENCY = 0.05


class Answer(NamedTuple):
    size: int
    turn: int
    """One more than that of any answer that had been sent when its request came."""


class Job(NamedTuple):
    name: str
    path: str
    """In the served folder."""
    classes: int
    crop: tuple = ()


@contextmanager
def serve(folder):
    """The folder's URL, and a list that gets each answer."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            turn = 1 + max((answer.turn for answer in answers[-200:]), default=0)
            time.sleep(LATENCY)
            path = folder / self.path.lstrip("/")
            size = path.stat().st_size if path.is_file() else 0
            wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            start = int(wanted[1]) if wanted else 0
            stop = min(int(wanted[2]) + 1, size) if wanted and wanted[2] else size
            sent = max(stop - start, 0) if self.command == "GET" else 0
            answers.append(Answer(sent, turn))
            self.send_response(404 if not size else 206 if wanted else 200)
            self.send_header("Content-Length", max(stop - start, 0))
            if size:
                self.send_header("Accept-Ranges", "bytes")
                self.send_header("ETag", f'"{size}"')
            if size and wanted:
                self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
            self.end_headers()
            if sent:
                with path.open("rb") as file:
                    self.connection.sendfile(file, start, sent)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 512  # As a real server's. Python's is 5.

    with Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", answers
        server.shutdown()


def cog(folder, side):
    if not (path := folder / f"cog-{side}.tif").exists():
        quick = {"compress": "deflate", "level": 1, "overview_resampling": "nearest"}
        rasterio.shutil.copy(scene(folder, side), path, driver="COG", **quick)
    return path.name


def search(folder, side, dates):
    """Its links are relative, so that it serves from the disk and from the server."""
    saved = composite.saved_search(folder, side, dates)
    relative = saved.with_name("relative.json")
    relative.write_text(saved.read_text().replace(f"{saved.parent}/", ""))
    return relative.relative_to(folder.resolve()).as_posix()


def jobs(folder, is_large):
    side, area, dates = (8192, 2048, 24) if is_large else (1024, 512, 6)
    yield Job(f"a COG of {side}²", cog(folder, side), CLASSES)
    huge = scene(folder, 16384).name
    yield Job(f"{area}² of a file of 16384²", huge, CLASSES, (5000, 7000, area, area))
    name = f"a STAC search of {dates} dates and 7 layers, {area // 2}²"
    yield Job(name, search(folder, area // 2, dates), composite.CLASSES)


def rows(folder):
    def cost(job, place):
        crop = ["--set", f"input.crop={list(job.crop)}"] if job.crop else []
        options = "--classes", job.classes, *crop
        return run_cost(f"{place}/{job.path}", out, *options, repeats=1)[0]

    out = folder / "http"
    with serve(folder) as (address, answers):
        for job in (*jobs(folder, False), *jobs(folder, True)):
            answers.clear()
            local, remote = cost(job, folder), cost(job, address)
            yield {
                "Input": job.name,
                "Seconds": remote.seconds,
                "From the disk": local.seconds,
                "Peak MB": remote.megabytes,
                "Requests": len(answers),
                "In sequence": max(answer.turn for answer in answers),
                "MB fetched": sum(answer.size for answer in answers) / 1e6,
            }
    shutil.rmtree(out)
