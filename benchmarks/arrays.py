"""From an array to its labels, beside the libraries that people call today."""

import numpy as np
import skfuzzy
from sklearn.cluster import KMeans
from tribbleclustering import FuzzyCMeans

import fuzzyseg
from benchmarks.measure import best_time
from benchmarks.scenes import error, spectral_scene

CASES = [(1024, 1, 3), (1024, 4, 5), (1024, 13, 9), (1500, 7, 7), (2240, 3, 4)]
"""Side, bands and classes."""


def kmeans(points, classes):
    return KMeans(classes, random_state=0).fit_predict(points)


def tribble(points, classes):
    return FuzzyCMeans(classes, random_state=0).fit(points).labels_


def scikit_fuzzy(points, classes):
    """Its tolerance is on the norm of all memberships, so it is scaled to stop at 1e-5 each.

    Any looser, and it stops before its random start has come apart.
    """
    tolerance = 1e-5 * np.sqrt(len(points) * classes)
    return skfuzzy.cmeans(points.T, classes, 2, tolerance, 100, seed=0)[1].argmax(axis=0)


def compare(side, bands, classes):
    # Noise adds up over bands, and past this level every FCM collapses to one centre.
    image, truth = spectral_scene(
        (side, side), bands, classes, apart=max(3, 2 * bands**0.5), width=30
    )
    points = image.reshape(bands, -1).T.copy()

    def ours(method):
        took, result = best_time(lambda: fuzzyseg.segment(image, classes, method=method), 5)
        return took, error(result.labels, truth)

    def theirs(peer, repeats):
        took, labels = best_time(lambda: peer(points, classes), repeats)
        return took, error(labels.reshape(truth.shape) + 1, truth)

    runs = {
        "`hmrf`": ours("hmrf"),
        "`KMeans`": theirs(kmeans, 3),
        "`fcm`": ours("fcm"),
        "tribble": theirs(tribble, 1),
    }
    if side <= 1024:  # It would take minutes on the others.
        runs["scikit-fuzzy"] = theirs(scikit_fuzzy, 1)
    return {
        "Pixels, bands, classes": f"{side}², {bands}, {classes}",
        **{name: f"{took:.3f} s ({wrong:.1f}%)" for name, (took, wrong) in runs.items()},
        "`KMeans` ÷ `hmrf`": runs["`KMeans`"][0] / runs["`hmrf`"][0],
        "tribble ÷ `fcm`": runs["tribble"][0] / runs["`fcm`"][0],
    }


def rows():
    return (compare(*case) for case in CASES)
