"""`fuzzyseg check`: random points of a finished map, for the page to step through."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fuzzyseg.chain.delivery import POINTS
from fuzzyseg.chain.request import Request
from fuzzyseg.commands.change import open_pair
from fuzzyseg.commands.label.examples_file import Rows
from fuzzyseg.commands.label.formats.base import replacing
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.adjusted import Z_95, Strata
from fuzzyseg.evaluate.files import evaluate_files, open_class_map
from fuzzyseg.evaluate.points import write_points
from fuzzyseg.execute.executor import Executor
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.points import read_points
from fuzzyseg.params.loading import load_params
from fuzzyseg.params.resources import Resources
from fuzzyseg.spreadsheet import write_csv
from fuzzyseg.store.publish import METRICS, RECORD

AREAS = "areas.csv"
AREA_COLUMNS = "class", "low_95", "high_95", "standard_error", "points"
"""The unit's column comes second."""
SAME_GROUND = 0.01
"""A sample serves a later map whose area differs by less than this share."""


@dataclass(frozen=True)
class CheckedMap:
    """A run's folder. Its `areas.csv` follows from its `points.csv` alone."""

    folder: Path
    record: Mapping[str, Any]
    metrics: Mapping[str, Any]
    labels: Path

    @classmethod
    def open(cls, out: str) -> Self:
        folder = Path(out)
        labels = [
            path for name in ("tif", "nii.gz") if (path := folder / f"labels.{name}").exists()
        ]
        if not (labels and (folder / RECORD).exists() and (folder / METRICS).exists()):
            raise InputError(
                f"{out} holds no map. Give the local folder that `fuzzyseg run` wrote."
            )
        if (areas := folder / AREAS).exists():
            header = areas.read_text("utf-8-sig", "replace").partition("\n")[0].split(",")
            if (header[0], *header[2:]) != AREA_COLUMNS:
                raise InputError(
                    f"{areas} is not as fuzzyseg wrote it, and would be replaced. Move it."
                )
        record, metrics = (json.loads((folder / name).read_bytes()) for name in (RECORD, METRICS))
        return cls(folder, record, metrics, labels[0])

    @property
    def points(self) -> Path:
        return self.folder / POINTS

    def request(self, inputs: Sequence[str], resources: Resources) -> Request:
        """For the imagery that was mapped, unless `inputs` say where it is now."""
        started_in = self.record.get("working_folder", "")

        def located(path: str) -> str:
            # A project that has been moved or cloned keeps its relative paths.
            is_elsewhere = not is_url(path) and Path(started_in).is_dir()
            return os.path.join(started_in, path) if is_elsewhere else path  # noqa: PTH118

        mapped = self.record.get("dates") or [self.record.get("scene", ())]
        images = [list(map(located, paths)) for paths in mapped]
        is_change = len(images) == 2
        if inputs:
            images = [[each] for each in inputs] if is_change else [list(inputs)]
        if len(images) != len(mapped) or not all(images):
            wanted = "two inputs, the earlier date first," if is_change else "the imagery"
            raise InputError(f"To check {self.folder}, give {wanted} after its name.")
        settings = self.record["params"]["input"]
        settings = settings | {k: located(settings[k]) for k in ("area", "mask") if settings.get(k)}
        change = self.record["params"]["change"] if is_change else {}
        params = load_params(overrides={"input": settings, "change": change})
        request = Request(images[0], "", params, resources, examples=[str(self.points)])
        if is_change:
            return replace(request, image=open_pair(request, replace(request, image=images[1])))
        return request

    def draw_points(self, per_class: int, executor: Executor) -> bool:
        """Unless there are some already, which must then be of the same ground."""
        if not self.points.exists():
            class_map, grid, _ = open_class_map(self.labels, executor)
            with replacing(self.points) as draft:
                write_points(
                    class_map, grid, per_class, self.record["params"]["seed"], draft, executor
                )
            return True
        columns = read_points(self.points, str(self.points), False).columns
        rows = len(next(iter(columns.values())))
        strata = Strata.of(columns, np.ones(rows, bool), str(self.points))
        if (
            not strata
            or abs(strata.sizes.sum() / self.metrics.get(strata.unit, np.inf) - 1) > SAME_GROUND
        ):
            raise InputError(
                f"{self.points} is not a random sample of the ground that this map covers. "
                "Move it, and new points will be drawn."
            )
        return False

    def save_areas(self, rows: Rows) -> None:
        if not rows.areas:
            (self.folder / AREAS).unlink(missing_ok=True)
            return
        table = []
        for entry in rows.areas["classes"]:
            figures = entry["area"], entry["low"], entry["high"], entry["margin"] / Z_95
            cells = entry["name"], *(float(f"{each:.7g}") for each in figures), entry["points"]
            titles = AREA_COLUMNS[0], rows.areas["unit"], *AREA_COLUMNS[1:]
            table.append(dict(zip(titles, cells, strict=True)))
        with replacing(self.folder / AREAS) as draft:
            write_csv(draft, table)

    def score(self, executor: Executor) -> dict[str, Any]:
        return evaluate_files(self.labels, self.points, executor=executor)
