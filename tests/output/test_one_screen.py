"""Each verb answers on one screen. `--full` has the rest, and scores come as the user likes."""

import re
import shlex

import numpy as np
import pyproj
import pytest

import segeval
from tests.cli.test_outputs import FOLDERS, PAIR, POINTS, ZONES
from tests.helpers import (
    MASKS,
    ROOT,
    SCENE,
    SERIES,
    UTM,
    patches,
    png,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")

SCANS = ROOT / "fixtures" / "scans"
ESTIMATE = "estimate", PAIR[0], *POINTS
SCAN = "evaluate", SCANS / "tuned", "--reference", SCANS / "reference", "--distances"
LAND = "a.tif --reference r.tif --legend land.csv"
SAMPLE = f"--samples points.csv --crs {UTM['crs']} --legend land.csv"
YEARS = [f"y{year}" for year in range(2015, 2025)]
# Ten classes, as the global land-cover products have, twelve zones and ten years; and masks.
ORDINARY = [
    f"evaluate {LAND}",
    f"evaluate {LAND} --zones z.tif --by zone",
    f"evaluate {LAND} --by tile --tile 32",
    f"compare b.tif {LAND}",
    f"compare b.tif c.tif {LAND}",
    f"reproducibility {LAND} --zones z.tif",
    "sample a.tif --legend land.csv",
    f"estimate a.tif --field y2015 {SAMPLE}",
    f"estimate a.tif b.tif --field y2015 {SAMPLE}",
    f"estimate a.tif --field y2015 {SAMPLE} --zones z.tif",
    f"estimate years --field {','.join(YEARS)} {SAMPLE}",
    "change r.tif a.tif --legend land.csv --zones z.tif",
    "change years --legend land.csv",
    "inspect r.tif a.tif --legend land.csv",
    "evaluate one --reference masks --by image",
    "compare one two --reference masks",
    "reproducibility one --reference masks",
    "evaluate many --reference many --as-is",
    "matrix matrix.csv --rows reference",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        truth = patches(0, (256, 384), 10, 8)
        tif("r.tif", truth), tif("z.tif", patches(1, truth.shape, 12, 32))
        for seed, name in enumerate(["a", "b", "c", *(f"years/{year[1:]}" for year in YEARS)]):
            tif(f"{name}.tif", spoiled(truth, seed % 9, 0.1))
        text("land.csv", "code,name\n" + "".join(f"{k},Land cover {k}\n" for k in range(10)))
        rows, cols = np.divmod(np.arange(0, truth.size, 83), truth.shape[1])
        columns = *(UTM["transform"] * (cols + 0.5, rows + 0.5)), *[truth[rows, cols]] * len(YEARS)
        lines = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        text("points.csv", "\n".join([",".join(["x", "y", *YEARS]), *lines]))
        for number in range(40):
            png(f"masks/{number}.png", mask := patches(number, (48, 48), 19, 4))
            png(f"one/{number}.png", spoiled(mask, number, 0.1))
            png(f"two/{number}.png", spoiled(mask, number, 0.2))
        png("many/0.png", patches(0, (96, 96), 80, 4))
        np.savetxt("matrix.csv", np.eye(10) * 50 + np.tri(10), "%d", ",")
    return folder


def lines_on_a_screen(result):
    return sum(-(-len(line) // 80) or 1 for line in result.output.splitlines())


def numbers_in(printed):
    return set(re.findall(r"\d[\d,.]*\d", printed))


@pytest.mark.parametrize("line", ORDINARY)
def test_an_ordinary_job_fits_one_screen_and_says_where_the_rest_is(line, folder, monkeypatch):
    monkeypatch.chdir(folder)
    brief, full = run(*shlex.split(line)), run(*shlex.split(line), "--full")
    assert lines_on_a_screen(brief) <= 60, brief.output
    assert ("--full adds" in brief.stdout) == (brief.stdout != full.stdout)
    assert "--full" not in full.stdout
    assert numbers_in(brief.stdout.partition("--full adds")[0]) <= numbers_in(full.stdout)


def test_a_table_to_paste_is_never_cut(folder, monkeypatch):
    monkeypatch.chdir(folder)
    line = "evaluate", *LAND.split(), "--zones", tif("many.tif", patches(2, (256, 384), 60, 8))
    assert "more rows" in run(*line, "--by", "zone").stdout
    pasted = run(*line, "--by", "zone", "--format", "markdown").stdout.partition("by zone.")[2]
    assert set(re.findall(r"^\| (\d+) ", pasted, re.M)) == set(map(str, range(60)))


def test_what_an_option_asks_for_is_shown_without_full():
    assert "Specificity" in run(*ESTIMATE, "--metrics", "specificity").stdout
    assert "Kappa" in run(*ESTIMATE, "--metrics", "kappa").stdout
    assert "North-east" in run(*ESTIMATE, *ZONES).stdout
    assert "Specificity" in run("reproducibility", *PAIR, "--metrics", "specificity").stdout
    assert "Recall" in run("compare", MASKS / "fine", *FOLDERS, "--metrics", "recall").stdout


def test_the_table_to_publish_has_the_sample_size_overall_accuracy_and_total_area():
    (entry,) = run_json(*ESTIMATE)["maps"]
    accuracy, ends = entry["overall"]["accuracy"], entry["intervals"]["overall"]["accuracy"]
    said = f"{accuracy:.1%} ({ends['low']:.1%}–{ends['high']:.1%})".replace("%", "")
    area = f"{sum(entry['per_class']['area_ha']):,.1f}"
    pasted = run(*ESTIMATE, "--percent", "--format", "markdown").stdout
    (row,) = (line for line in pasted.splitlines() if line.startswith("| Overall"))
    assert [cell.strip() for cell in row.split("|")[2:-1]] == ["360", said, said, area, area]
    assert re.search(r"\| +Forest \| +Cropland \|", pasted)


@pytest.mark.parametrize("line", [ESTIMATE, ("change", SERIES / "years"), ("evaluate", *PAIR)])
def test_latex_is_only_tables_each_with_a_caption_and_a_label_of_its_own(line):
    body = run(*line, "--format", "latex", "--full").stdout
    floats = re.findall(r"\\begin\{table\}.*?\\end\{table\}", body, re.S)
    assert all(re.search(r"\\caption\{[A-Z].{15,}\.\}", own) for own in floats)
    assert len(set(re.findall(r"\\label\{tab:[\w-]+\}", body))) == len(floats) > 0
    assert len(floats) == body.count(r"\begin{tabular}")
    rest = re.sub(r"\\begin\{table\}.*?\\end\{table\}", "", body, flags=re.S).splitlines()
    assert all(own.startswith(("%", r"\providecommand", r"\clearpage")) for own in rest if own)


def test_percent_is_for_shares_and_not_for_distances():
    overall = run_json(*SCAN)["maps"][0]["overall"]
    printed = run(*SCAN, "--percent").stdout
    assert re.search(rf"Mean Dice +{overall['mean_f1'] * 100:.1f} ", printed)
    assert re.search(rf"Mean HD95 \(mm\) +{overall['mean_hd95']:.4f} ", printed)
    assert f"mean Dice is {overall['mean_f1']:.1%}" in printed
    printed = run(*SCAN, "--percent", "--digits", 2).stdout
    assert re.search(rf"Mean Dice +{overall['mean_f1'] * 100:.2f} ", printed)
    assert re.search(rf"Mean HD95 \(mm\) +{overall['mean_hd95']:.2f} ", printed)


@pytest.mark.parametrize("line", [own for own in ORDINARY if own[:2] not in ("ch", "in")][:14:2])
def test_every_score_follows_the_digits(line, folder, monkeypatch):
    monkeypatch.chdir(folder)
    pasted = run(*shlex.split(line), "--full", "--format", "markdown", "--digits", 7).stdout
    rows = "\n".join(own for own in pasted.splitlines() if own.startswith("|"))
    places = {len(own) for own in re.findall(r"\b0\.(\d+)", rows)}
    # Areas have one place, and p-values three.
    assert 7 in places
    assert places <= {7, 1} | ({3} if re.search(r" p \|", rows) else set())


def test_a_style_that_would_be_ignored_is_refused():
    for form in ("json", "csv"):
        assert "unrounded" in run("evaluate", *PAIR, "--percent", "--format", form, code=2).stderr
    assert "--percent" in run("evaluate", *PAIR, "--digits", 0, code=2).stderr


def test_python_prints_as_the_command_does(here):
    result = segeval.evaluate(reference=PAIR[2], predicted=[PAIR[0], SCENE / "speckled.tif"])
    line = "evaluate", PAIR[0], SCENE / "speckled.tif", *PAIR[1:], "--full", "--percent"
    assert result.to_text(full=True, percent=True) == run(*line).stdout
    result.write("t.tex", full=True, percent=True)
    assert (here / "t.tex").read_text("utf-8") == run(*line, "--format", "latex").stdout
    assert "83.39" in segeval.leaderboard(result.counts).to_latex(percent=True, digits=2)
    with pytest.raises(segeval.InputError, match="XLSX"):
        result.write("t.xlsx", digits=2)
    assert "0.8339" in repr(result)


def test_a_score_is_marked_only_where_its_interval_would_mislead():
    rows = ["1,1"] * 824 + ["2,2"] * 3 + ["2,1"] * 3
    table = text("s.csv", "\n".join(["map,truth", *rows]))
    line = "estimate", "--samples", table, "--field", "truth", "--predicted-field", "map"
    line += "--strata-sizes", "9000,1000"
    assert run_json(*line)["maps"][0]["intervals"]["per_class"]["precision"]["thin"][0]
    assert "≈" not in run(*line).stdout
    assert "≈1.00 ± 0.00" in run(*line, "--interval", "wald").stdout


def test_the_verdict_on_change_names_the_classes():
    legend = text("l.csv", "code,name\n1,Forest\n2,Crops\n3,Town\n")
    dates = tif("a.tif", [[1] * 6 + [2] * 4]), tif("b.tif", [[1, 1, 2, 2, 2, 3, 2, 3, 3, 2]])
    printed = " ".join(run("change", *dates, "--legend", legend).stdout.split())
    assert "largest change is from Forest to Crops (0.0300 ha)" in printed
    assert "Town grew most (+0.0300 ha), and Forest shrank most (-0.0400 ha)" in printed


def test_the_error_maps_of_many_images_are_not_a_folder_that_is_named_as_a_file(here):
    assert "name a folder" in refusal("evaluate", *FOLDERS, "--error-map", "x.tif")
    assert not (here / "x.tif").exists()


def test_a_tile_that_is_named_has_its_latitude_and_longitude():
    to_degrees = pyproj.Transformer.from_crs("EPSG:32633", "EPSG:4326")
    line = SCENE / "speckled.tif", *PAIR[1:], "--tile", 64
    worst = run_json("reproducibility", *line)["maps"][0]["levels"][0]["worst"][0]
    latitude, longitude = to_degrees.transform(worst["x"], worst["y"])
    assert (worst["lat"], worst["lon"]) == pytest.approx((latitude, longitude))
    said = f"{worst['unit']} ({latitude:.5f}° N, {longitude:.5f}° E)"
    assert said in run("reproducibility", *line, "--format", "markdown").stdout
    for verb, *more in (
        ["reproducibility"],
        ["evaluate", "--by", "tile"],
        ["compare", PAIR[0], "--baseline", "smooth", "--by", "tile"],
    ):
        rows = " ".join(run(verb, *line, *more).stdout.split())
        assert f"{worst['unit']} {latitude:.5f} {longitude:.5f}" in rows


def test_an_estimate_judges_the_first_map_too_when_another_is_the_baseline():
    line = "estimate", PAIR[0], SCENE / "speckled.tif", *POINTS, "--baseline", "speckled"
    printed = run(*line, "--metrics", "accuracy,recall").stdout
    assert "smooth against the baseline, speckled" in printed
    assert re.search(r"^Recall +Baseline", printed, re.M)


def test_a_remark_that_a_caption_makes_is_not_repeated_beside_it(here):
    line = "compare", MASKS / "fine", *FOLDERS
    pasted = run(*line, "--format", "markdown", "--report", "r.html").stdout
    for shown in (run(*line).stdout, pasted, (here / "r.html").read_text("utf-8")):
        assert " ".join(shown.split()).count("column has its IoU") == 1
