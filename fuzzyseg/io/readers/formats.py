"""Picks the reader for a file. Each reader's library is imported only when it is needed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from fuzzyseg.geometry.georeference import is_georeferenced
from fuzzyseg.io.gdal import borrow, close_idle, rule_out_sidecars
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.listing import (
    NETCDF_SUFFIXES,
    NIFTI_SUFFIXES,
    archive_of,
    is_beam_dimap,
    is_dicom,
    is_zarr,
)
from fuzzyseg.io.locations import absolute, file_name, is_url, reading
from fuzzyseg.io.readers.raster import RasterMosaic, check_envi_size
from fuzzyseg.io.readers.snap import add_band_descriptions, open_dimap
from fuzzyseg.io.readers.variables import Layers, choose_variables
from fuzzyseg.io.readers.world_files import add_crs_from_prj
from fuzzyseg.io.remote import map_for
from fuzzyseg.params.input import InputParams
from fuzzyseg.redaction import redact

HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".hdf")
BROWSER_BAND = re.compile(r"_\(Raw\)\.tiff?$")
"""One band from the Copernicus Browser, which may add its `dataMask` as a second."""
ANALYZE_HEADERS = ((348).to_bytes(4, "little"), (348).to_bytes(4, "big"))


def open_files(files: Sequence[str], params: InputParams) -> dict[str, Layers]:
    """What each file holds. DICOM files together make one image."""
    if all(map(is_dicom, files)):
        from fuzzyseg.io.readers.dicom import DicomMosaic

        with reading(files[0]):
            series = DicomMosaic([absolute(file) for file in files], Lease(), params.series)
        return {files[0]: Layers({"": series}, has_series=True)}
    opened = map_for(files)(partial(_open_file, params=params), files)
    return dict(zip(files, opened, strict=True))


def _open_file(given: str, params: InputParams) -> Layers:
    location = absolute(given)
    with reading(given, as_image=True):
        if is_zarr(location):
            from fuzzyseg.io.readers.datasets import open_zarr

            layers = open_zarr(location, params.variables)
        elif file_name(location).suffix.lower() in NETCDF_SUFFIXES:
            from fuzzyseg.io.readers.datasets import open_netcdf

            layers = open_netcdf(location, params.variables)
        elif is_beam_dimap(location):
            layers = open_dimap(location, params.variables)
        elif _is_nifti(location):
            from fuzzyseg.io.readers.nifti import open_nifti

            layers = Layers({"": open_nifti(location, Lease())})
        else:
            layers = _placed_hdf5(location, params) or _open_with_gdal(location, params)
    for mosaic in layers.by_name.values():
        mosaic.name = redact(given)
        if archive := archive_of(location):
            mosaic.name, mosaic.sources = f"{file_name(given)} in {archive}", (archive,)
    return layers


def _placed_hdf5(location: str, params: InputParams) -> Layers | None:
    """GDAL's HDF5 driver ignores CF coordinates, which many such files carry."""
    if file_name(location).suffix.lower() not in HDF5_SUFFIXES or is_url(location):
        return None
    # NetCDF's library reads only some HDF5 files.
    with suppress(Exception):
        from fuzzyseg.io.readers.datasets import open_netcdf

        layers = open_netcdf(location, params.variables)
        if all(layer.grid.crs for layer in layers.by_name.values()):
            return layers
    return None


def _open_with_gdal(location: str, params: InputParams) -> Layers:
    if is_url(location):
        from fuzzyseg.io.readers.remote_tiff import open_remote_tiff

        if tiff := open_remote_tiff(location):
            return Layers({"": tiff})
    lease = Lease()
    # GDAL remembers a URL's content for as long as any handle to it is open.
    close_idle(location)
    try:
        rule_out_sidecars(location, lease)
        with borrow(location, lease) as dataset:
            check_envi_size(dataset)
            if not dataset.count:
                return _open_variables(location, dataset, params.variables, lease)
            return _open_image(location, dataset, lease, params)
    except RasterioIOError:
        if file_name(location).suffix.lower() != ".bmp":
            raise
    from fuzzyseg.io.readers.pictures import PictureMosaic

    return Layers({"": PictureMosaic(location, lease)})


def _open_image(location: str, dataset: DatasetReader, lease: Lease, params: InputParams) -> Layers:
    raster, tags = RasterMosaic(location, dataset, lease), dataset.tags()
    add_crs_from_prj(raster, location)
    if raster.grid.kind == "picture" and tags.get("EXIF_Orientation", "1") in "2345678":
        from fuzzyseg.io.readers.pictures import PictureMosaic

        return Layers({"": PictureMosaic(location, lease)})
    is_tiff = dataset.driver == "GTiff"
    if is_tiff and not params.is_version_1 and Path(location).is_file():
        add_band_descriptions(raster, location)
    if BROWSER_BAND.search(location) and len(raster.bands) == 2 and not params.is_version_1:
        raster.masks += (replace(raster.bands[1], nodata=(0,)),)
        raster.use(raster.bands[:1])
    may_be_stack = not (is_georeferenced(raster.grid) or archive_of(location))
    if is_tiff and (dataset.subdatasets or may_be_stack):
        from fuzzyseg.io.readers.tiff_stacks import open_stack

        return Layers({"": open_stack(raster, params.series)}, has_series=True)
    return Layers({"": raster})


def _open_variables(
    location: str, container: DatasetReader, wanted: Sequence[str] | None, lease: Lease
) -> Layers:
    found = {}
    for key, address in container.tags(ns="SUBDATASETS").items():
        if key.endswith("_NAME"):
            with borrow(address, lease) as dataset:
                variable = RasterMosaic(address, dataset, lease)
            variable.sources = (location,)
            found[address.rpartition(":")[2].strip('/"')] = variable
    shapes = {title: variable.grid.shape for title, variable in found.items()}
    chosen, notes = choose_variables(shapes, wanted, redact(location))
    return Layers({title: found[title] for title in chosen}, notes)


def _is_nifti(location: str) -> bool:
    """Analyze pairs share their suffixes with ENVI, whose header is text."""
    name = file_name(location).name.lower()
    if name.endswith((".img", ".hdr")) and (header := Path(location).with_suffix(".hdr")).is_file():
        return header.read_bytes()[:4] in ANALYZE_HEADERS
    return name.endswith(NIFTI_SUFFIXES)
