"""Which files are scenes, and which of them a folder or a pattern stands for."""

import glob
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from pathlib import Path

from fuzzyseg.errors import InputError
from fuzzyseg.io.diagnosis import GZIPPED_SUFFIXES, true_cause
from fuzzyseg.io.locations import file_name, is_url, reading
from fuzzyseg.io.remote import filesystem
from fuzzyseg.redaction import redact

NIFTI_SUFFIXES = (".nii", ".nii.gz")
NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
SCENE_SUFFIXES = (
    *NIFTI_SUFFIXES,
    *NETCDF_SUFFIXES,
    *DICOM_SUFFIXES,
    *GZIPPED_SUFFIXES,
    *(".tif", ".tiff", ".gtiff", ".btf", ".cog", ".vrt", ".jp2", ".j2k", ".img", ".asc", ".hgt"),
    *(".bil", ".bsq", ".bip", ".dem", ".dt1", ".dt2", ".ntf", ".nitf", ".pix", ".rst", ".sdat"),
    *(".h5", ".hdf5", ".he5", ".zarr", ".grib", ".grib2", ".grb", ".grb2"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm"),
)
ZIPPED_SUFFIXES = (".tif", ".tiff", ".jp2", ".asc", ".bil", ".hgt")
WORKBOOK_SUFFIXES = (".xlsx", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
VECTOR_SUFFIXES = (
    *TABLE_SUFFIXES,
    *(".geojson", ".geojsonl", ".json", ".gpkg", ".sqlite", ".shp", ".zip", ".gdb", ".fgb"),
    *(".kml", ".kmz", ".gml"),
)
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
LAYER = "layername="
SIDECAR = re.compile(r"\.(xml|ovr|msk|prj|hdr|aux|txt|json|wld|(?!raw)\w\ww|(tif|jpg|png)w)")
OUTPUTS = ("labels", "confidence", "memberships", "composite", "result")
PRODUCT_HINT = re.compile(
    r"(?<![a-z])(?:b\d|[hv]{2}(?![a-z])|scl|fmask|mask|qa_|udm2|s2[a-d]_|3b_|bgrn|composite"
    r"|ls_map|coastal|blue|green|red|nir|swir)",
    re.IGNORECASE,
)
"""Something that every product's paths hold. It spares a folder of plain tiles all the rest."""


def is_scene(path: str | Path) -> bool:
    """Whether a file holds an image, rather than being a sidecar, a document or a hidden file."""
    location = str(path)
    name = file_name(location).name.lower()
    if name.startswith((".", "~$")) or name == "dicomdir":
        return False
    if name.endswith(SCENE_SUFFIXES):
        return True
    file = Path(location)
    if is_url(location) or not file.is_file():
        return False
    is_envi = file.suffix.lower() in ("", ".dat", ".raw", ".bin") and any(
        header.exists() for header in (file.with_suffix(".hdr"), Path(f"{file}.hdr"))
    )
    return is_envi or is_beam_dimap(location) or is_dicom(location)


def is_beam_dimap(location: str) -> bool:
    """SNAP's own format. A SPOT scene's `.dim` has no such folder, and is only a sidecar."""
    return location.endswith(".dim") and Path(location).with_suffix(".data").is_dir()


def archive_of(location: str) -> str | None:
    """The zip file, if `expand` found the location inside one."""
    found = re.match(r"/vsizip/\{(?!/vsi)(.+?)\}/", location)
    return found[1] if found else None


def is_dicom(location: str) -> bool:
    """Scanners name their files anyhow, so the content decides where the name does not."""
    name = file_name(location).name.lower()
    if name.endswith(SCENE_SUFFIXES) or not Path(location).is_file():
        return name.endswith(DICOM_SUFFIXES)
    with reading(location), Path(location).open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_zarr(location: str) -> bool:
    markers = "zarr.json", ".zgroup", ".zarray"
    is_named = file_name(location).suffix.lower() == ".zarr"
    return is_named or any(Path(location, marker).exists() for marker in markers)


def is_vector(path: str | Path) -> bool:
    return file_name(split_layer(str(path))[0]).suffix.lower() in VECTOR_SUFFIXES


def shapefile_parts(location: str) -> list[str]:
    """The files that a local `.shp` needs beside it."""
    path = Path(location)
    if is_url(location) or path.suffix.lower() != ".shp":
        return []
    suffixes = (*SHAPEFILE_PARTS, *map(str.upper, SHAPEFILE_PARTS))
    return [str(part) for suffix in suffixes if (part := path.with_suffix(suffix)).exists()]


def split_layer(location: str) -> tuple[str, str | None]:
    """The file, and its layer if one is named as QGIS does, in `file.gpkg|layername=roads`."""
    file, *choices = _split_choices(location)
    layers = (choice.removeprefix(LAYER) for choice in choices if choice.startswith(LAYER))
    return file, next(layers, None) or None


def conditions_in(location: str) -> list[str]:
    """What picks some of a file's features, as in `districts.shp|NAME_1=Pará|Santarém`."""
    _, *choices = _split_choices(location)
    # QGIS adds the last two to a layer's source, and they pick nothing that we would read.
    return [c for c in choices if c and not c.startswith((LAYER, "layerid=", "geometrytype="))]


def _split_choices(location: str) -> list[str]:
    """A bar elsewhere than after a vector file's name is part of a name, or of SQL."""
    parts = re.split(r"\|(?=subset=)", location, maxsplit=1)
    pieces = parts[0].split("|")
    for end in range(1, len(pieces) + 1):
        if file_name(file := "|".join(pieces[:end])).suffix.lower() in VECTOR_SUFFIXES:
            return [file, *pieces[end:], *parts[1:]]
    return [location]


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts B2 before B10."""
    pieces = re.split(r"([0-9]+)", text.lower())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def list_scenes(folder: str | Path) -> list[str]:
    """The images directly in a folder or under a bucket's prefix, in natural order."""
    location = str(folder)
    with reading(location):
        if is_url(location):
            return _scenes([f"s3://{key.rstrip('/')}" for key in filesystem(location).ls(location)])
        return _scenes_on_disk(Path(location).iterdir())


def expand(inputs: Sequence[str | Path]) -> list[str]:
    """The files that paths, folders, patterns and URLs stand for, each once."""
    if not inputs:
        raise InputError("No input was given. Name a file, a folder or a pattern.")
    files = list(dict.fromkeys(file for given in inputs for file in _expand(str(given))))
    # A shell's `*` brings sidecars along.
    return [f for f in files if not SIDECAR.fullmatch(file_name(f).suffix.lower())] or files


def _expand(given: str) -> list[str]:
    if given.startswith("/vsi") or re.match(r'[A-Z0-9_]{3,}:"?[^:]+:', given):
        return [given]
    if is_url(given):
        return _expand_url(given)
    if "://" in given:
        raise InputError(f"Cannot read {redact(given)}. Give a path, or an s3:// or https:// URL.")
    path = Path(given).expanduser()
    if not path.exists() and glob.has_magic(given):
        found = _scenes(glob.glob(str(path), recursive=True))  # noqa: PTH207
    elif not path.exists():
        raise InputError(f"{redact(given)} does not exist. Check the path.")
    elif path.suffix == ".data" and path.with_suffix(".dim").is_file():
        return [str(path.with_suffix(".dim"))]
    elif not path.is_dir() or is_zarr(str(path)) or (path / "hdr.adf").exists():
        return _zipped_scenes(path) or [str(path)]
    else:
        # Products and scanners bury their images in subfolders.
        found = [] if path.suffix.upper() == ".SAFE" else list_scenes(path)
        found = found or _scenes_on_disk(filterfalse(_is_in_dimap, path.glob("[!.]*/**/*")))
        found = found or [
            scene for file in sorted(path.iterdir()) for scene in _zipped_scenes(file)
        ]
    return found or _refuse_empty(given)


def _is_in_dimap(path: Path) -> bool:
    return any(p.suffix == ".data" and p.with_suffix(".dim").is_file() for p in path.parents[:2])


def _zipped_scenes(path: Path) -> list[str]:
    """The rasters in a zip file that GDAL reads in place. Earth Engine sends its downloads so."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    with reading(str(path)), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(ZIPPED_SUFFIXES)]
    return _scenes([f"/vsizip/{{{path.absolute()}}}/{name}" for name in names])


def _expand_url(url: str) -> list[str]:
    is_pattern = glob.has_magic(url)
    if not url.startswith("s3://") or (is_scene(url) and not is_pattern):
        return [url.rstrip("/")]
    with reading(url):
        bucket = filesystem(url)
        if is_pattern:
            return _scenes([f"s3://{key}" for key in bucket.glob(url)]) or _refuse_empty(url)
        return (list_scenes(url) or _refuse_empty(url)) if bucket.isdir(url) else [url]


def _scenes(locations: list[str]) -> list[str]:
    return sorted(filter(is_scene, locations), key=lambda name: (natural_order(name), name))


def _scenes_on_disk(paths: Iterable[Path]) -> list[str]:
    """Without the maps and saved work of an earlier run, which people keep beside their scenes."""

    def is_output(path: Path) -> bool:
        is_named = path.name.partition(".")[0] in OUTPUTS
        return ".fuzzyseg" in path.parts or (is_named and path.with_name("run.json").exists())

    def is_unpacked(path: Path) -> bool:
        return path.name.lower().endswith(GZIPPED_SUFFIXES) and path.with_suffix("").exists()

    return _scenes([str(path) for path in paths if not (is_output(path) or is_unpacked(path))])


def _refuse_empty(given: str) -> list[str]:
    for file in sorted(Path(given).glob("[!.]*"))[:20] if Path(given).is_dir() else ():
        if not SIDECAR.fullmatch(file.suffix.lower()) and (cause := true_cause(str(file), True)):
            raise InputError(f"Found no image that can be read in {given}: {file.name} {cause}")
    raise InputError(f"Found no image in {redact(given)}. Check the path, or name the files.")
