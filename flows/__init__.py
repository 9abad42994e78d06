"""Prefect flows. Each module runs with `python -m flows.NAME`."""

import tasks  # noqa: F401  It turns Prefect's analytics off, so it must come before Prefect.
