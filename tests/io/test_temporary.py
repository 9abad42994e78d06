import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

from fuzzyseg.temporary import temporary_folder


def test_threads_that_ask_at_once_all_keep_their_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    together = Barrier(8)

    def ask(_):
        together.wait()
        return temporary_folder()

    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(ask, range(8)))
    gc.collect()
    assert len({Path(folder.name).parent for folder in folders}) == 1
    for folder in folders:
        with folder as name:
            assert Path(name).is_dir()
