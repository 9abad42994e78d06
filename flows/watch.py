"""The DVC stage that makes `fingerprint` due. It runs when `fingerprint` has asked for it.

DVC cannot depend on a path that may be unset or absent, such as a mask's or a sidecar's. While
there may be such a file, `fingerprint` marks this stage's output as done. The next `dvc repro`
finds it changed, so both stages run again. If a folder holds every input, neither does.
"""

from pathlib import Path

MARK = Path("data/watch")

if __name__ == "__main__":
    MARK.write_bytes(b"due\n")
