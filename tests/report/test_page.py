import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fuzzyseg
from fuzzyseg.cli import main
from fuzzyseg.io import as_mosaic
from fuzzyseg.params.loading import load_params
from fuzzyseg.spreadsheet import write_csv
from tests.report.scenes import LEVELS, noisy, pixels_of, regions, write

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"


def share_in_colour(picture):
    """Of the columns of a screenshot. The input is grey, and the classes are not."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int)
    return (np.median(np.ptp(pixels, axis=2), axis=0) > 20).mean()


def test_a_run_writes_a_page_with_every_section(tmp_path, visit):
    truth = regions()
    scene, labelled = write(tmp_path / "a.tif", noisy(truth)), write(tmp_path / "t.tif", truth)
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(scene), "--out", str(tmp_path / "out"), "--truth", str(labelled)])
    page = visit(tmp_path / "out" / "report.html")

    assert page.inner_text("#rating") == "Acceptable"
    assert not page.locator("#unchecked").count()
    assert page.inner_text("#legend tr:last-child").split() == ["Classified", "164"]  # hectares
    counts = [
        int(cell.replace(",", "")) for cell in page.locator("#confusion td").all_inner_texts()
    ]
    assert np.reshape(counts, (3, 3)).sum(axis=1).tolist() == np.bincount(truth.flat)[1:].tolist()
    assert page.locator("#crops img").count() == 12
    assert page.locator("#memberships img").count() == 3
    assert page.locator("#spectra polyline").count() == 3
    assert page.locator("#convergence polyline").count() == 2
    assert page.inner_text("#selection .best td") == "3"
    assert "segment" in page.inner_text("#timings")


def test_a_map_that_nothing_measured_is_called_unchecked(tmp_path, visit, capsys):
    scene = write(tmp_path / "a.tif", noisy(regions()))
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(scene), "--out", str(tmp_path / "out")])
    page = visit(tmp_path / "out" / "report.html")

    assert page.inner_text("#rating") == "Unchecked"
    assert "fragments and specks" in page.inner_text(".verdict")
    for text in (page.inner_text("#unchecked"), capsys.readouterr().out):
        assert all(words in text for words in ("unchecked", "fuzzyseg label", "--examples"))
    assert "fuzzyseg check" in page.inner_text("#unchecked")


def test_the_swipe_follows_the_mouse_and_the_keyboard(report, visit):
    page = visit(report(noisy(regions())).path)
    swipe = page.locator(".swipe")
    box = swipe.bounding_box()
    assert share_in_colour(swipe.screenshot()) == pytest.approx(0.5, abs=0.03)

    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 5, box["y"] + 50)
    page.mouse.up()
    assert share_in_colour(swipe.screenshot()) == pytest.approx(0.8, abs=0.03)
    page.keyboard.press("End")
    assert share_in_colour(swipe.screenshot()) < 0.03


def test_a_finger_moves_the_swipe_sideways_but_not_while_it_scrolls(report, visit):
    page = visit(report(noisy(regions())).path, width=360)
    session, divider = page.context.new_cdp_session(page), page.locator(".swipe input")

    def drag(across, down):
        box = page.locator(".swipe").bounding_box()
        x, y = box["x"] + 0.9 * box["width"], box["y"] + 0.7 * box["height"]
        for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
            at = {"x": x + across * box["width"] * step / 10, "y": y + down * step / 10}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return float(divider.input_value())

    assert drag(-0.7, 6) == pytest.approx(20, abs=1)
    assert drag(-0.05, -150) == pytest.approx(20, abs=1)
    assert page.evaluate("scrollY") > 50


def test_the_page_follows_a_dark_theme(report, visit):
    page = visit(report(noisy(regions())).path)
    for scheme, paper in (("light", 255), ("dark", 25)):
        page.emulate_media(color_scheme=scheme)
        for part in ("h1", ".verdict", "pre"):
            greys = np.asarray(Image.open(io.BytesIO(page.locator(part).screenshot())).convert("L"))
            assert np.median(greys) == pytest.approx(paper, abs=25) and np.ptp(greys) > 150


def test_a_change_report_shows_both_dates(command, visit):
    before, after = regions(), regions()
    after[20:60, 70:110] = 0
    write("may.tif", 1 + noisy(np.stack([before] * 3), 0.01))
    write("june.tif", 200 * (1 + noisy(np.stack([after] * 3), 0.01, seed=2)))
    command("change may.tif june.tif -o out --tile 48")
    page = visit(Path("out/report.html").resolve(), width=360)

    for figure, levels, name in zip(
        page.locator("#dates figure").all(), (before, after), ("may.tif", "june.tif"), strict=True
    ):
        shown = pixels_of(figure.locator("img"), "L")
        assert np.corrcoef(shown.ravel(), LEVELS[levels].ravel())[0, 1] > 0.99
        assert name in figure.inner_text()
    assert page.locator("#crops [alt=Before]").count() == 4


def test_a_phone_reaches_a_drifted_scene_from_the_summary_and_back(command, visit):
    Path("scenes").mkdir()
    write("scenes/2020-05-01.tif", noisy(regions()))
    line = "reprocess scenes -o out --classes 3"
    command(line)
    write("scenes/2021-05-01.tif", noisy(regions()) + 5)
    command(line)
    page = visit(Path("out/summary.html").resolve(), width=360)
    reason = page.locator("#scenes .status .muted:not(:empty)").bounding_box()
    assert reason["x"] + reason["width"] <= 360

    page.tap("text=2021-05-01.tif")
    assert page.inner_text("#rating") == "Unusable"
    option = page.inner_text(".verdict .paste")
    page.tap("nav a")
    assert page.inner_text("h1") == "Dataset summary"
    assert "Fitting the shared model on 2" in command(f"{line} {option}")


def test_checked_points_give_adjusted_areas(command, visit):
    truth = regions()
    write("scene.tif", noisy(truth))
    command("run scene.tif -o out --classes 3 --set output.points=20")
    with Path("out/points.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["truth"] = ("lake", "wood", "town")[truth[int(row["row"]), int(row["column"])] - 1]
    write_csv(Path("checked.csv"), rows)
    command("run scene.tif -o out --classes 3 --truth checked.csv")
    page = visit(Path("out/report.html").resolve(), width=360)

    name, area, *_ = page.inner_text("#adjusted tr:has-text('lake')").split()
    assert float(area) == pytest.approx((truth == 1).sum() / 100, rel=0.1)
    assert name in page.inner_text("#legend tr:has-text('class 1')")
    assert not page.locator("nav").count()


def test_markup_in_names_stays_text(tmp_path, report, visit):
    mosaic = as_mosaic(write(tmp_path / f"{MARKUP}.tif", noisy(np.stack([regions()] * 2))))
    mosaic.band_names = (MARKUP, "</svg><b>")
    page = visit(report(mosaic, {"output.names": {1: MARKUP, 2: "</title></pre>"}}).path)

    assert page.inner_text("h1") == f"{MARKUP}.tif"
    assert MARKUP in page.inner_text("#legend")
    assert MARKUP in page.inner_text("#spectra .key")
    assert page.locator("img[src=x], b").count() == 0


def test_the_parameters_shown_load_as_the_ones_used(tmp_path, report, visit):
    settings = {"postprocess.min_size": 8, "segment.tolerance": 1e-5, "output.names": {2: "a: #b"}}
    done = report(noisy(regions()), settings)
    (tmp_path / "copied.yaml").write_text(visit(done.path).inner_text("pre"))
    assert load_params(tmp_path / "copied.yaml").model_dump() == done.job.params.model_dump()


@pytest.mark.parametrize(
    ("image", "settings"),
    [
        (np.arange(6.0).reshape(2, 3), {"segment.classes": 2}),
        (noisy(regions((1, 300))), {}),
        (noisy(regions((3000, 6))), {}),
        (noisy(np.stack([regions((40, 40))] * 200)), {}),
        (noisy(regions()), {"segment.classes": 40, "segment.method": "kmeans"}),
        (noisy(regions()), {"postprocess.merge": [1, 2, 3]}),
        (noisy(regions(), 0.3), {"segment.method": "fcm", "postprocess.min_confidence": 1}),
    ],
    ids=["tiny", "one row", "strip", "200 bands", "40 classes", "all merged", "unassigned"],
)
def test_awkward_scenes_fit_a_phone(report, visit, image, settings):
    done = report(image, settings)
    page = visit(done.path, width=360)
    assert page.locator("#memberships img").count() == done.job.final.classes


def test_a_result_draws_itself_in_a_notebook(tmp_path, visit):
    truth = regions()
    html = fuzzyseg.segment(noisy(truth, 0.01), 3)._repr_html_()
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8><h1>Outside</h1>{html}")
    page = visit(tmp_path / "cell.html")

    assert f"class 2 · {(truth == 2).mean():.1%}" in page.inner_text(".key")
    assert share_in_colour(page.locator(".swipe").screenshot()) == pytest.approx(0.5, abs=0.03)
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
