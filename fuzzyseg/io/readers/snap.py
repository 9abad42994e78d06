"""What SNAP writes: BEAM-DIMAP products, and GeoTIFFs that hold the same XML in a tag."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fuzzyseg.io.decode import Band, StoredMosaic
from fuzzyseg.io.gdal import borrow
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import reading
from fuzzyseg.io.readers.raster import RasterMosaic, check_envi_size
from fuzzyseg.io.readers.variables import Layers, choose_variables

DIMAP_TAG = 65000


def open_dimap(location: str, variables: Sequence[str] | None) -> Layers:
    """A `.dim` file, whose `.data` folder holds an ENVI image for each band that is no formula."""
    document, folder = ElementTree.parse(location), Path(location).with_suffix(".data")
    headers = {
        file.findtext("BAND_INDEX"): Path(path.attrib["href"].replace("\\", "/")).name
        for file in document.iterfind("Data_Access/Data_File")
        for path in file.iterfind("DATA_FILE_PATH")
    }
    layers, lease = {}, Lease()
    for info in document.iterfind("Image_Interpretation/Spectral_Band_Info"):
        if header := headers.get(info.findtext("BAND_INDEX")):
            image = str((folder / header).with_suffix(".img"))
            with reading(image), borrow(image, lease) as dataset:
                check_envi_size(dataset)
                layer = RasterMosaic(image, dataset, lease)
            layer.use([_described(layer.bands[0], info)])
            layer.sources = (location, *layer.sources)
            layers[layer.band_names[0]] = layer
    if variables or not layers:
        shapes = {name: layer.grid.shape for name, layer in layers.items()}
        layers = {name: layers[name] for name in choose_variables(shapes, variables, location)[0]}
    return Layers(layers)


def add_band_descriptions(image: StoredMosaic, location: str) -> None:
    """GDAL does not read the tag in which SNAP keeps each band's name, scale and nodata."""
    with Path(location).open("rb") as file:
        if file.read(2) != b"MM":  # SNAP writes big-endian, as few other programs do.
            return
        import tifffile

        file.seek(0)
        text = tifffile.TiffFile(file).pages.first.tags.valueof(DIMAP_TAG)
    # The rest is megabytes of the satellite's own metadata.
    found = re.search("<Image_Interpretation>.*?</Image_Interpretation>", str(text), re.DOTALL)
    infos = ElementTree.fromstring(found[0]).findall("Spectral_Band_Info") if found else []
    if len(infos) != len(image.bands):
        infos = [info for info in infos if info.findtext("VIRTUAL_BAND") != "true"]
    if len(infos) == len(image.bands):
        image.use(list(map(_described, image.bands, infos)))


def _described(band: Band, info: Element) -> Band:
    has_nodata = info.findtext("NO_DATA_VALUE_USED") == "true"
    return replace(
        band,
        name=info.findtext("BAND_NAME") or band.name,
        nodata=(float(info.findtext("NO_DATA_VALUE") or 0),) if has_nodata else band.nodata,
        scale=float(info.findtext("SCALING_FACTOR") or 1),
        offset=float(info.findtext("SCALING_OFFSET") or 0),
    )
