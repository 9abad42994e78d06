"""`fuzzyseg label`."""

import logging
import os
import threading
import webbrowser
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from fuzzyseg.cli import options
from fuzzyseg.cli.display import progress_bar

if TYPE_CHECKING:
    from fuzzyseg.commands.label.server import PageServer
    from fuzzyseg.commands.label.session import Session

COLOUR_KEYS = ("output.colours", "output.colors")
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]
Port = Annotated[int | None, Option(metavar="N", min=1, max=65535, help="A free one if not given.")]


def label(
    inputs: options.Inputs,
    examples: Annotated[
        list[str],
        Option(
            metavar="FILE",
            help="The .gpkg, .geojson, .csv or .shp file to save to, created if absent. If "
            "repeated, all but the last are only read.",
        ),
    ],
    no_browser: NoBrowser = False,
    port: Port = None,
    preset: options.Preset = None,
    area: options.Area = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    params: options.ParamsFile = None,
    settings: options.Settings = None,
    workers: options.Workers = None,
) -> None:
    """Mark examples of your own classes in a browser.

    The map follows as you mark. Then give the same file to `fuzzyseg run --examples`.
    """
    chosen = options.params_from(params, preset, settings, area=area, bands=bands, nodata=nodata)
    resources = options.resources_from(workers=workers)
    from fuzzyseg.chain.request import Request
    from fuzzyseg.commands.label.server import PageServer, listen
    from fuzzyseg.commands.label.session import Session

    shared = [
        *(("--examples", each) for each in examples),
        ("--area", area),
        *{"--preset": preset, "--bands": bands, "--nodata": nodata, "--params": params}.items(),
        # The page adds its own colours, which start from these.
        *(("--set", each) for each in settings or () if not each.strip().startswith(COLOUR_KEYS)),
    ]
    arguments = [*inputs, *(str(word) for pair in shared if pair[1] is not None for word in pair)]
    with listen(port or 0) as listener:
        with progress_bar() as progress:
            session = Session(Request(inputs, "", chosen, resources, examples=examples), progress)
        show_page(PageServer(session, arguments, listener), session, no_browser)


def show_page(server: "PageServer", session: "Session", no_browser: bool) -> None:
    """Until Ctrl-C."""
    import pyogrio

    logger = logging.getLogger("fuzzyseg")
    with closing(session), suppress(KeyboardInterrupt):
        echo(server.address)
        echo(f"Every change is saved to {session.editor.file.path}. Ctrl-C stops.", err=True)
        # The page shows each fit's notes. Here they, and GDAL's, would follow every click.
        logger.setLevel(logging.ERROR)
        pyogrio.set_gdal_config_options({"CPL_LOG": os.devnull})
        session.warm_up()
        if not no_browser:
            # A browser that runs in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.serve_until_stopped()
    logger.setLevel(logging.INFO)
