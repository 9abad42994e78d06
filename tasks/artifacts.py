"""What Prefect's UI shows of a run."""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast
from uuid import UUID

from prefect import artifacts

from fuzzyseg.pipeline import (
    EvaluatedMap,
    Progress,
    Summary,
    headline_metrics,
    thumbnail,
    without_folders,
)

PROGRESS_SECONDS = 2
MOST_ROWS = 200


@contextmanager
def progress_artifact() -> Iterator[Progress]:
    artifact = cast(UUID, artifacts.create_progress_artifact(0, description="Starting"))
    shown = time.monotonic()

    def show(label: str, done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= PROGRESS_SECONDS:
            shown = time.monotonic()
            text = f"{label}: {done:,} of {total:,}"
            artifacts.update_progress_artifact(artifact, 100 * done / total, text)

    yield show
    artifacts.update_progress_artifact(artifact, 100, "Finished")


def show_result(result: EvaluatedMap) -> None:
    """The metrics, the classes and a thumbnail."""
    # Descriptions are Markdown.
    scene = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", without_folders(result.mosaic.name))
    figures = [{"metric": k, "value": v} for k, v in headline_metrics(result.metrics).items()]
    artifacts.create_table_artifact(figures, "metrics", scene)
    hidden = ("colour", "mean", "spread")
    classes = [{k: v for k, v in c.items() if k not in hidden} for c in result.metrics["classes"]]
    artifacts.create_table_artifact(classes, "classes", scene)
    picture = b64encode(thumbnail(result)).decode()
    artifacts.create_image_artifact(f"data:image/png;base64,{picture}", "map", scene)


def show_summary(summary: Summary) -> None:
    """The scenes that need a look come first, then the latest."""
    rows = sorted(summary.rows, key=lambda row: row.needs_a_look)[::-1]
    table = [
        {"scene": row.entry, "date": str(row.date or ""), "status": row.status, "why": row.message}
        for row in rows[:MOST_ROWS]
    ]
    artifacts.create_table_artifact(table, "scenes", summary.headline())
