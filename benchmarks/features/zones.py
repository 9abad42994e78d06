"""A whole run with `--zones`, beside exactextract on the finished map alone."""

import fuzzyseg
from benchmarks.features import PYTHON, Case
from benchmarks.files import CLASSES, scene
from benchmarks.zones import write_parcels

EXACTEXTRACT = """
import sys, pyogrio
from exactextract import exact_extract

parcels, wanted = pyogrio.read_dataframe(sys.argv[2]), ["unique", "frac", "count"]
exact_extract(sys.argv[1], parcels, wanted, include_cols="name", output="pandas").to_csv("z.csv")
"""


def cases(folder, scenes, is_large):
    side, count = (8192, 100_000) if is_large else (512, 20)
    image, mapped = scene(folder, side), folder / f"map-{side}"
    parcels = folder / f"parcels-{count}.gpkg"
    if not parcels.exists():
        fuzzyseg.run(image, mapped, CLASSES, report=False)
        write_parcels(parcels, image, count)
    yield Case(
        f"{count:,} zones, {side}²",
        "exactextract, given the map",
        [*PYTHON, EXACTEXTRACT, mapped / "labels.tif", parcels],
        image,
        {"segment": {"classes": CLASSES}},
        {"zones": parcels},
    )
