import pytest
from pydantic import ValidationError

from fuzzyseg.params.postprocess import PostprocessParams, parse_size


@pytest.mark.parametrize(
    ("size", "amount", "quantity"),
    [
        (8, 8, "pixels"),
        (8.0, 8, "pixels"),
        ("1e3 pixels", 1000, "pixels"),
        ("0.5 ha", 0.5, "hectares"),
        (" .5HA ", 0.5, "hectares"),
        ("2 acres", 0.80937128448, "hectares"),
        ("200 m²", 0.02, "hectares"),
        ("1 km^2", 100, "hectares"),
        ("2 mL", 2, "millilitres"),
        ("500 mm³", 0.5, "millilitres"),
    ],
)
def test_sizes_are_read_as_people_write_them(size, amount, quantity):
    params = PostprocessParams(min_size=size)

    assert parse_size(params.min_size) == (pytest.approx(amount), quantity)
    assert PostprocessParams.model_validate_json(params.model_dump_json()) == params


@pytest.mark.parametrize(
    "size", [-1, 0.5, True, None, "ha", "0,5 ha", "5 m", "5 s", "inf", "-1 ha"]
)
def test_other_sizes_are_refused_with_an_example(size):
    with pytest.raises(ValidationError, match=r"such as '0\.5 ha'"):
        PostprocessParams(min_size=size)


def test_a_class_is_in_one_group_at_most():
    with pytest.raises(ValidationError, match="class 2 is listed twice"):
        PostprocessParams(merge=[[1, 2], [2, 3]])


def test_rejudging_needs_a_size():
    with pytest.raises(ValidationError, match="min_size"):
        PostprocessParams(rejudge=True)
