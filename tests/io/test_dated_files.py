from datetime import date

import dask.array
import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from fuzzyseg.errors import InputError
from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.params.input import InputParams

DAYS = ["2023-06-05", "2023-06-20", "2023-07-05"]


@pytest.fixture
def series():
    """(date, band, y, x)."""
    return np.random.default_rng(0).integers(1, 4000, (3, 2, 30, 40), dtype=np.uint16)


@pytest.fixture
def files(write, series):
    return [write(f"field_{day}.tif", image) for day, image in zip(DAYS, series, strict=True)]


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [
        ("2024-05-01/2024-09-30", date(2024, 5, 1), date(2024, 9, 30)),
        ("2024-01/2024-02", date(2024, 1, 1), date(2024, 2, 29)),
        (2024, date(2024, 1, 1), date(2024, 12, 31)),
        (date(2024, 5, 1), date(2024, 5, 1), date(2024, 5, 1)),
        (["20240501", None], date(2024, 5, 1), date.max),
        ("../2024-05-01T23:59:59Z", date.min, date(2024, 5, 1)),
    ],
)
def test_periods(given, first, last):
    assert InputParams(dates=given).period == (first, last)


@pytest.mark.parametrize("given", ["01/05/2024", "2024-13", "2024-06/2024-05", "May", "2024-02-30"])
def test_what_is_no_period_is_refused(given):
    with pytest.raises(ValidationError):
        InputParams(dates=given)


def test_dated_files_of_one_place_give_their_median(files, series, pixels):
    for order in (files, files[::-1]):
        assert_array_equal(pixels(open_mosaic(order)), np.median(series, axis=0))


@pytest.mark.parametrize(
    ("days", "first"),
    [
        ("31-05-2024 02-06-2024 01-07-2024", "2024-05-31"),
        ("05.31.2024 06.02.2024 07.01.2024", "2024-05-31"),
        ("2024-05 2024-06 2024-07", "2024-05-01"),
        ("202405 202406 202407", "2024-05-01"),
        ("May_2024 june2024 2024-Jul", "2024-05-01"),
        ("02MAY2024 May_31_2024 2024-july-01", "2024-05-02"),
    ],
)
def test_so_do_months_and_days_that_end_in_the_year(write, series, pixels, days, first):
    named = zip(days.split(), series, strict=True)
    mosaic = open_mosaic([write(f"field_{day}.tif", image) for day, image in named])
    assert_array_equal(pixels(mosaic), np.median(series, axis=0))
    assert any(f"from {first} to 2024-07-01" in note for note in mosaic.notes)


@pytest.mark.parametrize("pattern", ["scene_{}.tif", "{}/scene.tif"])
def test_so_do_years(write, series, pixels, pattern):
    files = [write(pattern.format(year), image) for year, image in enumerate(series, 2021)]
    assert_array_equal(pixels(open_mosaic(files)), np.median(series, axis=0))
    for setting in {"composite": "monthly"}, {"dates": "2021-01"}:
        with pytest.raises(InputError, match="needs dates"):
            open_mosaic(files, InputParams(**setting))


def test_tiles_may_have_numbers_like_years(write, series, pixels):
    width = series.shape[-1]
    files = [write(f"t_{2001 + n}.tif", image, (n * width, 0)) for n, image in enumerate(series)]
    mosaic = open_mosaic(files)
    assert_array_equal(pixels(mosaic), np.concatenate(series, axis=-1))
    assert not mosaic.dates


@pytest.mark.parametrize("words", ["may june july", "spring_2024 summer_2024 autumn_2024"])
def test_times_of_year_without_a_date_are_refused(write, series, pixels, words):
    files = [write(f"a_{w}.tif", image) for w, image in zip(words.split(), series, strict=True)]
    with pytest.raises(InputError, match="several times of year"):
        open_mosaic(files)
    assert_array_equal(pixels(open_mosaic(files, InputParams(combine="tiles"))), series[0])


def test_day_or_month_first_is_never_guessed(write, series):
    files = [write(f"field_0{at}-05-2024.tif", image) for at, image in enumerate(series, 1)]
    with pytest.raises(InputError, match="needs dates"):
        open_mosaic(files, InputParams(composite="monthly"))


@pytest.mark.parametrize("pattern", ["{day}/{band}.tif", "{band}_{day}.tif"])
def test_so_do_dated_band_sets(write, series, pixels, tmp_path, pattern):
    for day, image in zip(DAYS, series, strict=True):
        for band, plane in zip(("red", "nir"), image, strict=True):
            write(pattern.format(day=day, band=band), plane)
    mosaic = open_mosaic([tmp_path])
    assert mosaic.band_names == ("red", "nir")
    assert_array_equal(pixels(mosaic), np.median(series, axis=0))


@pytest.mark.parametrize(("setting", "at"), [({"combine": "tiles"}, 0), ({"overlap": "last"}, 2)])
def test_they_can_still_be_tiles(files, series, pixels, setting, at):
    assert_array_equal(pixels(open_mosaic(files, InputParams(**setting))), series[at])


@pytest.mark.parametrize("params", [InputParams(), InputParams(composite="median")])
def test_files_without_dates_follow_overlap(write, series, pixels, params):
    files = [write(f"tile_2019_{at + 1}.tif", image) for at, image in enumerate(series)]
    assert_array_equal(pixels(open_mosaic(files, params)), series[0])


def test_tiles_flown_on_different_days_stay_tiles(write, series, pixels):
    files = [write(f"m_{DAYS[at]}.tif", series[at], at=(30 * at, 0)) for at in (0, 1)]
    assert_array_equal(pixels(open_mosaic(files))[..., :40], series[0])


