import csv

import pytest
from pydantic import ValidationError

from fuzzyseg.errors import InputError
from fuzzyseg.export.table import write_class_table
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.params.output import OutputParams


def legend_of(classes, output):
    return Naming().with_params(classes, Params(output=output)).legend(classes)


@pytest.mark.parametrize("names", [["water", 2020], "water, 2020", {1: " water\n", "2": "2020"}])
def test_names_as_people_type_them(names):
    params = OutputParams(names=names)
    assert legend_of(3, params).names == ("water", "2020", "class 3")
    assert OutputParams.model_validate_json(params.model_dump_json()) == params


@pytest.mark.parametrize(
    "colour", ["#4682B4", "4682b4", "Steel Blue", [70, 130, 180], "rgb(70, 130, 180)", "70,130,180"]
)
def test_colours_as_people_type_them(colour):
    assert legend_of(2, OutputParams(colors={2: colour})).colours[1] == "#4682b4"


@pytest.mark.parametrize(
    ("colour", "message"),
    [(None, "quote it"), (112233, "Quote it"), ("bleu", "not a colour"), ([0, 0, 300], "not a")],
)
def test_a_bad_colour_says_how_to_write_one(colour, message):
    with pytest.raises(ValidationError, match=message):
        OutputParams(colours={1: colour})


def test_a_name_for_a_missing_class_is_refused():
    with pytest.raises(InputError, match=r"output\.names goes up to class 3"):
        legend_of(2, OutputParams(names="a, b, c"))


def test_default_colours_are_all_different():
    assert len(set(legend_of(254, OutputParams()).colours)) == 254


def test_the_table_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    classes = [
        {"class": 1, "name": "=1+1", "mean": None, "spread": None},
        {"class": 2, "name": "forêt, dense", "mean": [-3.5, 1], "spread": [0.5, 2]},
    ]
    write_class_table(classes, ["VV", "VV"], tmp_path / "classes.csv")

    text = (tmp_path / "classes.csv").read_text("utf-8")
    assert text.startswith("\ufeff")
    assert list(csv.reader(text[1:].splitlines())) == [
        ["class", "name", "mean VV (1)", "spread VV (1)", "mean VV (2)", "spread VV (2)"],
        ["1", "'=1+1", "", "", "", ""],
        ["2", "forêt, dense", "-3.5", "0.5", "1", "2"],
    ]
