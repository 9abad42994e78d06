"""`fuzzyseg label`."""

import logging
import os
import threading
import webbrowser
from contextlib import closing, suppress
from typing import Annotated

from typer import Option, echo

from fuzzyseg.cli import options
from fuzzyseg.cli.display import progress_bar

COLOUR_KEYS = ("output.colours", "output.colors")


def label(
    inputs: options.Inputs,
    examples: Annotated[
        list[str],
        Option(
            metavar="FILE",
            help="The .gpkg, .geojson, .csv or .shp file to save to, created if absent, or the "
            "points.csv of an accuracy sample. If repeated, all but the last are only read.",
        ),
    ],
    no_browser: Annotated[
        bool, Option("--no-browser", help="Only print the page's address.")
    ] = False,
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="A free one if not given.")
    ] = None,
    preset: options.Preset = None,
    area: options.Area = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    params: options.ParamsFile = None,
    settings: options.Settings = None,
    workers: options.Workers = None,
) -> None:
    """Open a page on which to mark examples of your own classes, and watch the map follow."""
    chosen = options.params_from(params, preset, settings, area=area, bands=bands, nodata=nodata)
    resources = options.resources_from(workers=workers)
    import pyogrio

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
        server = PageServer(session, arguments, listener)
        with closing(session), suppress(KeyboardInterrupt):
            echo(server.address)
            echo(f"Every change is saved to {session.editor.file.path}. Ctrl-C stops.", err=True)
            # The page shows each fit's notes. Here they, and GDAL's, would follow every click.
            logging.getLogger("fuzzyseg").setLevel(logging.ERROR)
            pyogrio.set_gdal_config_options({"CPL_LOG": os.devnull})
            session.warm_up()
            if not no_browser:
                # A browser that runs in the terminal does not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
            server.serve_until_stopped()
