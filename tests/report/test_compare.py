import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.metrics import mutual_info_score

from fuzzyseg.cli import main
from fuzzyseg.commands.compare.information import bits_saved
from fuzzyseg.commands.compare.noise import add_noise
from fuzzyseg.mosaic import Block
from fuzzyseg.params.loading import load_params
from fuzzyseg.report.comparison import Noise
from tests.report.scenes import noisy, pixels_of, regions, write

TRUTH = regions((96, 96))
HUGE = """<VRTDataset rasterXSize="60000" rasterYSize="60000">
<VRTRasterBand dataType="Float32" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">scene.tif</SourceFilename><SourceBand>1</SourceBand>
<SrcRect xOff="0" yOff="0" xSize="96" ySize="96"/>
<DstRect xOff="0" yOff="0" xSize="60000" ySize="60000"/>
</SimpleSource></VRTRasterBand></VRTDataset>"""


@pytest.fixture
def fuzzyseg(tmp_path, monkeypatch, capsys):
    """Runs a command line beside `scene.tif` and `truth.tif`, and returns its messages."""
    monkeypatch.chdir(tmp_path)
    write("scene.tif", noisy(TRUTH, 0.12))
    write("truth.tif", TRUTH)

    def call(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        messages = capsys.readouterr().err
        assert stopped.value.code == status, messages
        return messages

    return call


def table(folder="out"):
    with Path(folder, "compare.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_winners_file_reproduces_its_error(fuzzyseg):
    fuzzyseg(
        "compare scene.tif -o out --truth truth.tif --methods fcm,flicm "
        "--grid postprocess.threshold=0.3,otsu"
    )
    rows = table()
    assert {"k-means", "3×3 median + k-means"} < {row["setting"] for row in rows}
    errors = [float(row["error"]) for row in rows]
    assert len(errors) == 6 and errors == sorted(errors) and errors[-1] > 3 * errors[0]

    fuzzyseg("run scene.tif -o out --truth truth.tif --params out/params.yaml")
    accuracy = json.loads(Path("out/metrics.json").read_text())["accuracy"]
    assert 1 - accuracy == pytest.approx(errors[0], abs=1e-6)
    assert table() == rows
    assert f"Winner: {rows[0]['setting']}" in Path("out/compare.html").read_text()


def test_curves_and_spread_over_noise_and_seeds(fuzzyseg, visit):
    fuzzyseg(
        "compare scene.tif -o out --truth truth.tif --method flicm --grid segment.window=3,5 "
        "--noise gaussian=5%,0.2 --noise speckle=0.2 --seeds 2"
    )
    rows = [row for row in table() if row["setting"] == "k-means" and row["noise"] != "speckle"]
    errors = [float(row["error"]) for row in rows]
    assert [row["strength"] for row in rows] == ["0", "0.05", "0.2"] and errors == sorted(errors)
    assert 0 < float(rows[2]["error_spread"]) < 0.02

    page = visit(Path("out/compare.html").resolve(), width=360)
    assert page.locator("#curves h3").all_inner_texts() == [
        "Error against gaussian noise",
        "Error against speckle noise",
        "Error against segment.window",
    ]
    first, second = (each.bounding_box() for each in page.locator(".maps img").all()[:2])
    assert first["y"] == second["y"]
    assert page.locator(".maps img").count() == 4 * (2 + 4)

    header = page.locator("#ranking th").all_inner_texts()
    cells = page.locator("#ranking tr", has_text=re.compile(r"^\s*k-means")).locator("td")
    assert cells.nth(header.index("gaussian 20%")).inner_text() == f"{errors[2]:.2%}"

    page.locator(".maps figure").first.click()
    assert page.locator(".maps img").first.bounding_box()["width"] > 2 * first["width"]


@pytest.mark.parametrize("truth", ["", "--truth truth.tif", "--truth points.csv"])
def test_a_class_has_one_colour_in_every_map(fuzzyseg, visit, truth):
    # Classes are numbered by brightness, which the two bands order in opposite ways.
    write("two.tif", np.stack([noisy(TRUTH), 1 - noisy(TRUTH, seed=2)]))
    places = np.random.default_rng(0).integers(0, 96, (60, 2))
    rows = (f"{x},{y},{['', 'wood', 'lake', 'town'][TRUTH[y, x]]}\n" for y, x in places)
    Path("points.csv").write_text("column,row,class\n" + "".join(rows))
    fuzzyseg(f"compare two.tif -o out --classes 3 --grid input.bands=[1],[2] {truth}")
    page = visit(Path("out/compare.html").resolve())

    maps = [pixels_of(each) for each in page.get_by_alt_text("Class map").all()]
    assert len(maps) == 4 and all((each == maps[0]).all(axis=2).mean() > 0.9 for each in maps)
    swatches = page.locator(".legend .swatch").evaluate_all("s => s.map(e => e.style.background)")
    assert {f"rgb{tuple(each)}" for each in maps[0].reshape(-1, 3).tolist()} == set(swatches[:3])
    if truth:
        drawn = pixels_of(page.get_by_alt_text("Truth"))
        assert (drawn == maps[0]).all(axis=2)[*places.T].mean() > 0.9
        assert ("lake" in page.inner_text(".legend")) == ("points" in truth)


def test_a_lead_of_two_pixels_is_no_win(fuzzyseg, visit):
    image = noisy(TRUTH, 0.01)
    rows, columns = np.nonzero(ndimage.binary_erosion(TRUTH == 1, iterations=3))
    image[rows[[0, -1]], columns[[0, -1]]] = 0.5
    write("scene.tif", image)
    fuzzyseg(
        "compare scene.tif -o out --truth truth.tif --method fcm --set denoise.impulse=never "
        "--grid postprocess.min_size=0,2,3000"
    )
    found = {row["postprocess.min_size"]: row for row in table()}
    lead = float(found["0"]["error"]) - float(found["2"]["error"])
    assert 0 < round(lead * TRUTH.size) <= 2
    ties = [found[size]["tied_for_best"] for size in ("0", "2", "3000")]
    assert ties == ["True", "True", "False"]
    page = visit(Path("out/compare.html").resolve())
    assert page.inner_text("#winner") == "No clear winner"
    fuzzyseg(f"run scene.tif -o map {page.inner_text('.paste')}")


def test_a_photograph_with_impulses_is_tried_with_and_without_the_filter(fuzzyseg):
    grey = (noisy(TRUTH, 0.02) * 255).astype(np.uint8)
    Image.fromarray(np.dstack([grey] * 3)).save("photo.png")
    fuzzyseg("compare photo.png -o out --methods fcm,flicm --noise impulse=2% --classes 3")
    errors = {row["setting"]: row["error"] for row in table() if row["noise"] == "impulse"}
    # An impulse lands in its pixel's own class one time in three.
    assert float(errors["fcm, denoise.impulse=never"]) == pytest.approx(0.02 * 2 / 3, abs=0.004)
    assert float(errors["fcm, denoise.impulse=auto"]) < 0.002
    assert "not accuracy" in Path("out/compare.html").read_text()


def test_without_truth_neither_specks_nor_blur_win(fuzzyseg):
    fuzzyseg("compare scene.tif -o out --methods fcm,hmrf --grid features.gaussian=0,6 --classes 3")
    winner = load_params("out/params.yaml")
    assert (winner.segment.method, winner.features.gaussian) == ("hmrf", 0)


def test_keys_of_the_input_can_be_swept_on_a_crop(fuzzyseg):
    write("two.tif", np.stack([noisy(regions((96, 96), seed=5)), noisy(TRUTH)]))
    fuzzyseg(
        "compare two.tif -o out --truth truth.tif --crop 30,20,60,70 --method flicm "
        "--grid input.bands=[1],[2] --grid input.downsample=1,2"
    )
    winner = load_params("out/params.yaml").input
    assert (winner.bands, winner.crop) == ((2,), None)
    assert all(float(row["error"]) < 0.1 for row in table() if row["input.bands"] == "[2]")


def test_point_truth_follows_the_crop(fuzzyseg):
    places = np.random.default_rng(0).integers(0, 96, (200, 2))
    lines = (f"{5e5 + 10 * x + 5},{5e6 - 10 * y - 5},{TRUTH[y, x]}\n" for y, x in places)
    Path("points.csv").write_text("x,y,class\n" + "".join(lines))
    fuzzyseg("compare scene.tif -o out --truth points.csv --crop 30,20,60,70 --method hmrf")
    assert float(table()[0]["error"]) < 0.05


def test_a_huge_mosaic_is_compared_on_a_window(fuzzyseg):
    Path("huge.vrt").write_text(HUGE)
    messages = fuzzyseg("compare huge.vrt -o out --method fcm --classes 2")
    assert ",512,512" in messages
    assert "smaller --crop" in fuzzyseg("compare huge.vrt -o out --crop 0,0,50000,50000", 2)


@pytest.mark.parametrize("name", ["params.yaml", "compare.csv", "compare.html"])
def test_only_its_own_unedited_files_are_replaced(fuzzyseg, name):
    line, mine = "compare scene.tif -o . --method fcm --classes 3", Path(name)
    mine.write_text("seed: 4\n")
    assert name in fuzzyseg(line, 2)
    assert mine.read_text() == "seed: 4\n"

    mine.unlink()
    fuzzyseg(line)
    fuzzyseg(f"{line} --seeds 2")
    edited = mine.read_bytes() + b"# mine\n"
    mine.write_bytes(edited)
    assert name in fuzzyseg(line, 2)
    assert mine.read_bytes() == edited


def test_names_stay_text_in_the_page_and_the_table(fuzzyseg, visit):
    Path("truth.tif").rename("=1+<u>.tif")
    fuzzyseg("compare scene.tif -o out --truth =1+<u>.tif --grid output.names=[<u>a],['=b']")
    assert table()[0]["error_against"] == "'=1+<u>.tif"
    page = visit(Path("out/compare.html").resolve())
    assert "=1+<u>.tif" in page.inner_text(".verdict") and "<u>a" in page.inner_text("#ranking")
    assert page.locator("u").count() == 0


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--methods fcm,flcm", "flcm"),
        ("--grid segment.windw=3", "segment.window"),
        ("--grid segment.window", "KEY=A,B"),
        ("--grid segment.window=3,4", "odd"),
        ("--noise salt=0.1", "impulse"),
        ("--noise gaussian=20", "from 0 to 1"),
        ("--crop 500,500,9,9", "outside"),
        ("--crop 0,0,2,2 --truth truth.tif", "fewer than two classes"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(fuzzyseg, option, named):
    assert named in fuzzyseg(f"compare scene.tif -o out {option}", 2)
    assert not Path("out").exists()


def test_noise_has_the_strength_asked_for():
    grey = Block(np.full((2, 1, 200, 200), 120, np.uint8), np.ones((1, 200, 200), bool))
    gaussian, speckle, impulse = (
        add_noise(grey, Noise(kind, 0.1), 0).values for kind in ("gaussian", "speckle", "impulse")
    )
    assert (gaussian.mean(), gaussian.std()) == pytest.approx((120, 25.5), rel=0.02)
    assert (speckle.mean(), speckle.std()) == pytest.approx((120, 12), rel=0.02)
    assert ((impulse == 0).mean(), (impulse == 255).mean()) == pytest.approx((0.05, 0.05), rel=0.1)
    assert (grey.values == 120).all()


def test_bits_saved_are_two_mutual_informations_less_the_labels_entropy():
    labels, codes = TRUTH[None], np.digitize(noisy(TRUTH), [0.3, 0.5, 0.7]).ravel()
    framed = np.pad(TRUTH, ((1, 0), (1, 0)), mode="edge")
    context = (framed[1:, :-1] * 4 + framed[:-1, 1:]).ravel()
    shared = [mutual_info_score(TRUTH.ravel(), each) for each in (codes, context, TRUTH.ravel())]
    expected = (shared[0] + shared[1] - shared[2]) / np.log(2)
    assert bits_saved(labels, labels > 0, codes) == pytest.approx(expected)
