"""The report in headless Chromium."""

import io
import re
import shutil
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from rasterio.transform import Affine

import segeval
from tests.helpers import patches, png, spoiled, tif

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="There is no chromium on PATH")

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
ATTACK = "</script><img src=x onerror=console.error(1)>"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Four tiles. The top right is a quarter wrong, and the bottom left is all one class."""
    reference = np.tile(np.repeat([1, 2], 8), (32, 2))
    reference[16:, :16] = 3
    predicted = reference.copy()
    predicted[:8, 16:24] = 2
    legend = {1: "Wood", 2: "Grass", 3: ATTACK, 4: "=Absent"}
    folder = tmp_path_factory.mktemp("report")
    place = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 50)}
    truth = tif(folder / "truth.tif", reference.astype(np.uint8), **place)
    model = tif(folder / "model.tif", predicted.astype(np.uint8), **place)
    zones = tif(folder / "zones.tif", (np.indices((32, 32))[1] // 16 + 1).astype(np.uint8), **place)
    counts = segeval.count(reference=truth, predicted=model, legend=legend, tile=16, zones=zones)
    segeval.report(counts, folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def opened(browser, path):
    """The open report, which must log nothing and ask for nothing but itself."""
    page, logged, requested = browser.new_page(), [], []
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", lambda error: logged.append(error.message))
    page.on("request", lambda request: requested.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert logged == []
    assert [url for url in requested if not url.startswith("data:")] == [path.as_uri()]


@pytest.fixture
def page(browser, path):
    with opened(browser, path) as page:
        yield page


def test_every_picture_loads_and_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert min(widths) > 0
    scales = page.evaluate(
        "[...document.querySelectorAll('.chart img')].map((own) => own.width / own.naturalWidth)"
    )
    assert min(scales) > 0.75


def test_the_class_table_sorts_with_what_is_undefined_last(page):
    table = page.locator("#classes table").first

    def after_click(header):
        table.get_by_role("button", name=header).first.click()
        return [text.split("\n")[0] for text in table.locator("tbody th").all_inner_texts()]

    # IoU is 5/6 for Wood, 6/7 for Grass and 1 for the third.
    assert after_click("IoU") == ["Wood", "Grass", ATTACK, "=Absent"]
    assert after_click("IoU") == [ATTACK, "Grass", "Wood", "=Absent"]
    assert after_click("Class") == [ATTACK, "=Absent", "Grass", "Wood"]


def spot(view, x, y):
    box = view.locator("svg").bounding_box()
    return {"position": {"x": x * box["width"], "y": y * box["height"]}}


def fills(view):
    return view.locator("path[style]").evaluate_all("(all) => all.map((own) => own.style.fill)")


DARK, PALE, GREY = "rgb(128, 0, 38)", "rgb(255, 237, 160)", "var(--unused)"
WORST = (
    "Row 0, col 1 (49.92000° N, 10.24000° E): MICE is 0.500. "
    "Its main confusion is Wood predicted as Grass, in 64 of 256 scored pixels."
)


def test_the_tile_map_marks_the_worst_on_a_scale_that_fits(page):
    view = page.locator("#tile-map")
    assert fills(view) == [PALE, DARK, GREY, PALE]
    assert view.locator(".scale span").all_inner_texts() == ["0.500", "0.750", "1.000"]
    assert view.locator("li").all_inner_texts() == [f"{WORST} Show on the map"]
    view.locator(".pin").click()
    assert view.locator("output").inner_text() == WORST
    view.get_by_label("Colour by").select_option(label="Accuracy")
    assert fills(view) == [PALE, DARK, PALE, PALE]
    assert "Accuracy is 0.750" in view.locator("output").inner_text()


def test_a_click_holds_a_tile_and_keys_move_and_zoom(page):
    view = page.locator("#tile-map")
    svg, said = view.locator("svg"), view.locator("output").inner_text
    svg.hover(**spot(view, 0.2, 0.8))
    assert "Row 1, col 0 (49.76000° N, 10.08000° E): MICE is undefined" in said()
    svg.click(**spot(view, 0.6, 0.4))
    svg.hover(**spot(view, 0.2, 0.8))
    assert said() == WORST
    page.keyboard.press("ArrowDown")
    assert said().startswith("Row 1, col 1")
    width = svg.bounding_box()["width"]
    page.keyboard.press("+")
    assert svg.bounding_box()["width"] == 2 * width
    page.keyboard.press("Escape")
    assert said().startswith("Click a tile")
    view.get_by_role("button", name="Whole map").click()
    assert svg.bounding_box()["width"] == width


def test_a_confusion_marks_its_tiles_on_the_map(page):
    view = page.locator("#confusion-matrix")
    assert view.locator(".marks").get_attribute("d") == "M1 0h1v1h-1z"
    view.get_by_role("button", name="Show on the map").click()
    assert view.locator("output").inner_text() == WORST
    view.locator('button[value="2 2"]').click()
    assert view.locator(".marks").get_attribute("d") == "M0 1h1v1h-1z"


def test_zones_are_mapped_by_their_score(page):
    view = page.locator("#by-zone")
    view.get_by_label("Colour by").select_option(label="Accuracy")
    assert fills(view) == [PALE, DARK]
    view.locator("svg").click(**spot(view, 0.9, 0.9))
    assert view.locator("output").inner_text() == "2 (49.84000° N, 10.24000° E): Accuracy is 0.875."


def test_back_brings_the_selectors_and_what_they_chose(browser, path):
    page = browser.new_page()
    page.goto(path.as_uri())
    view = page.locator("#tile-map")
    view.get_by_label("Colour by").select_option(label="Accuracy")
    view.locator("svg").click(**spot(view, 0.6, 0.4))
    page.locator('button[value="1 1"]').click()
    page.locator("nav").get_by_text("Classes").click()
    # The link starts an empty history entry, which the page fills on the event that follows.
    page.wait_for_function("() => location.hash && history.state")
    page.goto("about:blank")
    page.go_back()
    assert view.locator("option:checked").inner_text() == "Accuracy"
    assert fills(view) == [PALE, DARK, PALE, PALE]
    assert "col 1 (49.92000° N, 10.24000° E): Accuracy" in view.locator("output").inner_text()
    assert page.locator(".chooser option:checked").all_inner_texts() == ["Grass", "Grass"]
    assert page.locator(".chosen").inner_text().startswith("Grass predicted as Grass: 384 pixels")
    page.close()


@pytest.mark.parametrize("width", [380, 1400])
def test_the_menu_stays_and_marks_the_section_in_view(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.locator("nav").get_by_text("Worst tiles").click()
    playwright.expect(page.locator('nav [aria-current="true"]')).to_have_text("Worst tiles")
    playwright.expect(page.locator('nav [aria-current="true"]')).to_be_in_viewport()
    playwright.expect(page.locator("#worst-tiles h2")).to_be_in_viewport()


def test_a_copied_table_pastes_as_cells_that_are_no_formulas(page):
    page.locator("#classes .copy").first.click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("ControlOrMeta+V")
    rows = [line.split("\t") for line in page.locator("textarea").input_value().split("\n")]
    assert [row[0].split(" (")[0] for row in rows] == ["Class", "Wood", "Grass", ATTACK, "'=Absent"]
    assert rows[1][rows[0].index("IoU")] == "0.833"


def test_a_drag_from_a_heading_selects_the_table(page):
    table = page.locator("#classes table").first
    table.locator("thead span").first.drag_to(table.locator("tbody td").nth(10))
    assert "Wood" in page.evaluate("getSelection().toString()")


def test_nineteen_classes_print_whole_and_at_full_size(browser, tmp_path):
    truth = np.array([patches(n, (60, 90), 19, 3) for n in range(3)])
    for name, arrays in {"r": truth, "a": spoiled(truth, 1, 0.1), "b": truth}.items():
        for number, array in enumerate(arrays):
            png(tmp_path / name / f"{number}.png", array)
    legend = {k: f"Vegetation {k}" for k in range(19)}
    maps = [tmp_path / "a", tmp_path / "b"]
    counts = segeval.count(reference=tmp_path / "r", predicted=maps, legend=legend)
    segeval.report(counts, tmp_path / "r.html", metric="mean_iou")
    with opened(browser, tmp_path / "r.html") as page:
        # Chromium shrinks a page that is too wide for the paper, by this matrix in the PDF.
        content = zlib.decompressobj().decompress(page.pdf(format="A4").split(b"stream\n")[1])
        assert float(re.findall(rb"([\d.]+) 0 0 \1 [\d.]+ [\d.]+ cm", content)[0]) == 3.125
        assert not page.locator("details[open], .parts").count()

        page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") == 680
        headers = page.locator("#leaderboard thead th:visible").all_inner_texts()
        assert set(legend.values()) <= set(headers)
        assert not page.locator("details:not([open])").count()
        assert not page.locator("select:visible, nav:visible, .copy:visible").count()


TRUTH = np.array([patches(n, (60, 90), 150, 3) for n in range(12)])
MAPS = {"noisy": spoiled(TRUTH, 1, 0.02), "confused": np.where(TRUTH == 7, 140, TRUTH)}


@pytest.fixture(scope="module")
def of_models(tmp_path_factory):
    """Two models of 150 classes, over photos that are all green."""
    folder = tmp_path_factory.mktemp("models")
    photos = np.broadcast_to((0, 200, 0), (*TRUTH.shape, 3))
    for name, arrays in {"truth": TRUTH, "photos": photos, **MAPS}.items():
        for number, array in enumerate(arrays):
            png(folder / name / f"{number:02}.png", array)
    counts = segeval.count(
        reference=folder / "truth",
        predicted=[folder / name for name in MAPS],
        legend={k: ATTACK if k == 140 else f"A class of some length, no. {k}" for k in range(150)},
    )
    segeval.report(counts, folder / "r.html", metric="mean_iou", photos=folder / "photos")
    return folder / "r.html"


@pytest.fixture(scope="module", params=[380, 1200])
def page_of_models(browser, of_models, request):
    """It is slow to load, and no test leaves it in the state that another looks for."""
    with opened(browser, of_models) as page:
        page.set_viewport_size({"width": request.param, "height": 700})
        yield page


class TestModels:
    @pytest.fixture
    def path(self, of_models):
        return of_models

    @pytest.fixture
    def page(self, page_of_models):
        yield page_of_models
        width = page_of_models.evaluate("document.documentElement.scrollWidth")
        assert width == page_of_models.viewport_size["width"]

    def test_a_cell_of_the_matrix_leads_to_the_images_that_have_most_of_it(self, page):
        matrix = page.locator(".matrix").last
        assert matrix.locator("tbody tr").count() == 16
        matrix.locator("tbody tr").first.locator("button").first.click()
        assert f": {(TRUTH == 0).sum():,} pixels." in matrix.locator(".chosen").inner_text()
        matrix.locator('button[value="7 140"]').click()
        assert f"no. 7 predicted as {ATTACK}" in matrix.locator(".chosen").inner_text()
        pixels = (TRUTH == 7).sum(axis=(1, 2))
        most = np.argsort(-pixels, kind="stable")[:5]
        assert matrix.locator("li > p").all_inner_texts() == [
            f"{n:02}: {pixels[n]} pixels, {pixels[n] / pixels.sum():.1%} of them." for n in most
        ]
        shot = Image.open(io.BytesIO(matrix.locator(".marked span").first.screenshot()))
        red = np.asarray(shot.convert("RGB").resize((90, 60), Image.Resampling.BOX))[..., 0]
        assert ((red > 150) == (TRUTH[most[0]] == 7)).mean() > 0.995
        assert np.median(red[TRUTH[most[0]] == 7]) > 150

    def test_a_class_that_is_not_shown_can_be_chosen(self, page):
        matrix = page.locator(".matrix").last
        for side in (0, 1):
            matrix.locator("select").nth(side).select_option("99")
        assert f": {(TRUTH == 99).sum():,} pixels." in matrix.locator(".chosen").inner_text()

    def test_the_slider_goes_from_the_photo_to_the_errors(self, page):
        pictures = page.locator(".pictures").last

        def usual_colour(cover):
            pictures.locator("input").fill(cover)
            shot = Image.open(io.BytesIO(pictures.locator("figure span").nth(3).screenshot()))
            return np.median(np.asarray(shot.convert("RGB")), axis=(0, 1))

        np.testing.assert_allclose(usual_colour("0"), (0, 200, 0), atol=3)
        np.testing.assert_allclose(usual_colour("1"), (222, 222, 222), atol=3)

    def test_the_leaderboard_has_the_best_in_bold_in_a_file_of_modest_size(self, page, path):
        best = max(MAPS, key=lambda name: (MAPS[name] == TRUTH).mean())
        row = page.locator("#leaderboard tbody tr", has_text=best)
        assert f"{(MAPS[best] == TRUTH).mean():.4f}" in row.locator("strong").all_inner_texts()
        assert path.stat().st_size < 5_000_000
