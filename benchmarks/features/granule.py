"""A Sentinel-2 granule in JPEG 2000: as a folder, and zipped with and without compression."""

from benchmarks.downloads import LAND_BANDS, decoding, granule, zipped
from benchmarks.features import Case


def cases(folder, scenes, is_large):
    side = 10980 if is_large else 1098
    unzipped = granule(scenes, folder, side)
    names = (f"*_{band}_{metres}m.*" for metres, bands in LAND_BANDS.items() for band in bands)
    used = decoding(unzipped, *names, "*_SCL_20m.*")
    kinds = {
        "folder": unzipped,
        "zip": zipped(unzipped, deflated=False),
        "deflated zip": zipped(unzipped, deflated=True),
    }
    for kind, inputs in kinds.items():
        name = f"Sentinel-2 JPEG 2000, {side}², {kind}"
        yield Case(name, "decoding the folder's bands", used, inputs, {"segment": {"classes": 8}})
