import os
import pickle
from functools import partial

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from pydicom.encaps import encapsulate

from fuzzyseg.errors import InputError
from fuzzyseg.io import open_codes, open_mosaic
from fuzzyseg.params.input import InputParams

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

AFFINE = np.array([[0, -1, 0, 30], [0.5, 0, 0, -20], [0, 0, 3, 7], [0, 0, 0, 1]])


@pytest.fixture
def volume():
    """(band, z, y, x)"""
    return np.random.default_rng(0).integers(0, 4000, (2, 6, 20, 30), dtype=np.int16)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.img"])
def test_nifti_reads_as_nibabel_does(name, volume, tmp_path, pixels):
    image = nibabel.Nifti1Image(volume.T / 7, AFFINE, dtype=np.int16)
    nibabel.save(image, tmp_path / name)

    mosaic = pickle.loads(pickle.dumps(open_mosaic([tmp_path / name])))

    assert_allclose(pixels(mosaic, 4), nibabel.load(tmp_path / name).get_fdata().T, atol=1e-4)
    assert_allclose(mosaic.grid.affine, AFFINE)
    assert (mosaic.grid.kind, mosaic.grid.spacing) == ("nifti", (3, 1, 0.5))


def test_codes_in_another_orientation_are_turned_onto_a_crop(volume, tmp_path, pixels):
    image = nibabel.Nifti1Image(volume[0].T, AFFINE)
    nibabel.save(image, tmp_path / "scan.nii")
    nibabel.save(nibabel.as_closest_canonical(image), tmp_path / "truth.nii")
    grid = open_mosaic([tmp_path / "scan.nii"], InputParams(crop=(4, 2, 9, 8))).grid

    assert_array_equal(
        pixels(open_codes(tmp_path / "truth.nii", grid), 5), volume[0, :, 2:10, 4:13]
    )


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    "options",
    [
        {
            "ome": True,
            "metadata": {
                "axes": "ZCYX",
                "PhysicalSizeZ": 2,
                "PhysicalSizeY": 1,
                "PhysicalSizeX": 0.5,
            },
        },
        {
            "imagej": True,
            "byteorder": ">",
            "resolution": (2, 1),
            "metadata": {"axes": "ZCYX", "spacing": 2, "unit": "um"},
        },
    ],
)
def test_hyperstacks_keep_axes_and_spacing(options, compression, volume, tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", volume.swapaxes(0, 1), compression=compression, **options)

    mosaic = open_mosaic([tmp_path / "a.tif"])

    assert_array_equal(pixels(mosaic, 13), volume)
    assert mosaic.grid.spacing == pytest.approx((0.002, 0.001, 0.0005))
    assert mosaic.grid.spacing_in_mm and mosaic.grid.kind == "stack"


@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_appended_one_by_one_are_a_volume(metadata, volume, tmp_path, pixels):
    for plane in volume[0]:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True, metadata=metadata)
    assert_array_equal(pixels(open_mosaic([tmp_path / "a.tif"])), volume[0])


@pytest.mark.parametrize("planar", [False, True])
def test_colour_stacks(planar, volume, tmp_path, pixels):
    colours = volume[[0, 1, 0]].astype(np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.moveaxis(colours, 0, 1 if planar else -1),
        photometric="rgb",
        planarconfig="separate" if planar else "contig",
    )
    assert_array_equal(pixels(open_mosaic([tmp_path / "a.tif"])), colours)


def write_dicom(path, plane, z, series=1, slope=1, **tags):
    header = pydicom.Dataset()
    header.SOPClassUID, header.SeriesInstanceUID = pydicom.uid.CTImageStorage, f"1.2.{series}"
    header.SeriesNumber, header.RescaleSlope, header.RescaleIntercept = series, slope, -1024
    header.ImageOrientationPatient, header.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.8, 0.5]
    header.ImagePositionPatient = [-10, -20, z]
    header.update(tags)
    header.set_pixel_data(plane, "MONOCHROME2", 16)
    header.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("slopes", [[1] * 6, [1, 2, 3, 4, 5, 6]])
def test_a_dicom_folder_is_ordered_by_position(slopes, volume, tmp_path, pixels):
    for z, name in enumerate("dbfcea"):
        write_dicom(tmp_path / name, volume[0, z], 5 + 2.5 * z, slope=slopes[z])
    (tmp_path / "README").write_text("A scan")

    mosaic = open_mosaic([tmp_path])

    assert_array_equal(pixels(mosaic, 11), volume[0] * np.reshape(slopes, (6, 1, 1)) - 1024)
    assert mosaic.grid.spacing == (2.5, 0.8, 0.5) and len(mosaic.sources) == 6
    expected = [[-0.5, 0, 0, 10], [0, -0.8, 0, 20], [0, 0, 2.5, 5], [0, 0, 0, 1]]
    assert_allclose(mosaic.grid.affine, expected)


