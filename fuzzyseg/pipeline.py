"""All that a project's `flows/` and `tasks/` import, so that the rest of the library can move.

These names keep their meaning from one release to the next.

| For | Names |
|---|---|
| Parameters | `load_params`, `Params` |
| The sample | `write_sample`, `SAMPLE_SCENE`, `SAMPLE_TRUTH` |
| DVC's stages | `write_fingerprints`, `segment_project`, `map_project`, `METRICS` |
| One scene | `Request`, `run`, and the `EvaluatedMap` that it returns |
| A folder of scenes | `ReprocessRequest`, `find_scenes`, `open_dataset`, `Dataset`, `Summary` |
| Prefect's artifacts | `Progress`, `headline_metrics`, `thumbnail`, `without_folders` |
| Versions | `Git`, `TOTALS`, `fingerprint`, `folder_at`, `open_workspace` |
| Errors | `InputError`, and its kinds that pass, `Busy` and `Unreachable` |
| A command's process | `as_command`, `check_release`, `temporary_folder` |
| Secrets | `redact`, `redact_record` |
"""

from fuzzyseg.chain.request import Request
from fuzzyseg.chain.run import run
from fuzzyseg.commands.project.dependencies import write_fingerprints
from fuzzyseg.commands.project.git import Git
from fuzzyseg.commands.project.layout import METRICS
from fuzzyseg.commands.project.stock import check_release
from fuzzyseg.commands.project.tracked import headline_metrics, map_project, segment_project
from fuzzyseg.commands.reprocess import Dataset, ReprocessRequest, Summary, open_dataset
from fuzzyseg.commands.reprocess.scenes import find_scenes
from fuzzyseg.commands.reprocess.summary_files import TOTALS
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Progress
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.params import Params
from fuzzyseg.params.loading import load_params
from fuzzyseg.params.project import SAMPLE_SCENE, SAMPLE_TRUTH
from fuzzyseg.process import as_command
from fuzzyseg.redaction import redact, redact_record
from fuzzyseg.report.evaluated import EvaluatedMap
from fuzzyseg.report.page import without_folders
from fuzzyseg.report.run import thumbnail
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.hashing import fingerprint
from fuzzyseg.store.locking import Busy
from fuzzyseg.store.workspace import open_workspace
from fuzzyseg.synthetic import write_sample
from fuzzyseg.temporary import temporary_folder

__all__ = [
    "METRICS",
    "SAMPLE_SCENE",
    "SAMPLE_TRUTH",
    "TOTALS",
    "Busy",
    "Dataset",
    "EvaluatedMap",
    "Git",
    "InputError",
    "Params",
    "Progress",
    "ReprocessRequest",
    "Request",
    "Summary",
    "Unreachable",
    "as_command",
    "check_release",
    "find_scenes",
    "fingerprint",
    "folder_at",
    "headline_metrics",
    "load_params",
    "map_project",
    "open_dataset",
    "open_workspace",
    "redact",
    "redact_record",
    "run",
    "segment_project",
    "temporary_folder",
    "thumbnail",
    "without_folders",
    "write_fingerprints",
    "write_sample",
]
