"""Serving the reprocessing flow on a schedule."""

import asyncio
import re
import socket
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments import run_deployment
from prefect.exceptions import TerminationSignal
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_UI_URL
from prefect.types.entrypoint import EntrypointType
from typer import Option, echo

from flows.command import PARAMS, ParamsFile, run_command
from flows.reprocess import OUT, Examples, Out, Pull, Push, Scenes, Zones, checked, reprocess
from flows.restart import end_lost_runs, only_schedule
from flows.server import prefect_server
from fuzzyseg.pipeline import InputError, find_scenes, fingerprint, redact, temporary_folder
from tasks.versions import is_inside

SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
# A run that is due while another lasts is dropped, since the next one finds the same scenes.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def main(
    scenes: Scenes = None,
    cron: Annotated[
        str | None, Option(metavar="EXPRESSION", help="Such as '0 2 * * *', for 02:00 each day.")
    ] = None,
    interval: Annotated[
        str | None, Option(metavar="TIME", help="Such as 15m, 6h or 1d. The first run is now.")
    ] = None,
    timezone: Annotated[str, Option(metavar="ZONE", help="That of --cron.")] = "UTC",
    out: Out = OUT,
    params_file: ParamsFile = PARAMS,
    record: Annotated[
        bool | None,
        Option(help="Keep each change as a DVC version. It is the default in a DVC project."),
    ] = None,
    examples: Examples = None,
    zones: Zones = None,
    pull: Pull = False,
    push: Push = False,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="The local server's port; 4200 if it is free.")
    ] = None,
) -> None:
    """Map new and changed scenes on a schedule, until Ctrl-C."""
    schedule = schedule_from(cron, interval, timezone)
    if record is None:
        record = Path(".dvc").is_dir() and is_inside(out)
    arguments: dict[str, Any] = {"scenes": scenes, "out": out, "params_file": params_file}
    arguments |= {
        "record": record,
        "pull": pull,
        "push": push,
        "examples": examples,
        "zones": zones,
    }
    # Mistakes are better met now than at two in the morning.
    request = checked(**arguments)
    if scenes is None and "://" not in str(request.scenes) and not Path(request.scenes).exists():
        Path(request.scenes).mkdir(parents=True, exist_ok=True)
    find_scenes(request.scenes, str(Path(out).resolve()), (), request.params.input)

    name = _deployment_name(out)
    with only_schedule(name, out), prefect_server(port), temporary_folder() as folder:
        tempfile.tempdir = folder  # A kill would leave Prefect's own there for good.
        end_lost_runs(f"{reprocess.name}/{name}")
        runner = Runner(name, pause_on_shutdown=True)
        deployment: Any = runner.add_flow(
            reprocess,
            name,
            schedule=schedule,
            parameters=arguments,
            concurrency_limit=ONE_AT_A_TIME,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        if interval:  # Prefect would let one whole interval pass before the first run.
            run_deployment(deployment, timeout=0)
        echo(f"Watching {redact(request.scenes)}.")
        echo(f"DVC versions of {out} are {'on' if record else 'off'}.")
        page = f"{PREFECT_UI_URL.value()}/deployments/deployment/{deployment}"
        echo(f"Follow the runs, or start one, at {page}")
        with suppress(KeyboardInterrupt, TerminationSignal):
            asyncio.run(runner.start())


def schedule_from(cron: str | None, interval: str | None, timezone: str) -> Schedule:
    if (cron is None) == (interval is None):
        raise InputError("Give either --cron, such as '0 2 * * *', or --interval, such as 15m.")
    if timezone not in available_timezones():
        raise InputError(f"--timezone: {timezone} is unknown. Give a name such as Europe/Rome.")
    if cron is not None:
        try:
            return Cron(cron, timezone=timezone)
        except ValueError:
            raise InputError(
                f"--cron: '{cron}' is not five fields such as '0 2 * * *': minute, hour, day, "
                "month and weekday."
            ) from None
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]*)", str(interval).strip().lower())
    seconds = float(found[1]) * SECONDS_IN.get(found[2], 0) if found else 0
    if not 1 <= seconds <= 366 * SECONDS_IN["d"]:
        raise InputError(f"--interval: '{interval}' is not a time such as 90, 15m, 6h or 1d.")
    return Interval(timedelta(seconds=seconds))


def _deployment_name(out: str) -> str:
    """Two projects that share a server must not take each other's runs."""
    place = fingerprint(socket.gethostname(), Path(out).resolve())
    return re.sub(r"\W+", "-", f"{Path.cwd().name}-{place[:6]}")


if __name__ == "__main__":
    run_command(main)
