"""Everything off the main road, each beside the library or the plain case that it should match."""

import shutil
import tempfile
from functools import partial

import numpy as np
import rasterio
from rasterio import features
from scipy import ndimage
from skimage import exposure, restoration, segmentation
from sklearn.cluster import KMeans

import fuzzyseg
from benchmarks.files import CLASSES, TILED, scene, truth_of, write_raster
from benchmarks.measure import best_time
from benchmarks.scenes import spectral_scene
from fuzzyseg.methods import METHODS

SIDE = 2048


def seconds(function, *arguments, **options):
    return best_time(partial(function, *arguments, **options), 2)[0]


def kmeans(image, classes):
    points = image.reshape(len(image), -1).T.copy()
    return best_time(lambda: KMeans(classes, random_state=0).fit_predict(points), 1)[0]


def clustering():
    image = spectral_scene((SIDE, SIDE), 4, 5, width=30)[0]
    peer = kmeans(image, 5)
    settings = [{"method": name} for name in METHODS] + [
        {"method": "flicm", "fuzziness": 1.7},
        {"window": 5},
        {"window": 7},
        {"window_mode": "adaptive"},
        {"exact": True},
    ]
    for options in settings:
        name = ", ".join(f"{key}={value}" for key, value in options.items())
        yield f"`{name}`", seconds(fuzzyseg.segment, image, 5, **options), "`KMeans`", peer
    yield "`classes=auto`", seconds(fuzzyseg.segment, image), "`KMeans`, for one count", peer
    for name, shape, bands, classes in [
        ("2 classes", (SIDE, SIDE), 4, 2),
        ("16 classes, 1024²", (1024, 1024), 4, 16),
        ("40 classes, 1024²", (1024, 1024), 4, 40),
        ("200 bands, 700²", (700, 700), 200, 5),
    ]:
        other = spectral_scene(shape, bands, classes, width=30)[0]
        yield name, seconds(fuzzyseg.segment, other, classes), "`KMeans`", kmeans(other, classes)
    volume = spectral_scene((192, 192, 192), 1, 3)[0]
    ours = seconds(fuzzyseg.segment, volume[0], 3, band_axis=None)
    yield "192³ volume", ours, "`KMeans`", kmeans(volume, 3)


def steps():
    """What one step adds to a run, beside a library's time for that step alone."""
    image = spectral_scene((SIDE, SIDE), 1, 4, width=30)[0][0]
    unit = (image - image.min()) / np.ptp(image)
    run = partial(seconds, fuzzyseg.segment, image, 4, method="fcm")
    plain, labels = run(), fuzzyseg.segment(image, 4, method="fcm").labels
    for options, peer, *arguments in [
        ({"impulse": "always"}, ndimage.median_filter, image, 3),
        ({"median": 5}, ndimage.median_filter, image, 5),
        ({"gaussian": 2}, ndimage.gaussian_filter, image, 2),
        ({"bilateral": 1.5}, restoration.denoise_bilateral, unit, 7),
        ({"clahe": 3}, exposure.equalize_adapthist, unit),
        ({"deviation": 1}, ndimage.uniform_filter, np.stack([image, image]), (1, 7, 7)),
        (
            {"method": "superpixel"},
            partial(segmentation.slic, channel_axis=None),
            unit,
            SIDE**2 // 36,
        ),
        ({"min_size": 8}, features.sieve, labels, 8),
        ({"min_size": 8, "rejudge": True}, features.sieve, labels, 8),
        ({"fill_holes": True}, ndimage.binary_fill_holes, labels == 4),
        ({"opening": 2}, ndimage.grey_opening, labels, 5),
        ({"smooth": 2}, ndimage.median_filter, labels, 5),
    ]:
        name = ", ".join(f"{key}={value}" for key, value in options.items())
        theirs = best_time(partial(peer, *arguments), 1)[0]
        yield (
            f"`{name}`, added",
            run(**options) - plain,
            f"`{getattr(peer, 'func', peer).__name__}`",
            theirs,
        )


def files(folder):
    def run(inputs, **options):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fresh = partial(tempfile.mkdtemp, dir=scratch)
            return best_time(
                lambda: fuzzyseg.run(inputs, fresh(), CLASSES, report=False, **options)
            )[0]

    source, side = scene(folder, 2 * SIDE), 2 * SIDE
    plain = run(source)
    with rasterio.open(source) as file:
        values = file.read()
    striped = write_raster(folder / "striped.tif", values.shape, [(0, values)], compress="deflate")
    yield "4096², striped", run(striped), "the tiled file", plain
    pieces = folder / "pieces"
    shutil.rmtree(pieces, ignore_errors=True)
    pieces.mkdir()
    for y, x in np.ndindex(20, 20):
        piece = values[:, 205 * y : 205 * (y + 1), 205 * x : 205 * (x + 1)]
        write_raster(
            pieces / f"{y}-{x}.tif", piece.shape, [(0, piece)], (205 * y, 205 * x), **TILED
        )
    opening = seconds(lambda: [rasterio.open(path).close() for path in pieces.iterdir()])
    yield "4096² in 400 files", run(pieces), "the one file, plus opening 400", plain + opening
    sparse = write_raster(
        folder / "sparse.tif", (4, 4 * side, side), [(side, values[:, :1024])], nodata=0, **TILED
    )
    yield "4096 × 16384, 94% empty", run(sparse), "four full 4096² files", 4 * plain

    truth = truth_of(side)
    outlines = seconds(lambda: sum(1 for _ in features.shapes(truth)))
    yield (
        "Polygons, added",
        run(source, polygons=True) - plain,
        "`shapes`, writing nothing",
        outlines,
    )
    known = write_raster(folder / "truth.tif", (1, side, side), [(0, truth[None])], **TILED)
    transforms = 2 * CLASSES * seconds(ndimage.distance_transform_edt, truth != 1)
    yield (
        "Scores with Hausdorff, added",
        run(source, truth=known) - plain,
        "distance transforms",
        transforms,
    )


def rows(folder):
    for group in (clustering(), steps(), files(folder)):
        for case, ours, peer, theirs in group:
            yield {"Case": case, "Seconds": ours, "Beside": peer, "Its seconds": theirs}
