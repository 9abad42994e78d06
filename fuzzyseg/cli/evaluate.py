"""`fuzzyseg evaluate`."""

import json
from typing import Annotated

from typer import Argument, echo

from fuzzyseg.cli.display import progress_bar
from fuzzyseg.cli.options import ParamsFile, Settings, Workers, params_from, resources_from


def evaluate(
    labels: Annotated[
        str, Argument(metavar="LABELS", help="A class map: a run's labels, or another tool's.")
    ],
    truth: Annotated[
        str, Argument(metavar="TRUTH", help="A raster, polygons, points, or a table of points.")
    ],
    params: ParamsFile = None,
    settings: Settings = None,
    workers: Workers = None,
) -> None:
    """Score a class map against truth, as JSON."""
    from fuzzyseg.evaluate import evaluate_files
    from fuzzyseg.execute.executor import configured_executor
    from fuzzyseg.execute.planning import count_workers

    chosen = params_from(params, settings=settings).evaluate
    with progress_bar() as progress:
        executor = configured_executor(count_workers(resources_from(workers=workers)), progress)
        metrics = evaluate_files(labels, truth, chosen, executor)
    echo(json.dumps(metrics, indent=2, allow_nan=False))
