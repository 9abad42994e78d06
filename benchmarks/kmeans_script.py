"""What a practitioner writes today: sample, k-means, predict by strips, sieve, COG.

python kmeans_script.py SCENE CLASSES LABELS [tuned]

Tuned, GDAL uses every core, and the COG has the quickest compression.
"""

import sys

import numpy as np
import rasterio
from rasterio.features import sieve
from rasterio.windows import Window
from sklearn.cluster import KMeans

STRIP = 512


def main(scene, classes, out, tuned=False):
    with rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS" if tuned else 1), rasterio.open(scene) as source:
        height, width = source.shape
        rng = np.random.default_rng(0)
        corners = rng.integers(0, (width - 32, height - 32), (200, 2))
        sample = np.hstack(
            [source.read(window=Window(x, y, 32, 32)).reshape(source.count, -1) for x, y in corners]
        )
        model = KMeans(int(classes), random_state=0).fit(sample.T.astype(np.float32))
        labels = np.empty((height, width), np.uint8)
        for top in range(0, height, STRIP):
            strip = source.read(window=Window(0, top, width, min(STRIP, height - top)))
            points = np.ascontiguousarray(strip.reshape(source.count, -1).T, np.float32)
            labels[top : top + STRIP] = model.predict(points).reshape(-1, width) + 1
        layout = {"crs": source.crs, "transform": source.transform, "nodata": 0, "dtype": "uint8"}
        quick = {
            "compress": "deflate",
            "overview_resampling": "nearest",
            "level": 1 if tuned else 6,
        }
        with rasterio.open(out, "w", "COG", width, height, 1, **layout, **quick) as target:
            target.write(sieve(labels, 8), 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
