"""Each feature through the command, the API and a flow, beside what a user would otherwise call.

A module here has `cases(folder, scenes, is_large)`, which yields `Case`s. It generates its inputs
in `folder` unless they are there already. `scenes` is the folder of real scenes.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path

PYTHON = [sys.executable, "-c"]


@dataclass(frozen=True)
class Case:
    name: str
    """With its size, such as "100 dates, 1024²"."""
    peer: str
    peer_command: list
    inputs: Path | str | None = None
    """One file, folder or URL for `run`."""
    params: dict = field(default_factory=dict)
    """Sections, as in params.yaml."""
    files: dict = field(default_factory=dict)
    """`examples`, `zones`, `truth` or `model`."""
    doors: dict = field(default_factory=dict)
    """For what is no plain `run`: the command line by "Command", "API" or "Flow". Each runs in a
    scratch folder, and writes into `data/result`."""
