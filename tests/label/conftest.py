"""A real server on a small scene, and a client that does what the page does."""

import shlex
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import requests

from fuzzyseg.chain.request import Request
from fuzzyseg.commands.label.server import PageServer, listen
from fuzzyseg.commands.label.session import Session
from fuzzyseg.params.loading import load_params, parse_settings
from tests.examples.conftest import site  # noqa: F401


class Client:
    def __init__(self, address):
        self.address = address

    def get(self, path, **query):
        response = requests.get(f"{self.address}api/{path}", query, timeout=120)
        response.raise_for_status()
        return response

    def post(self, action, **body):
        return requests.post(f"{self.address}api/{action}", json=body, timeout=120)

    def do(self, action, **body):
        """Returns the token that undoes it."""
        response = self.post(action, **body)
        assert response.ok, response.text
        return response.json()["undo"]

    def teach(self, points, plane=0):
        """From rows of column, row and class."""
        for name in dict.fromkeys(name for *_, name in points):
            self.do("add-class", name=name)
        for x, y, name in points:
            self.do("mark", pixel=[plane, y, x], name=name)

    def points(self):
        """Each one's class by its (column, row)."""
        told = self.get("examples").json()
        names = dict(enumerate(each["name"] for each in told["classes"]))
        return {tuple(p["pixel"][:0:-1]): names.get(p["class"]) for p in told["points"]}

    def named_map(self, plane=0):
        """Each pixel's class by name, pieced together from the tiles."""
        scene, told = self.get("scene").json(), self.get("map").json()
        (_, height, width), side = scene["shape"], scene["tile"]
        labels = np.zeros((height, width), np.uint8)
        for top in range(0, height, side):
            for left in range(0, width, side):
                tile = self.get(f"labels/{told['key']}/{plane}/{top // side}/{left // side}")
                part = labels[top : top + side, left : left + side]
                part[:] = np.frombuffer(tile.content, np.uint8).reshape(part.shape)
        return np.array(["", *(entry["name"] for entry in told["legend"])])[labels]

    def command(self):
        return shlex.split(self.get("map").json()["command"])[1:]


@contextmanager
def running(server):
    thread = threading.Thread(target=server.run, args=[[server.listener]])
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve(site, monkeypatch):  # noqa: F811
    monkeypatch.chdir(site.folder)

    def start(*examples, scene="scene.tif", settings=()):
        params = load_params(overrides=parse_settings(settings))
        session = Session(Request([scene], params=params, examples=list(examples)))
        options = [("--examples", each) for each in examples] + [("--set", s) for s in settings]
        arguments = [scene, *(word for pair in options for word in pair)]
        server = PageServer(session, arguments, stack.enter_context(listen(0)))
        stack.callback(session.close)
        stack.enter_context(running(server))
        return Client(server.address)

    with ExitStack() as stack:
        yield start


def run_names(site):  # noqa: F811
    """Each pixel's class by name, in the map that `run` wrote."""
    names = site.legend()
    return np.array([names.get(number, "") for number in range(256)])[site.labels()]
