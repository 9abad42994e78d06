"""The README's picture: `python -m benchmarks.picture`."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from rasterio.features import sieve
from sklearn.cluster import KMeans

import fuzzyseg
from benchmarks.scenes import error
from benchmarks.tables import PAGE
from fuzzyseg.synthetic import landscape, observe

COLOURS = ListedColormap(["#2b6cb0", "#1f6b3a", "#a9d16b", "#b5484d", "#e8d5a3"])

rng = np.random.default_rng(0)
truth = landscape(640, rng)[120:480, 130:610]
image = observe(truth, 700, rng)
points = image.reshape(len(image), -1).T.astype(np.float32)
kmeans = KMeans(5, n_init=4, random_state=0).fit(points)
by_brightness = np.argsort(np.argsort(kmeans.cluster_centers_.mean(axis=1))).astype(np.uint8) + 1
maps = {
    "k-means and a sieve": sieve(by_brightness[kmeans.labels_].reshape(truth.shape), 8),
    "fuzzyseg": fuzzyseg.segment(image, 5).labels,
}

figure = Figure(figsize=(12, 3.35), layout="constrained")
first, *others = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
first.imshow(np.clip(image[[2, 3, 0]].transpose(1, 2, 0) / [3500, 5000, 3500], 0, 1))
first.set_title("A generated scene with heavy noise")
for axes, (name, labels) in zip(others, maps.items(), strict=True):
    axes.imshow(labels, cmap=COLOURS, vmin=1, vmax=5, interpolation="nearest")
    axes.set_title(f"{name}: {error(labels, truth):.1f}% wrong")
figure.savefig(PAGE.with_name("picture.png"), dpi=100)
