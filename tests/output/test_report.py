"""What the report says, read from its HTML."""

import base64
import hashlib
import html
import io
import re
import shlex
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.metrics import average_precision_score

import segeval
from segeval.cli.scoring import report as report_verb
from segeval.model.counts import data_of
from segeval.notes import Note
from tests.cli.test_outputs import COMMANDS
from tests.helpers import SCENE, patches, png, run, spoiled

TYPED = segeval.Counts.from_matrix([[5, 1], [0, 2]], rows="reference")

pytestmark = pytest.mark.usefixtures("here")


def report(result, **settings):
    segeval.report(result, "report.html", **settings)
    return Path("report.html").read_text(encoding="utf-8")


def section(page, name):
    return re.search(rf'<section id="{name}">(.*?)</section>', page, re.S)[1]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def thumbnails(page):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    return [
        np.array(Image.open(io.BytesIO(base64.b64decode(own))).convert("RGBA")) for own in found
    ]


def save_masks(height=32, width=32):
    """Two images whose left halves are class 1. The map misses half of that in the second."""
    reference = np.zeros((height, width), np.uint8)
    reference[:, : width // 2] = 1
    flawed = reference.copy()
    flawed[: height // 2] = 0
    for folder, images in {"truth": (reference, reference), "model": (reference, flawed)}.items():
        Path(folder).mkdir()
        for name, image in zip("ab", images, strict=True):
            Image.fromarray(image).save(f"{folder}/{name}.png")
    return reference, flawed


def test_a_typed_matrix_gets_a_verdict_and_no_claims_about_places():
    page = report(TYPED)
    # Accuracy is 7/8 and G is 3/8, so MICE is 2/3.
    assert "right on 87.5%" in page
    assert "75.0%" in section(page, "verdict")
    assert "MICE is 0.667" in section(page, "verdict")
    assert "0 0.750 1.000 0.833 1.000 0.333 0.833 0.909" in words(section(page, "classes"))
    assert "cannot say where its errors lie" in section(page, "from-place-to-place")
    assert 'class="map"' not in page


@pytest.mark.filterwarnings("error")
def test_notes_open_the_report_and_are_not_warned_of(capfd):
    cells = [[10_000 / 10_100, 0], [100 / 10_100, 0]]
    page = report(segeval.Counts.from_matrix(cells, rows="reference", names=["森林", "水"]))
    assert "Accuracy, 99.01%, does not beat the majority baseline" in section(page, "verdict")
    assert capfd.readouterr() == ("", "")


def test_one_class_leaves_sections_that_say_what_they_lack():
    page = report(segeval.count(reference=np.ones((4, 4), int), predicted=np.ones((4, 4), int)))
    assert "There are no intervals" in section(page, "headline-metrics")
    assert "There is no tile map" in section(page, "tile-map")
    assert "too few places" in section(page, "from-place-to-place")
    assert "Too few tiles" in section(page, "worst-tiles")


def test_thumbnails_are_the_pixels_that_were_scored(tune):
    tune(window_shape=(100, 1000))
    reference, flawed = save_masks(1200, 900)
    legend = segeval.Legend({0: "off", 1: "on"}, {0: "#000000", 1: "#ff0000"})
    page = report(segeval.count(reference="truth", predicted="model", legend=legend))
    assert "b: MICE 0.500, where 0.750 was expected" in page
    true, predicted, error = thumbnails(page)
    assert (true[..., 0] == 255 * reference[::3, ::3]).all()
    assert (predicted[..., 0] == 255 * flawed[::3, ::3]).all()
    assert ((error[..., 1] == 0) == (reference != flawed)[::3, ::3]).all()
    assert "a 1,080,000 1.000" in words(section(page, "by-image"))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda: shutil.rmtree("model"), "no such"),
        (lambda: shutil.copy("truth/b.png", "model/b.png"), "changed since it was counted"),
    ],
)
def test_a_saved_run_reports_without_rasters_that_are_gone_or_changed(spoil, reason, here):
    save_masks()
    segeval.save(segeval.count(reference="truth", predicted="model"), "run.nc")
    spoil()
    page = report(segeval.load("run.nc"))
    assert "right on 87.5% of 2,048 scored pixels" in page
    assert reason in section(page, "worst-images")
    assert not thumbnails(page)
    assert str(here) not in page


