"""From an 8192² GeoTIFF to a cleaned COG, beside a k-means script and GRASS."""

import shutil
import sys
from pathlib import Path

import tifffile
from matplotlib.figure import Figure

from benchmarks.files import CLASSES, run_cost, scene, truth_of
from benchmarks.measure import command_cost
from benchmarks.scenes import error
from benchmarks.tables import PAGE

SIDE, TURNS = 8192, 5
OURS = ("--classes", CLASSES, "--set", "postprocess.min_size=8", "--set", "output.report=false")

# Importing once is quicker than linking, as each step would decode the file again.
GRASS = """set -e
r.in.gdal input="$1" output=scene
g.region raster=scene.1
i.group group=g subgroup=g input=scene.1,scene.2,scene.3,scene.4
i.cluster group=g subgroup=g signaturefile=clusters classes={classes}
i.maxlik group=g subgroup=g signaturefile=clusters output=map
{context}
r.out.gdal -f input=map output="$2" format=COG type=Byte createopt=COMPRESS=DEFLATE,LEVEL=1 --o
"""
CONTEXT = """i.gensigset trainingmap=map group=g subgroup=g signaturefile=set maxsig=1
i.smap group=g subgroup=g signaturefile=set output=map --o"""


def costs(folder):
    source, out, labels = scene(folder, SIDE), folder / "race", folder / "peer.tif"
    script = [sys.executable, Path(__file__).with_name("kmeans_script.py"), source, CLASSES]
    tuned = folder / "tuned.tif"
    # Taking turns shares out the machine's slow spells.
    turns = [
        (
            run_cost(source, out, *OURS, repeats=1)[0],
            command_cost([*script, labels]),
            command_cost([*script, tuned, "tuned"]),
        )
        for _ in range(TURNS)
    ]
    names = "fuzzyseg", "k-means script", "k-means script, tuned"
    best = map(min, zip(*turns, strict=True))
    yield from zip(names, best, (out / "labels.tif", labels, tuned), strict=True)
    if shutil.which("grass"):
        for name, context in (("GRASS i.maxlik", ""), ("GRASS i.smap", CONTEXT)):
            (folder / "grass.sh").write_text(GRASS.format(classes=CLASSES, context=context))
            steps = ["sh", folder / "grass.sh", source, labels]
            yield name, command_cost(["grass", "--tmp-location", source, "--exec", *steps]), labels


def rows(folder):
    truth = truth_of(SIDE)
    found = [
        (name, cost, error(tifffile.imread(path), truth)) for name, cost, path in costs(folder)
    ]
    ours = found[0][1]
    table = [
        {
            "Program": name,
            "Seconds": cost.seconds,
            "Peak MB": cost.megabytes,
            "Error %": wrong,
            "Time ÷ ours": cost.seconds / ours.seconds,
            "Memory ÷ ours": cost.megabytes / ours.megabytes,
        }
        for name, cost, wrong in found
    ]
    draw(table)
    return table


def draw(table):
    figure = Figure(figsize=(9, 2), layout="constrained")
    for axes, column in zip(
        figure.subplots(1, 3, sharey=True), ("Seconds", "Peak MB", "Error %"), strict=True
    ):
        colours = ["#1b7837"] + ["#a6a6a6"] * (len(table) - 1)
        bars = axes.barh(
            [row["Program"] for row in table], [row[column] for row in table], color=colours
        )
        axes.bar_label(
            bars,
            fmt=lambda value: f"{value:.3g}" if 1 < value < 100 else f"{value:.{2 * (value < 1)}f}",
            padding=3,
        )
        axes.set(title=column, xticks=[], xmargin=0.2, frame_on=False)
        axes.tick_params(length=0)
    axes.invert_yaxis()
    figure.savefig(PAGE.with_name("race.png"), dpi=110)
