"""What a file that could not be read really is. Most such files are sound, and of another kind."""

import re
from contextlib import suppress
from pathlib import Path

HEAD_BYTES = 2048
GZIPPED_SUFFIXES = (".tif.gz", ".tiff.gz", ".asc.gz", ".hgt.gz")
UNPACK = "Unpack it, and give the folder or the file that it holds."
TO_TIFF = "Save it as TIFF with the program that made it."
TO_GEOTIFF = "Convert it to GeoTIFF, with QGIS or gdal_translate."
AS_AREA = "Give the imagery here, and this file as --truth or input.mask."

FAILED_DOWNLOADS = (
    (rb"\Z", "empty", "Download or copy it again."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the real file with `git lfs pull`."),
    (
        rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|error>)",
        "a web page",
        "A server sent it in place of the file, often to ask for a login. Download the file again.",
    ),
    (rb"\x00\x05\x16\x07", "the metadata that macOS keeps beside a file", "Leave it out."),
)
"""The start of a file, what it then is, and the way out."""
OTHER_FORMATS = (
    (
        rb"\x0e\x03\x13\x01",
        "an HDF4 file, as MODIS and ASTER products are, which the GDAL in use was built without",
        "Convert it to GeoTIFF with QGIS, or with gdal_translate from a GDAL that has HDF4.",
    ),
    (rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|(?s:.{257})ustar", "an archive", UNPACK),
    (rb"msid", "a MrSID image, a closed format", TO_GEOTIFF),
    (rb"%PDF", "a PDF document", TO_GEOTIFF),
    (rb"LASF", "a lidar point cloud, and not a raster", "Grid it first, with PDAL for instance."),
    (rb"(?s:.{4})ftyp(hei|mif1|avif)", "a HEIC or AVIF picture", "Save it as PNG or TIFF."),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL picture", "Save it as PNG or TIFF."),
    (rb"(?s:.{4})ftyp(isom|mp4|qt)|RIFF(?s:.{4})AVI ", "a video", "Save a frame as PNG or TIFF."),
    (rb"8BPS|gimp xcf|v/1\x01", "a Photoshop, GIMP or OpenEXR image", TO_TIFF),
    (rb"ZISRAWFILE|\xda\xce\xbe\x0a", "in a microscope maker's own format", TO_TIFF),
    (rb"NRRD|ObjectType *=", "an NRRD or MetaImage volume", "Save it as NIfTI, with 3D Slicer."),
    (rb"SIMPLE  =", "a FITS image", TO_TIFF),
    (rb"PAR1", "a Parquet table, and not an image", AS_AREA),
    (rb"ENVI\s", "an ENVI header", "Give the file of pixels that lies beside it."),
)
BY_SUFFIX = (
    (".csv .tsv .xlsx .xls .ods", "a table, and not an image", AS_AREA),
    (".shp .shx .dbf .geojson .kml .kmz .gml .fgb", "vector data, and not an image", AS_AREA),
    (
        ".npy .npz .mat .pkl .pt",
        "a saved array",
        "Save it as TIFF, or load it in Python and pass the array to fuzzyseg.segment.",
    ),
    (".zip .tar .tgz .7z .rar", "an archive", UNPACK),
    (".ecw", "an ECW image, a closed format", TO_GEOTIFF),
    (".lif .oib .oir .vsi .mrxs", "in a microscope maker's own format", TO_TIFF),
    (".cr3 .raf .orf .rw2", "a camera's raw file", "Develop it to TIFF first."),
    (".mgz .mgh .mnc", "a FreeSurfer or MINC volume", "Save it as NIfTI."),
    (".svg .eps", "a drawing, and has no pixels", "Export it as PNG."),
    (".dvc", "DVC's pointer to a file", "Run `dvc pull`, and give the file itself."),
    (".tfw .jgw .pgw .wld .prj", "the georeferencing of an image", "Give the image beside it."),
)


def true_cause(location: str, as_image: bool) -> str | None:
    """The end of a sentence that starts with the file's name, or None if it may well be damaged."""
    path, head = Path(location), None
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except PermissionError:
        return "may not be read by this user. Change its permissions."
    except (OSError, ValueError):
        pass  # A folder or a URL has only its name to go by.

    def by_start(kinds: tuple[tuple[bytes, str, str], ...]) -> list[tuple[str, str]]:
        return [row[1:] for row in kinds if head is not None and re.match(row[0], head)]

    found = by_start(FAILED_DOWNLOADS)
    if as_image:
        found += [row[1:] for row in BY_SUFFIX if path.suffix.lower() in row[0].split()]
        # These are read as they are packed, so they can only have failed for another reason.
        is_packed = path.name.lower().endswith((".nii.gz", *GZIPPED_SUFFIXES))
        found += [] if is_packed else by_start(OTHER_FORMATS)
    if found:
        kind, advice = found[0]
        return f"is {kind}. {advice}"
    return _without_signature(path, head) if as_image and head else None


def _without_signature(path: Path, head: bytes) -> str | None:
    suffix = path.suffix.lower()
    if suffix == ".gpkg" and _holds_features(path):
        return f"is vector data, and not an image. {AS_AREA}"
    has_header = any(Path(name).exists() for name in (path.with_suffix(".hdr"), f"{path}.hdr"))
    if suffix in (".raw", ".bin", ".dat", ".bil", ".bsq", ".bip") and not has_header:
        return "has no header to give its size and type. Put its ENVI .hdr file beside it."
    if suffix in (".txt", ".json", ".xml", ".yaml", ".md", ".xyz") and b"\0" not in head:
        return "is text, and not a grid of pixels. Give the image itself."
    return None


def _holds_features(path: Path) -> bool:
    import pyogrio

    with suppress(pyogrio.errors.DataSourceError):
        return len(pyogrio.list_layers(path)) > 0
    return False
