"""Small dated scenes, and ways to look at what was made of them."""

import csv

import numpy as np
import rasterio

from fuzzyseg.synthetic import write_sample


def add_scene(path, seed=0, side=96):
    write_sample(path, side=side, noise=150, seed=seed)
    return path


def change_pixels(path, change):
    with rasterio.open(path, "r+") as file:
        values = file.read()
        file.write(np.where(values > 0, change(values), 0).astype(values.dtype))


def cut_short(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    return content


def labels_in(folder):
    with rasterio.open(folder / "labels.tif") as file:
        return file.read(1)


def table_in(out):
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        return {row["scene"]: row for row in csv.DictReader(file)}
