"""The page in a real browser, by mouse, keyboard and touch."""

import csv
from pathlib import Path

import pytest

from fuzzyseg.commands.label.server import PageServer
from tests.examples.conftest import NAMES
from tests.label.conftest import Client, running
from tests.report.conftest import browser  # noqa: F401

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens the page, and holds it to loading nothing from elsewhere, and to raising nothing."""
    faults, contexts = [], []

    def open_page(client, **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("request", lambda r: r.url.startswith(client.address) or faults.append(r.url))
        page.on("pageerror", faults.append)
        page.goto(client.address)
        return settled(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def settled(page):
    page.wait_for_selector("#view[aria-busy=false]")
    return page


def on_screen(page, column, row):
    """Where a pixel of the 80 × 64 scene is, while all of that is on view."""
    view = page.locator("#view").bounding_box()
    zoom = 0.96 * min(view["width"] / 80, view["height"] / 64)
    return (
        view["x"] + view["width"] / 2 + (column + 0.5 - 40) * zoom,
        view["y"] + view["height"] / 2 + (row + 0.5 - 32) * zoom,
    )


def pointed_at(page):
    """(column, row), as the page tells it."""
    words = page.inner_text("#readout span").replace(",", "").split()
    return int(words[1]), int(words[3])


def add_classes(page, names):
    for name in names:
        page.fill("#new-class", name)
        page.press("#new-class", "Enter")
    settled(page).keyboard.press("Escape")


def drawn_at(page, column, row):
    view, (x, y) = page.locator("#view").bounding_box(), on_screen(page, column, row)
    read = "([x, y]) => [...view.getContext('2d').getImageData(x, y, 1, 1).data]"
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate(read, [x - view["x"], y - view["y"]])


def test_by_mouse(site, serve, visit):
    client, markup = serve("examples.gpkg"), "<img src=x onerror=alert(1)>"
    page = visit(client)
    add_classes(page, NAMES)
    for x, y, name in site.points(per_look=2):
        page.click(f"[data-name={name}] .pick")
        page.mouse.click(*on_screen(page, x, y))
    taught = {(x, y): name for x, y, name in site.points(per_look=2)}
    assert settled(page).inner_text("#score").endswith("%") and client.points() == taught

    name = NAMES[site.truth[8, 8] - 1]
    page.fill(f"[data-name={name}] [type=color]", "#102030")
    page.click(f"[data-name={name}] .edit")
    page.fill("#class-name", markup)
    page.press("#class-name", "Enter")
    page.wait_for_selector(f"#classes .name:text-is('{markup}')")
    settled(page).mouse.move(*on_screen(page, 8, 8))
    assert page.inner_text("#readout strong") == markup and page.locator("img").count() == 1
    page.fill("#opacity", "100")
    assert drawn_at(page, 8, 8) == [0x10, 0x20, 0x30, 255]
    page.uncheck("#show-map")
    assert drawn_at(page, 8, 8) != [0x10, 0x20, 0x30, 255]

    first, before = next(iter(taught)), client.points()
    page.mouse.click(*on_screen(page, *first))
    page.click("#delete")
    assert settled(page) and before.keys() - client.points().keys() == {first}
    page.click("#undo")
    assert settled(page) and client.points() == before

    page.mouse.move(*on_screen(page, 40, 32))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 50, 32), steps=3)
    page.mouse.up()
    page.mouse.wheel(0, -300)
    page.mouse.move(*on_screen(page, 70, 32))
    assert pointed_at(page) == (50, 32) and client.points() == before


def test_by_keyboard(site, serve, visit):
    client = serve("examples.csv")
    page = visit(client)
    press = page.keyboard.press
    press("a")
    page.keyboard.type("\n".join([*NAMES, ""]))
    settled(page)
    for key in ("Escape", "2", "Shift+ArrowRight", "Shift+ArrowUp", "Enter"):
        press(key)
    assert settled(page) and client.points() == {(41, 31): "roofs"}
    press("Delete")
    assert settled(page) and client.points() == {}
    for key, count in (("z", 1), ("Shift+Z", 0)):
        press(key)
        assert settled(page) and len(client.points()) == count

    press("n")
    for _ in range(10):
        page.wait_for_selector("#question-text:has-text('yellow square')")
        settled(page).evaluate("new Promise(requestAnimationFrame)")
        column, row = pointed_at(page)
        press(str(site.truth[row, column]))
    settled(page)
    assert len(client.points()) == 10
    assert (client.named_map() == [[NAMES[k - 1] for k in row] for row in site.truth]).mean() > 0.9


def test_by_touch_on_a_phone(site, serve, visit):
    client = serve("examples.geojson")
    client.teach(site.points(per_look=2)[2:])
    page, before = visit(client, color_scheme="dark", **PHONE), client.points()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#score").bounding_box()["y"] < 60
    x, y, _ = site.points()[0]
    page.tap("[data-name=water] .pick")
    page.touchscreen.tap(*on_screen(page, x, y))
    assert settled(page) and client.points() == before | {(x, y): "water"}

    touch, (left, top) = page.context.new_cdp_session(page), on_screen(page, 40, 32)
    for kind, spread in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": left + side * spread, "y": top} for side in (-1, 1) if spread]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert len(client.points()) == len(before) + 1
    page.touchscreen.tap(*on_screen(page, 60, 32))
    assert pointed_at(page) == (50, 32)


def test_another_tabs_examples_appear(serve, visit):
    client = serve("examples.csv")
    page = visit(client)
    client.teach([(3, 3, "water")])
    page.wait_for_selector("[data-name=water] .figures:text-is('1')")


def test_an_accuracy_sample_is_checked_with_the_map_hidden(site, serve, visit):
    examples = site.table("examples.csv", site.points())
    assert site.run("--examples", examples, "--set", "output.points=2") == 0

    def rows():
        with Path("map/points.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    client, blank = serve("map/points.csv"), rows()
    page = visit(client)
    truths = [site.truth[int(row["row"]), int(row["column"])] for row in blank]
    page.mouse.click(*on_screen(page, 5, 30))
    for key in ("1", "z"):
        page.keyboard.press(key)
        settled(page)
    assert rows() == blank and page.inner_text("#question-text").startswith("Point 1 of 6")
    for truth in truths:
        page.keyboard.press(str(truth))
    assert settled(page).inner_text("#score") == "6/6"
    assert rows() == [row | {"truth": NAMES[k - 1]} for row, k in zip(blank, truths, strict=True)]
    assert not page.is_visible("#opacity") and "key" not in client.get("map").json()
    assert site.command(*client.command()) == 0


def test_a_change_is_judged_by_flicking_between_its_dates(site, visit, monkeypatch):
    later, out = site.raster("later.tif", site.image[:, ::-1]), site.folder / "map"
    assert site.command("change", site.folder / "scene.tif", later, "--out", out) == 0

    def flick(server):
        with running(server):
            client = Client(server.address)
            page = visit(client)
            page.keyboard.press("f")
            page.click("#other-date")
            assert page.input_value("#colouring").endswith(", after")
            page.keyboard.press("d")
            assert page.input_value("#colouring").endswith(", before")
            # An unchecked point has no mark to click, as their pattern would tell the map.
            _, row, column = client.get("examples").json()["points"][1]["pixel"]
            page.mouse.click(*on_screen(page, column, row))
            assert page.inner_text("#question-text").startswith("Point 1 of")
            page.close()

    monkeypatch.setattr(PageServer, "serve_until_stopped", flick)
    assert site.command("check", out, "--no-browser", "--points", 3) == 0
