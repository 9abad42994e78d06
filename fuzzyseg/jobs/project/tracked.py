"""The small files through which DVC follows a scene's result. They hold no times or paths."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fuzzyseg.jobs.hashing import ContentHashes, code_hash, fingerprint
from fuzzyseg.jobs.job import MODEL, Job
from fuzzyseg.jobs.named_files import hash_named
from fuzzyseg.jobs.outputs import WORK
from fuzzyseg.jobs.project.layout import FINGERPRINTS, METRICS, PLOTS, RESULT, SEGMENTED
from fuzzyseg.jobs.request import Request
from fuzzyseg.report import thumbnail
from fuzzyseg.tiling.folders import folder_at

SCORES = ("accuracy", "kappa", "mean_dice", "mean_iou")
INDICES = ("partition_coefficient", "xie_beni", "silhouette")


def write_fingerprints(request: Request) -> None:
    """One file for what decides the raw labels, and one for what is used only afterwards."""
    hashes, params = ContentHashes(folder_at(RESULT) / WORK / "hashes"), request.params

    def of(named: Mapping[str, str | Path | None]) -> dict[str, Any]:
        return {key: hash_named(key, path, hashes) for key, path in named.items()}

    models = {"project.model": params.project.model, "project.previous": params.project.previous}
    before = of({"input.mask": params.input.mask, **models})
    # Sources reach further than the scene's own path: sidecars, and the files behind a VRT.
    scene = fingerprint(*map(hashes.of, request.open_mosaic().sources))
    after = {
        "project.truth": request.truth,
        "postprocess.corrections": params.postprocess.corrections,
    }
    _write(FINGERPRINTS / "segment.json", {"library": code_hash(), "scene": scene} | before)
    _write(FINGERPRINTS / "evaluate.json", of(after))


def write_segmented(job: Job) -> None:
    SEGMENTED.mkdir(parents=True, exist_ok=True)
    job.model.save(SEGMENTED / MODEL)


def headline_metrics(metrics: dict[str, Any]) -> dict[str, float]:
    """Few enough to be the columns of `dvc exp show`."""
    figures = {name: metrics.get(name) for name in SCORES}
    figures |= {name: metrics["validity"].get(name) for name in INDICES} | metrics["fragmentation"]
    known = {name: round(value, 6) for name, value in figures.items() if value is not None}
    return known | {"classes": len(metrics["classes"])}


def write_metrics_and_plots(job: Job) -> None:
    _write(METRICS, headline_metrics(job.metrics))
    shares = [{"name": each["name"], "share": each["share"]} for each in job.metrics["classes"]]
    _write(PLOTS / "classes.json", shares)
    rounds = [{"round": at, **each.model_dump()} for at, each in enumerate(job.model.history, 1)]
    _write(PLOTS / "convergence.json", rounds)
    (PLOTS / "map.png").write_bytes(thumbnail(job))


def _write(path: Path, content: object) -> None:
    folder_at(path.parent).write(path.name, f"{json.dumps(content, indent=1)}\n".encode())
