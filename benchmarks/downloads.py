"""Downloads of real texture: a Sentinel-2 granule, many dates, and overlapping aerial tiles."""

import datetime
import shutil
import sys
import zipfile
from itertools import product

import numpy as np
import rasterio
from rasterio.transform import from_origin
from scipy import ndimage

from benchmarks.files import TILED, write_raster

NAME, TIME = "S2A_MSIL2A_20230821T221941_N0509_R029_T01KAB_20230822T021825", "20230821T221941"
LAND_BANDS = {10: ("B02", "B03", "B04", "B08"), 20: ("B05", "B06", "B07", "B8A", "B11", "B12")}
UNUSED = {
    10: "AOT TCI WVP",
    20: "AOT B01 B02 B03 B04 TCI WVP",
    60: "AOT B01 B02 B03 B04 B05 B06 B07 B09 B11 B12 B8A SCL TCI WVP",
}
"""The other images of a Level-2A product. They are copies here, which only fill the archive."""
TILE_SIDES = {10: 1024, 20: 640, 60: 192}
JPEG2000 = {"quality": 100, "reversible": True, "resolutions": 5, "precincts": "{256,256}"}
SHADOW, CLEAR, CLOUD = 3, 4, 9
DECODE = "import sys, rasterio\nfor path in sys.argv[1:]: rasterio.open(path).read()"


def decoding(folder, *patterns):
    """The command that only decodes the files of those names, anywhere in a folder."""
    return [sys.executable, "-c", DECODE, *(f for each in patterns for f in folder.rglob(each))]


def texture(scenes, band, side, step=1):
    """Stored numbers of `sentinel2_amazon`, which carry the offset, mirrored to any size."""
    with rasterio.open(scenes / "sentinel2_amazon" / "image.tif") as file:
        values = file.read(file.descriptions.index(band.replace("B0", "B")) + 1)[:228, :240]
    values = np.rint(10_000 * values[::step, ::step]).astype(np.uint16)
    return np.pad(values, [(0, max(side - n, 0)) for n in values.shape], "symmetric")[:side, :side]


def scene_classes(side, rng):
    """Clouds over 15% of the scene, and their shadows."""
    field = ndimage.gaussian_filter(rng.normal(size=(side // 6 + 1,) * 2), 3)
    cloud = (field > np.quantile(field, 0.85)).repeat(6, 0).repeat(6, 1)[:side, :side]
    shadow = np.roll(cloud, (12, -12), (0, 1))
    return np.select([cloud, shadow], np.uint8([CLOUD, SHADOW]), np.uint8(CLEAR))


def granule(scenes, folder, side=10980):
    """A folder with a SAFE product, tiled as ESA's are."""
    safe = folder / f"granule-{side}" / f"{NAME}.SAFE"
    if (metadata := safe / "MTD_MSIL2A.xml").exists():
        return safe.parent

    def path(layer, metres):
        images = safe / f"GRANULE/L2A_T01KAB_A042640_{TIME}/IMG_DATA/R{metres}m"
        images.mkdir(parents=True, exist_ok=True)
        return images / f"T01KAB_{TIME}_{layer}_{metres}m.jp2"

    def write(layer, metres, values):
        place = {"crs": "EPSG:32701", "transform": from_origin(99_960, 8_200_000, metres, metres)}
        tiles = {"blockxsize": TILE_SIDES[metres], "blockysize": TILE_SIDES[metres]}
        layout = place | tiles | JPEG2000 | {"dtype": values.dtype}
        with rasterio.open(
            path(layer, metres), "w", "JP2OpenJPEG", *values.shape, 1, **layout
        ) as file:
            file.write(values, 1)

    write("SCL", 20, scene_classes(side // 2, np.random.default_rng(0)))
    for metres, bands in (LAND_BANDS | {60: ("B01",)}).items():
        for band in bands:
            write(band, metres, texture(scenes, band, side * 10 // metres, metres // 10))
        for layer in set(UNUSED[metres].split()) - set(bands):
            shutil.copy(
                path("SCL", 20) if layer == "AOT" else path(bands[0], metres), path(layer, metres)
            )
    offsets = "<BOA_ADD_OFFSET>-1000</BOA_ADD_OFFSET>" * 13
    metadata.write_text(f"<Level-2A_User_Product>{offsets}</Level-2A_User_Product>")
    return safe.parent


def zipped(folder, deflated):
    """A folder with the zip of what another holds."""
    path = folder.with_name(f"{folder.name}-{'deflated' if deflated else 'stored'}") / f"{NAME}.zip"
    if not path.exists():
        path.parent.mkdir()
        method = zipfile.ZIP_DEFLATED if deflated else zipfile.ZIP_STORED
        with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
            for file in sorted(folder.rglob("*.*")):
                archive.write(file, file.relative_to(folder))
    return path.parent


def aerial_tiles(scenes, folder, count=20, side=512, overlap=64):
    """`count`² 8-bit tiles that overlap, each under its own exposure."""
    folder = folder / f"aerial-{count**2}-{side}"
    if folder.exists():
        return folder
    folder.mkdir()
    rng, step = np.random.default_rng(0), side - overlap
    bands = [texture(scenes, band, count * step + overlap) for band in ("B04", "B03", "B02")]
    for row, column in product(range(count), repeat=2):
        y, x = row * step, column * step
        ground = np.array([band[y : y + side, x : x + side] for band in bands]) / 8 - 100
        seen = ground * rng.uniform(0.8, 1.2) + 2 * rng.standard_normal(ground.shape, "f")
        values = seen.clip(1, 255).astype(np.uint8)
        path = folder / f"{row}_{column}.tif"
        write_raster(path, values.shape, [(0, values)], (y, x), **TILED, dtype="uint8")
    return folder


def many_dates(scenes, folder, dates=100, side=2048):
    """Cloudy dates as Earth Search names them: six bands and SCL, in its large blocks."""
    folder = folder / f"dates-{dates}-{side}-folders"
    if folder.exists():
        return folder
    steps = {"B02": 1, "B03": 1, "B04": 1, "B08": 1, "B11": 2, "B12": 2}
    ground = {band: texture(scenes, band, side // step, step) for band, step in steps.items()}
    for number in range(dates):
        rng, day = np.random.default_rng(number), datetime.date(2023, 1, 1)
        own = folder / f"S2B_33TVN_{day + datetime.timedelta(3 * number):%Y%m%d}_0_L2A"
        own.mkdir(parents=True)
        layers = {b: v + rng.integers(0, 40, v.shape, np.uint16) for b, v in ground.items()}
        for name, values in (layers | {"SCL": scene_classes(side // 2, rng)}).items():
            step = side // len(values)
            layout = TILED | {"blockxsize": 1024 // step, "blockysize": 1024 // step, "nodata": 0}
            layout |= {"transform": from_origin(500_000, 5_300_000, 10 * step, 10 * step)}
            layout |= {"dtype": values.dtype, "predictor": 2}
            write_raster(own / f"{name}.tif", (1, *values.shape), [(0, values[None])], **layout)
    return folder