def test_three_echoes_are_bands_and_no_colours(volume, tmp_path):
    for echo in range(3):
        write_dicom(tmp_path / f"{echo}.dcm", volume[0, echo], 0, InstanceNumber=echo)
    mosaic = open_mosaic([tmp_path])
    assert mosaic.band_names == ("band 1", "band 2", "band 3") and mosaic.rgb is None


def test_a_multi_frame_dicom_file(volume, tmp_path, pixels):
    write_dicom(tmp_path / "a.dcm", volume[0], 0, SliceThickness=4)
    mosaic = open_mosaic([tmp_path / "a.dcm"])

    assert_array_equal(pixels(mosaic), volume[0] - 1024)
    assert mosaic.grid.spacing[0] == 4


def test_dicom_series_must_be_one_and_whole(volume, tmp_path):
    for z in (0, 1, 2, 4, 5):
        write_dicom(tmp_path / f"{z}.dcm", volume[0, z], z)
    write_dicom(tmp_path / "scout.dcm", volume[1, 0], 0, series=7)

    with pytest.raises(InputError, match=r"1 \(5 slices\), 7 \(1 slices\).*input\.series"):
        open_mosaic([tmp_path])
    with pytest.raises(InputError, match=r"not evenly spaced after .*2\.dcm"):
        open_mosaic([tmp_path], InputParams(series=1))
    assert open_mosaic([tmp_path], InputParams(series=7)).grid.shape == (1, 20, 30)


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.8])
@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.dcm", "raw.tif", "zlib.tif", "imagej.tif", "ome.tif"]
)
def test_a_truncated_volume_is_named(name, kept, volume, tmp_path, pixels):
    path = tmp_path / name
    if ".nii" in name:
        nibabel.save(nibabel.Nifti1Image(volume.T, AFFINE), path)
    elif name == "a.dcm":
        write_dicom(path, volume[0], 0)
    elif name == "zlib.tif":
        tifffile.imwrite(path, volume[0], compression="zlib", metadata=None)
    else:
        tifffile.imwrite(path, volume[0], imagej=name == "imagej.tif", ome=name == "ome.tif")
    os.truncate(path, int(path.stat().st_size * kept))

    with pytest.raises(InputError, match=name):
        pixels(open_mosaic([path]))


def test_a_unit_for_one_axis_alone_does_not_flatten_the_voxels(volume, tmp_path):
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "pixel", "zunit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", volume[0], imagej=True, metadata=metadata)
    grid = open_mosaic([tmp_path / "a.tif"]).grid
    assert grid.spacing == (2, 1, 1) and not grid.spacing_in_mm


def test_nodata_of_a_scan_is_in_hounsfield_units(tmp_path, pixels):
    write_dicom(tmp_path / "a.dcm", np.array([[0, 1024]], np.int16), 0)
    assert_array_equal(pixels(open_mosaic([tmp_path], InputParams(nodata=-1024))), [np.nan, 0])


ENCODERS = {
    pydicom.uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True),
    pydicom.uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    pydicom.uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k"),
    pydicom.uid.HTJ2KLossless: lambda plane, **_: imagecodecs.htj2k_encode(plane, reversible=True),
}


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_compressed_dicom_keeps_signed_values(syntax, bits, volume, tmp_path, pixels):
    planes, path = volume[0] - 2000, tmp_path / "a.dcm"
    write_dicom(path, planes, 0)
    scan = pydicom.dcmread(path)
    scan.BitsStored, scan.HighBit, scan.file_meta.TransferSyntaxUID = bits, bits - 1, syntax
    # JPEG knows no sign, so it holds the two's complement. JPEG 2000 knows it.
    is_jpeg = syntax not in pydicom.uid.JPEG2000TransferSyntaxes
    stored = planes.view(np.uint16) & (2**bits - 1) if is_jpeg else planes
    depth = {"bitspersample": bits} if syntax == pydicom.uid.JPEGLosslessSV1 else {}
    scan.PixelData = encapsulate([ENCODERS[syntax](plane, **depth) for plane in stored])
    scan.save_as(path)

    assert_array_equal(pixels(open_mosaic([path])), planes - 1024)


def test_deflated_dicom(volume, tmp_path, pixels):
    write_dicom(path := tmp_path / "a.dcm", volume[0], 0)
    scan = pydicom.dcmread(path)
    scan.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    scan.save_as(path)

    assert_array_equal(pixels(open_mosaic([path])), volume[0] - 1024)
