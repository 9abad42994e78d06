"""The functions of the Python interface."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fuzzyseg.api.arguments import open_request, request_for
from fuzzyseg.api.result import Model, Result
from fuzzyseg.chain import run as chain
from fuzzyseg.chain.mapping import fit_scene
from fuzzyseg.commands.change_run import run_change
from fuzzyseg.params.options import Options


def segment(image: Any, classes: int | str | None = None, **options: Unpack[Options]) -> Result:
    """Find an image's classes, and label every pixel.

    Parameters
    ----------
    image : array, DataArray, Dataset, Pillow or nibabel image, path or list of paths
        An array is `(y, x)` or `(band, y, x)`, from NumPy, Dask, Zarr or CuPy. NaN and masked
        values are nodata. It is never modified. A cube from odc-stac or stackstac is read as its
        product is: in reflectance, without clouds, and as the median of its dates.
    classes : int or "auto", optional
        Chosen from the data if not given.
    band_axis : int or None
        0 if not given; -1 for a photograph's `(y, x, band)`; None for a `(z, y, x)` volume.
    spacing : (z, y, x), optional
        A volume's voxel size in millimetres.
    examples : path, GeoDataFrame, array or a list of those, optional
        Your own classes, which are then learnt instead of found: a file or GeoDataFrame of points
        or polygons, a table or a raster; or an array of class numbers, with 0 for none.
    area : path, GeoDataFrame or geometries, optional
        Polygons to clip the map to. Unlike `mask`, it also crops the map to their bounds.
    mask : path, array or geometries, optional
        The area of interest: a file of polygons or a raster; an array that is true inside it;
        or shapely geometries in the image's CRS, or a GeoDataFrame in any.
    params : path or mapping, optional
        Parameters, as in `params.yaml`. Keywords override them, and they override `preset`.
    **options
        Any parameter by its last name, such as `method="flicm"`, `window=5` or `min_size=8`;
        a whole section, such as `features={"lab": 1}`; `preset`; `device`; and `tile`, `workers`
        or `memory`, which never change the result.

    Returns
    -------
    Result
        Its arrays are lazy if the image is backed by Dask. The fit reads its sample at once.

    Raises
    ------
    InputError
        A `ValueError` that names the bad input and the way out.

    References
    ----------
    The default, `hmrf`, is a mixture of Student-t classes under a hidden Markov random field.
    `fcm` follows Bezdek (1981), `enfcm` Szilágyi et al. (2003), `flicm` Krinidis and Chatzis
    (2010), and `frfcm` Lei et al. (2018).
    """
    request = request_for(image, classes, options)
    inputs, context = open_request(request, "arrays")
    return Result.of(request, inputs, fit_scene(inputs, context), context)


def fit(image: Any, classes: int | str | None = None, **options: Unpack[Options]) -> Model:
    """Find an image's classes without labelling it.

    Parameters
    ----------
    image, classes, **options
        As in `segment`.

    Returns
    -------
    Model
    """
    return Model.of(fit_scene(*open_request(request_for(image, classes, options), "model")).model)


def run(
    inputs: Any,
    out: str | Path,
    classes: int | str | None = None,
    *,
    truth: Any = None,
    zones: Any = None,
    model: str | Path | Model | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Map an image of any size into a folder, as `fuzzyseg run` does.

    Parameters
    ----------
    inputs : path, URL, a list of them, or anything else that `segment` takes
    out : path or `s3://` URL
        The folder for the results.
    truth : path or GeoDataFrame, optional
        A raster, polygons or points to score the map against.
    zones : path, GeoDataFrame, GeoJSON or geometries, optional
        Polygons to sum the classes' areas by, into `zones.csv`.
    model : Model or path, optional
        Label with it, instead of fitting one.
    classes, **options
        As in `segment`, and `scheduler`, the address of a Dask scheduler.

    Returns
    -------
    dict
        What `metrics.json` holds.
    """
    request = replace(request_for(inputs, classes, options), out=out, truth=truth, model=model)
    return chain.run(replace(request, zones=zones)).metrics


def change(
    before: Any,
    after: Any,
    out: str | Path,
    classes: int | str | None = None,
    *,
    truth: Any = None,
    zones: Any = None,
    model: str | Path | Model | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Map the change between two dates into a folder, as `fuzzyseg change` does.

    Parameters
    ----------
    before, after : anything that `run` takes
        The map lies on the grid of `before`. Class 1 is unchanged, and class 2 changed.
    classes, examples, model : optional
        Any of them gives classes, and so also says what changed into what. `model` may instead be
        that of an earlier change map, whose threshold it keeps.
    out, truth, zones, **options
        As in `run`.

    Returns
    -------
    dict
        What `metrics.json` holds.
    """
    request = replace(request_for(before, classes, options), out=out, truth=truth, model=model)
    return run_change(replace(request, zones=zones), after, classes is not None).metrics
