"""Prefect tasks, each a thin call into fuzzyseg. Prefect is set up here, before its import."""

import os
from pathlib import Path

SETTINGS = {
    # Prefect's client and its servers, the temporary one included, each report usage otherwise.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "DVC_NO_ANALYTICS": "1",
    "PREFECT_LOGGING_EXTRA_LOGGERS": "fuzzyseg",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    # The default of 20 s is too short on a machine that is busy with other experiments.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # Writing them one by one, a temporary server falls behind and is stopped with tasks unrecorded.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
}
# Queued experiments run side by side in copies of the project, and their temporary servers
# would corrupt a database that they shared.
if Path(os.environ.get("DVC_ROOT", ".")).resolve() != Path.cwd():
    SETTINGS["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = "sqlite+aiosqlite:///.dvc/tmp/prefect.db"

for name, value in SETTINGS.items():
    os.environ.setdefault(name, value)
