"""Images that a program holds, from whichever library, and results in the same form."""

from typing import Any

import numpy as np

from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.readers.arrays import from_array, is_on_gpu
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.kernels import kernels_for
from fuzzyseg.params.input import InputParams


def from_object(image: Any, band_axis: int | None, params: InputParams) -> Layers:
    library = library_of(image)
    if library == "xarray":
        from fuzzyseg.io.readers.xarray import from_xarray

        return from_xarray(image, band_axis, params.variables)
    if library == "zarr":
        import dask.array

        image = dask.array.from_zarr(image)
    elif library == "PIL":
        from fuzzyseg.io.readers.pictures import picture_values

        image, band_axis = picture_values(image), -1
    elif library == "nibabel":
        from fuzzyseg.io.readers.nifti import from_nibabel

        return Layers({"": from_nibabel(image)})
    elif is_on_gpu(image):
        image = kernels_for("cuda").cupy.asarray(image)  # type: ignore[attr-defined]
    elif library != "dask":
        image = image if np.ma.isMaskedArray(image) else np.asarray(image)
    return Layers({"": from_array(image, band_axis)})


def like_input(image: Any, values: np.ndarray, grid: Grid) -> Any:
    """A result as a DataArray for an xarray input, as a CuPy array for one on a GPU."""
    if is_on_gpu(image):
        return kernels_for("cuda").to_device(values)
    if library_of(image) != "xarray":
        return values
    from fuzzyseg.io.readers.xarray import as_data_array

    return as_data_array(image, values, grid)


def library_of(image: Any) -> str:
    """Told by name, as `isinstance` would need every optional library imported."""
    return type(image).__module__.partition(".")[0]
