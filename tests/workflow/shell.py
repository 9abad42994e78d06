"""Commands, as a user would type them in a project."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

SCRIPTS = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def attempt(*command, **environment):
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )


def shell(*command, **environment):
    done = attempt(*command, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git(*arguments):
    return shell("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments)


def dvc(*arguments, **environment):
    return shell(SCRIPTS / "dvc", *arguments, **environment)


def commit_all():
    git("add", "--all")
    git("commit", "--message", "Work")


def set_params(**sections):
    tree = YAML().load(Path("params.yaml"))
    for section, values in sections.items():
        tree[section].update(values)
    YAML().dump(tree, Path("params.yaml"))
