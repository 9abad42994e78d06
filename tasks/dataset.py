"""The tasks of reprocessing."""

from contextlib import ExitStack

from fuzzyseg.pipeline import Dataset, ReprocessRequest, Summary, open_dataset, run
from tasks.artifacts import show_summary
from tasks.policy import retried_step
from tasks.stages import run_stages


@retried_step
def list_scenes(request: ReprocessRequest, held: ExitStack) -> Dataset:
    """The output folder stays locked until `held` closes."""
    return held.enter_context(open_dataset(request))


@retried_step
def settle_model(dataset: Dataset) -> None:
    """Load the shared model, or fit it across the scenes."""
    dataset.settle_model()


@retried_step
def find_stale(dataset: Dataset) -> list[str]:
    """The scenes that are new or changed."""
    return dataset.stale()


@retried_step(task_run_name="{name}")
def reprocess_scene(dataset: Dataset, name: str, in_detail: bool) -> None:
    """`in_detail` gives it a task for each stage, and artifacts."""
    dataset.map_scene(name, run_stages if in_detail else run)


@retried_step
def summarise(dataset: Dataset) -> Summary:
    """Write the page and the table of all scenes."""
    summary = dataset.summarise()
    show_summary(summary)
    return summary
