"""The report in headless Chromium."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

import segeval
from tests.helpers import patches, png, spoiled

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
    legend = {1: "Wood", 2: "Grass", 3: ATTACK, 4: "Absent"}
    folder = tmp_path_factory.mktemp("report")
    Image.fromarray(reference.astype(np.uint8)).save(truth := folder / "truth.png")
    Image.fromarray(predicted.astype(np.uint8)).save(model := folder / "model.png")
    counts = segeval.count(reference=truth, predicted=model, legend=legend, tile=16)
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
    assert len(widths) == 7  # four charts, and the worst tile three times
    assert min(widths) > 0


def test_the_class_table_sorts_with_what_is_undefined_last(page):
    def after_click(header):
        page.locator("#classes").get_by_role("button", name=header).first.click()
        return [text.split("\n")[0] for text in page.locator("#classes tbody th").all_inner_texts()]

    # IoU is 5/6 for Wood, 6/7 for Grass and 1 for the third.
    assert after_click("IoU") == ["Wood", "Grass", ATTACK, "Absent"]
    assert after_click("IoU") == [ATTACK, "Grass", "Wood", "Absent"]
    assert after_click("Class") == [ATTACK, "Absent", "Grass", "Wood"]


def test_the_tile_map_switches_its_metric_and_gives_values_on_hover(page):
    canvas = page.locator("canvas")

    def hover(x, y):
        box = canvas.bounding_box()
        canvas.hover(position={"x": x * box["width"], "y": y * box["height"]})
        return page.locator("output").inner_text()

    def top_left_colour():
        return Image.open(io.BytesIO(canvas.screenshot())).convert("RGB").getpixel((9, 9))

    assert hover(0.75, 0.25) == "Row 0, col 1: MICE 0.500; 256 scored."
    assert hover(0.25, 0.75) == "Row 1, col 0: MICE undefined; 256 scored, not used."
    assert top_left_colour() == (49, 54, 149)  # the end of ColorBrewer's RdYlBu
    page.get_by_label("Metric").first.select_option(label="Accuracy")
    assert hover(0.75, 0.25) == "Row 0, col 1: Accuracy 0.750; 256 scored."
    assert top_left_colour() == (253, 231, 37)  # the end of viridis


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
        matrix = page.locator(".confusions").last
        assert matrix.locator("tbody tr").count() == 16
        matrix.locator("tbody tr").first.locator("button").first.click()
        assert f": {(TRUTH == 0).sum():,} pixels." in matrix.locator("[aria-live] p").inner_text()
        matrix.locator('button[value="7 140"]').click()
        assert f"no. 7 predicted as {ATTACK}" in matrix.locator("[aria-live] p").inner_text()
        pixels = (TRUTH == 7).sum(axis=(1, 2))
        assert matrix.locator("li").all_inner_texts() == [
            f"{n:02}: {pixels[n]} pixels, {pixels[n] / pixels.sum():.1%}"
            for n in np.argsort(-pixels, kind="stable")[:5]
        ]

    def test_a_class_that_is_not_shown_can_be_chosen(self, page):
        matrix = page.locator(".confusions").last
        for side in (0, 1):
            matrix.locator("select").nth(side).select_option("99")
        assert f": {(TRUTH == 99).sum():,} pixels." in matrix.locator("[aria-live] p").inner_text()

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
