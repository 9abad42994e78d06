"""The DVC stage that makes `fingerprint` due. It runs when `fingerprint` has asked for it.

DVC cannot depend on a path that may be unset, such as a mask's. While the parameters name such a
file, `fingerprint` marks this stage's output as done. The next `dvc repro` finds it changed, so
both stages run again. Without such a file, neither does.
"""

from pathlib import Path

MARK = Path("data/watch")

if __name__ == "__main__":
    MARK.write_bytes(b"due\n")
