"""400 overlapping aerial tiles, each under its own exposure."""

from pathlib import Path

from benchmarks.downloads import aerial_tiles
from benchmarks.features import PYTHON, Case

CLASSES = 6
SCRIPT = """
import glob, runpy, sys
from rasterio.merge import merge
tiles, script, classes = sys.argv[1:]
merge(sorted(glob.glob(tiles + "/*.tif")), dst_path="merged.tif", dst_kwds={"compress": None})
runpy.run_path(script)["main"]("merged.tif", classes, "labels.tif", True)
"""


def cases(folder, scenes, is_large):
    side = 512 if is_large else 128
    tiles = aerial_tiles(scenes, folder, side=side, overlap=side // 8)
    script = [*PYTHON, SCRIPT, tiles, Path(__file__).parents[1] / "kmeans_script.py", CLASSES]
    peer = "rasterio's merge, which leaves the steps, and k-means"
    yield Case(
        f"Balancing 400 files of {side}²", peer, script, tiles, {"segment": {"classes": CLASSES}}
    )
