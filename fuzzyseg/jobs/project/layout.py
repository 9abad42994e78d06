"""What a project's `params.yaml` asks for, and where `dvc.yaml` expects the answers."""

from pathlib import Path

from fuzzyseg.jobs.request import Request
from fuzzyseg.params import Params
from fuzzyseg.params.project import SAMPLE_SCENE, SAMPLE_TRUTH

RESULT = Path("data/result")
FINGERPRINTS = Path("data/fingerprints")
SEGMENTED = Path("data/segmented")
METRICS = Path("data/metrics.json")
PLOTS = Path("data/plots")


def scene_request(params: Params) -> Request:
    project = params.project
    is_sample = Path(project.scene) == Path(SAMPLE_SCENE)
    truth = project.truth or (SAMPLE_TRUTH if is_sample else None)
    return Request(
        project.scene, RESULT, params, project.resources, truth, project.model, project.previous
    )
