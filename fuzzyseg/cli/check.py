"""`fuzzyseg check`."""

from typing import Annotated

from typer import Argument, Option, echo

from fuzzyseg.cli import options
from fuzzyseg.cli.display import print_adjusted, progress_bar
from fuzzyseg.cli.label import NoBrowser, Port, show_page

POINTS_PER_CLASS = 50


def check(
    out: Annotated[str, Argument(metavar="DIR", help="The folder that `run` or `change` wrote.")],
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT",
            help="The imagery to judge by, if not that which was mapped. Two for a change.",
        ),
    ] = None,
    points: Annotated[
        int | None,
        Option(
            metavar="N", min=2, max=10_000, help=f"For each class; {POINTS_PER_CLASS} if not given."
        ),
    ] = None,
    no_browser: NoBrowser = False,
    port: Port = None,
    workers: options.Workers = None,
) -> None:
    """Check random points of a map in a browser.

    That gives its accuracy, and its hectares with 95% intervals.
    """
    resources = options.resources_from(workers=workers)
    from fuzzyseg.commands.check import AREAS, CheckedMap
    from fuzzyseg.commands.label.server import PageServer, listen
    from fuzzyseg.commands.label.session import Session
    from fuzzyseg.execute.executor import Executor
    from fuzzyseg.execute.planning import count_workers

    checked, threads = CheckedMap.open(out), count_workers(resources)
    request = checked.request(inputs or (), resources)
    with listen(port or 0) as listener:
        with progress_bar() as progress:
            is_new = checked.draw_points(points or POINTS_PER_CLASS, Executor(threads, progress))
            if points and not is_new:
                echo(f"{checked.points} is kept. Move it to draw new points.", err=True)
            session = Session(request, progress, checked.save_areas)
        show_page(PageServer(session, (), listener), session, no_browser)
    rows = session.editor.current().rows
    checked.save_areas(rows)
    echo(f"{sum(map(bool, rows.classes.names))} of {len(rows.classes.names)} points are checked.")
    if not rows.areas:
        echo("That is too few for areas. The same command goes on where you stopped.")
        return
    with progress_bar() as progress:
        if adjusted := checked.score(Executor(threads, progress)).get("adjusted_areas"):
            print_adjusted(adjusted)
    echo(f"The areas are in {checked.folder / AREAS}")