def test_different_bands_of_different_days_stay_bands(write, series):
    files = [write(f"{band}_{DAYS[at]}.tif", series[at, 0]) for at, band in enumerate(["B3", "B4"])]
    assert open_mosaic(files).band_names == ("B3", "B4")


def test_different_subjects_are_not_mixed(write, series):
    files = [
        write(f"{what}_{DAYS[at]}.tif", series[at, 0]) for at, what in enumerate(["dem", "rain"])
    ]
    with pytest.raises(InputError, match="cover the same ground"):
        open_mosaic(files)


def test_dates_include_both_ends(files, series, pixels):
    mosaic = open_mosaic(files, InputParams(dates="2023-06-20/2023-07-05"))
    assert_array_equal(pixels(mosaic), series[1:].mean(axis=0))
    assert len(mosaic.sources) == 2
    assert_array_equal(pixels(open_mosaic(files, InputParams(dates="2023-07"))), series[2])
    with pytest.raises(InputError, match="run from 2023-06-05 to 2023-07-05"):
        open_mosaic(files, InputParams(dates="2024"))


@pytest.mark.parametrize("setting", [{"dates": "2023"}, {"composite": "stack"}])
def test_settings_that_need_dates_name_a_file_without(files, write, series, setting):
    with pytest.raises(InputError, match=r"needs dates, but .*other\.tif has none"):
        open_mosaic([*files, write("other.tif", series[0])], InputParams(**setting))


def test_bands_named_by_date_are_composited_on_request(write, series, pixels):
    file = write("series.tif", series.reshape(6, 30, 40))
    with rasterio.open(file, "r+") as dataset:
        dataset.descriptions = [f"{day}_{band}" for day in DAYS for band in ("VV", "VH")]
    assert len(open_mosaic([file]).band_names) == 6
    mosaic = open_mosaic([file], InputParams(composite="monthly", bands="VH"))
    assert mosaic.band_names == ("Jun VH", "Jul VH")
    assert_array_equal(pixels(mosaic), [series[:2, 1].mean(axis=0), series[2, 1]])
    assert_array_equal(pixels(open_mosaic([file], InputParams(dates="2023-07"))), series[2])


def test_a_date_may_name_two_bands(write, series, pixels):
    file = write("series.tif", series[:, 0])
    with rasterio.open(file, "r+") as dataset:
        dataset.descriptions = DAYS[0], DAYS[0], DAYS[1]
    found = pixels(open_mosaic([file], InputParams(composite="median")))
    assert_array_equal(found, series[::2, 0].mean(axis=0))


@pytest.fixture
def cube(series):
    xarray = pytest.importorskip("xarray")
    coords = {"time": np.array(DAYS, "datetime64[ns]"), "band": ["red", "nir"]}
    coords |= {"y": 300.0 - 10 * np.arange(30), "x": 10.0 * np.arange(40)}
    return xarray.DataArray(series.astype("float32"), coords, ("time", "band", "y", "x"))


@pytest.mark.parametrize("form", ["array", "transposed", "lazy", "dataset", "netcdf", "noleap"])
def test_a_time_axis_is_bands_unless_a_composite_is_asked_for(cube, series, pixels, tmp_path, form):
    image = cube.to_dataset("band")
    if form in ("netcdf", "noleap"):
        calendar = "noleap" if form == "noleap" else "standard"
        image.convert_calendar(calendar).to_netcdf(image := tmp_path / "cube.nc")
    elif form != "dataset":
        image = {"array": cube, "lazy": cube.chunk(time=1, x=25)}.get(form, cube[::-1].T)
    assert len(as_mosaic(image).band_names) == 6

    median = as_mosaic(image, InputParams(composite="median"))
    assert median.band_names == ("red", "nir")
    assert_array_equal(pixels(median, 16), np.median(series, axis=0))
    monthly = as_mosaic(image, InputParams(composite="monthly", bands="nir"))
    assert monthly.band_names == ("Jun nir", "Jul nir")
    assert_array_equal(pixels(monthly), [series[:2, 1].mean(axis=0), series[2, 1]])
    june = as_mosaic(image, InputParams(dates="2023-06"))
    assert_array_equal(pixels(june), np.concatenate(series[:2]))


def test_steps_of_one_day_count_once(cube, series, pixels):
    cube["time"] = np.array(["2023-06-05T10:01", "2023-06-05T10:00", DAYS[2]], "datetime64[ns]")
    cube[1, :, :10] = np.nan
    series[1, :, :10] = series[0, :, :10]
    found = pixels(as_mosaic(cube, InputParams(composite="median")))
    assert_array_equal(found, series[1:].mean(axis=0))


def test_an_array_without_times_cannot_keep_them(series):
    with pytest.raises(InputError, match="the array has none"):
        as_mosaic(series[0], InputParams(composite="monthly"))


@pytest.mark.parametrize("steps_per_chunk", [1, 2, 4])
def test_a_lazy_cube_stays_upright_and_is_computed_once(pixels, steps_per_chunk):
    values, computed = np.random.default_rng(0).random((4, 20, 30), np.float32), []
    lazy = dask.array.from_array(values, (steps_per_chunk, 20, 30))
    lazy = lazy.map_blocks(lambda part: computed.append(len(part)) or part, meta=lazy._meta)
    days = np.arange("2024-05-01", "2024-05-05", dtype="datetime64[D]")
    cube = xarray.Dataset({"red": (("time", "y", "x"), lazy)}, {"time": days})

    mosaic = as_mosaic(cube, InputParams(composite="median"))

    assert_array_equal(pixels(mosaic), np.median(values, axis=0))
    assert mosaic.grid.transform is None and sum(computed) == len(values)