def test_the_command_in_the_report_writes_the_same_report():
    reference, _ = save_masks()
    shutil.copytree("truth", "the copy")
    shutil.copytree("model", "scores")
    counts = segeval.count(
        reference="truth", predicted=["model", "the copy"], binary=True, ignore=[7, 8]
    )
    for name in counts.maps:
        scores = segeval.count_scores(reference="truth", scores="scores", binary=True, positive=1)
        counts = counts.with_scores(scores, map=name)
    page = report(counts, baseline="the copy", confidence=0.9)
    assert "model differs from the copy: MICE -0.25" in page
    assert f"Scored {2 * reference.size:,} 100.0%" in words(section(page, "what-was-scored"))
    _, verb, *arguments = shlex.split(words(re.search(r"<pre>.*</pre>", page)[0]))
    Path("report.html").unlink()
    assert (verb, CliRunner().invoke(report_verb, arguments).exit_code) == ("report", 0)
    assert Path("report.html").read_text(encoding="utf-8") == page


@pytest.fixture
def refusing_address(monkeypatch):
    """A port of this machine that is held, but takes no connection. No retry waits."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*held.getsockname())


def test_names_stay_text_and_urls_lose_their_secrets(refusing_address):
    attack = '</script><img src=x onerror="alert(1)">'
    pixels = np.tile([0, 1], (16, 8))
    counts = segeval.count(reference=pixels, predicted={attack: pixels}, legend={0: attack, 1: "b"})
    # The report tries to read it again for its pictures, and says why it could not.
    url = f"http://me:hunter2@{refusing_address}/a.tif?token=hunter2"
    run = replace(data_of(counts).runs[0], inputs={"reference": url, "predicted": {attack: url}})
    page = report(
        segeval.Counts(
            replace(data_of(counts), runs=(run,), notes=(Note("odd", f"{url} is odd \udcff"),))
        )
    )
    assert "<img src=x" not in page
    assert attack in html.unescape(section(page, "classes"))
    assert page.count("</script>") == page.count("<script")
    assert "hunter2" not in page
    assert f"--reference http://{refusing_address}/a.tif" in words(page)
    assert "The pictures are left out" in words(page)


def test_the_title_names_the_reference_and_the_crs_is_given_once():
    page = report(segeval.count(reference=SCENE / "reference.tif", predicted=SCENE / "smooth.tif"))
    assert "<h1>Evaluation of smooth against reference.tif</h1>" in page
    assert page.count("EPSG:32633") == 1


def test_no_two_classes_and_no_mark_have_colours_that_are_alike():
    reference = np.tile(np.arange(19, dtype=np.uint8), (19, 1))
    for folder, images in {"r": (reference,) * 2, "p": (reference, reference.T)}.items():
        for number, image in enumerate(images):
            png(f"{folder}/{number}.png", image)
    # The legend has the usual colour of errors, a pair of equal blues, and none for the rest.
    legend = segeval.Legend(
        {k: f"c{k}" for k in range(19)}, {0: "#ff00c8", 5: "#0072b2", 6: "#0072b2"}
    )
    page = report(segeval.count(reference="r", predicted="p", legend=legend))
    colours = {n: c for c, n in re.findall(r'background:#(\w+)"></i>(c\d+|Wrong|Right)', page)}
    assert (len(colours), colours["c0"], colours["c5"]) == (21, "ff00c8", "0072b2")
    assert pdist([list(bytes.fromhex(colour)) for colour in colours.values()]).min() > 40


def test_a_report_of_many_maps_opens_the_best_and_ranks_the_differences():
    reference = patches(0, (64, 64))
    maps = {f"m{k}": spoiled(reference, k, 0.3 - k / 50) for k in range(11)}
    best = max(maps, key=lambda name: (maps[name] == reference).mean())
    page = report(segeval.count(reference=reference, predicted=maps, tile=16), metric="accuracy")
    classes = section(page, "classes")
    assert (re.findall("<h3>(.*?)</h3>", classes), classes.count("<details>")) == ([best], 10)
    gap = (maps[best] == reference).mean() - (maps["m0"] == reference).mean()
    assert f"{gap:+.3f}" in section(page, "comparison").partition("<details>")[0]
    assert 'class="scroll chart"' not in page


def test_scores_alone():
    random = np.random.default_rng(0)
    true = random.integers(2, size=(20, 20))
    scores = (true * 60 + random.integers(150, size=true.shape)).astype(np.uint8)
    page = report(segeval.count_scores(reference=true, scores=scores))
    auprc = average_precision_score(true.ravel(), scores.ravel())
    assert f"an AUPRC of {auprc:.3f} for class 1" in page
    assert f"would get {true.mean():.3f}" in page


def test_estimates_are_those_of_olofsson_2014():
    sample = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    page = report(
        segeval.estimate(
            samples=segeval.Counts.from_matrix(sample, rows="predicted"),
            strata_sizes=[200_000, 150_000, 3_200_000, 6_450_000],
            hectares_per_unit=0.09,
            interval="wald",
        )
    )
    assert "stratified sample of 640 points, map is right on 94.7% of the area" in page
    assert "21,158 15,000 to 27,315" in words(section(page, "areas"))


@pytest.mark.parametrize(
    ("result", "settings", "message"),
    [
        (TYPED, {"baseline": "other"}, "no map named"),
        (TYPED, {"confidence": 95}, "between 0 and 1"),
        (TYPED, {"extents": [64]}, "not tiles"),
        (segeval.metrics(TYPED), {}, "not this Dataset"),
    ],
)
def test_a_refused_report_leaves_the_old_file(result, settings, message, here):
    Path("report.html").write_text("old")
    with pytest.raises(segeval.InputError, match=message):
        report(result, **settings)
    assert [file.read_text() for file in here.iterdir()] == ["old"]


def test_a_report_never_replaces_an_input():
    save_masks()
    with pytest.raises(segeval.InputError, match="is an input"):
        segeval.report(
            segeval.count(reference="truth/b.png", predicted="model/b.png"), "model/b.png"
        )


def test_the_worldcover_report_is_small_enough_to_send(data, expected):
    folder = data / "worldcover"
    page = report(segeval.count(reference=folder / "2020.tif", predicted=folder / "2021.tif"))
    assert f"Its MICE is {expected['worldcover']['mice']:.3f}" in page
    assert len(thumbnails(page)) == 15
    assert len(page.encode()) < 5_000_000


def test_the_matrix_is_also_a_table_of_exact_numbers():
    counts = segeval.count(reference=SCENE / "reference.tif", predicted=SCENE / "smooth.tif")
    shown = words(section(report(counts), "confusion-matrix"))
    first = counts.matrix().values[0]
    assert " ".join(f"{n:,}" for n in (1, *first, first.sum())) in shown
    assert f"{counts.matrix(weight='area').values[0, 0]:,.2f}" in shown


@pytest.mark.parametrize("name", ["estimate by zone", "change"])
def test_a_report_records_its_command_and_its_files(name, here):
    run(*COMMANDS[name], "--report", "first.html")
    page = (here / "first.html").read_text("utf-8")
    assert hashlib.sha256((SCENE / "smooth.tif").read_bytes()).hexdigest() in page
    assert hashlib.sha256((SCENE / "zones.geojson").read_bytes()).hexdigest() in page
    run(*shlex.split(words(re.search("<pre>(.*?)</pre>", page)[1]))[1:])
    assert (here / "report.html").read_text("utf-8") == page
