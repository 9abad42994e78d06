"""The median of 100 cloudy dates."""

import sys
from pathlib import Path

from benchmarks.composite import CLASSES, saved_search
from benchmarks.downloads import decoding, many_dates
from benchmarks.features import Case

DATES = 100
ODC_SCRIPT = Path(__file__).parents[1] / "odc_script.py"


def cases(folder, scenes, is_large):
    side, params = 2048 if is_large else 256, {"segment": {"classes": CLASSES}}
    dates = many_dates(scenes, folder, DATES, side)
    name = f"{DATES} dates of COGs, {side}²"
    yield Case(name, "decoding alone", decoding(dates, "*.tif"), dates, params)
    # odc-stac holds every date of a chunk in memory, so a larger case would not fit.
    side = min(side, 768)
    search = saved_search(folder, side, DATES)
    script = [sys.executable, ODC_SCRIPT, search, CLASSES, "labels.tif"]
    yield Case(f"{DATES} dates by STAC, {side}²", "odc-stac and k-means", script, search, params)
