import pytest

from fuzzyseg.errors import InputError
from fuzzyseg.params import Params, loading
from fuzzyseg.params.loading import load_params, parse_settings, with_overrides
from fuzzyseg.params.writing import params_yaml

TEXT = "# colours: [#ff0000]\nsegment:\n  method: FLICM  # café\n  tolerance: 1e-5\noutput:\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "params.yaml"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(saved, encoding, newline):
    params = load_params(saved(TEXT.replace("\n", newline), encoding))

    assert params == Params(segment={"method": "flicm", "tolerance": 0.00001})


def test_an_empty_file_means_the_defaults(saved):
    assert load_params(saved("")) == Params()


def test_each_layer_overrides_the_last_key_by_key(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "PRESETS", tmp_path)
    (tmp_path / "mine.yaml").write_text("segment: {window: 5, sweeps: 3, restarts: 2}")
    file = saved("segment.sweeps: 4\nsegment:\n  restarts: 3")

    segment = load_params(file, "mine", {"segment.restarts": 9}).segment

    assert (segment.window, segment.sweeps, segment.restarts) == (5, 4, 9)


def test_dumped_parameters_load_back(saved):
    settings = ["output.colours=[#ff0000, #00f]", "output.names={2: 'no'}", "input.bands=1,nir"]
    params = load_params(overrides=parse_settings([*settings, "postprocess.min_size=0.5 ha"]))

    assert params.output.colours == {1: "#ff0000", 2: "#0000ff"}
    assert load_params(saved(params_yaml(params))) == params


def test_overriding_keeps_the_other_keys():
    params = with_overrides(load_params(overrides={"segment.window": 5}), {"segment.sweeps": 2})

    assert (params.segment.window, params.segment.sweeps) == (5, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("segment: {windw: 5}", "'segment.windw'. Did you mean 'segment.window'"),
        ("segmnet: {window: 5}", "Did you mean 'segment.window'"),
        ("min_size: 5", "Did you mean 'postprocess.min_size'"),
        ("normalise: {method: none}", "Did you mean 'normalize.method'"),
        ("segment: {window: 4}", "segment.window = 4: the window must be odd"),
        ("segment: {fuzziness: 1}", "segment.fuzziness = 1: it should be greater than 1"),
        ("segment: {classes: many}", "segment.classes = 'many'.*'auto'"),
        ("segment: flicm", "'segment' is a section"),
        ("output:\n  colours:\n    - #ff0000\n", "line 3: YAML reads #ff0000 as a comment"),
        ("output:\n  colours: ['#ff0000', #00ff00]", "YAML reads #00ff00"),
        ("seed: 1\nseed: 2\n", "line 2: 'seed' is given twice"),
        ("segment:\n\twindow: 3\n", "line 2 is not valid YAML"),
        ("just text", "must hold keys and values"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(saved, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load_params(saved(text))
    assert "\n" not in str(caught.value)
