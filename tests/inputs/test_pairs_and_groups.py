"""Tables of pairs, groups of images, and selections of counts."""

import os
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import segeval
from tests.helpers import (
    has_note,
    naive_pairs,
    pairs,
    patches,
    png,
    refusal,
    run,
    run_csv,
    run_json,
    spoiled,
    text,
    tif,
    workbook,
)

SITES, FRAMES = 12, 3
NAMES = [f"site{s:02}/{s:02}_{f}" for s in range(SITES) for f in range(FRAMES)]
TRUTH = np.array([patches(n, (20, 30)) for n in range(len(NAMES))])
# The frames of a site share their error rate, as those of a clip do.
MAPS = {
    name: np.array([spoiled(t, n + k, 0.05 * (n // FRAMES) + 0.05) for n, t in enumerate(TRUTH)])
    for name, k in (("unet", 100), ("seg.v2", 200))
}
FOLDERS = "d/unet", "--reference", "d/gt"
HEADER = "reference,predicted:unet,predicted:seg.v2,site,frame\n"
ROWS = [f"gt/{n}.png,unet/{n}.png,seg.v2/{n}.png,{n[:6]},{n[-1]}\n" for n in NAMES]


@pytest.fixture(autouse=True)
def _files(here):
    for folder, arrays in {"gt": TRUTH, **MAPS}.items():
        for name, array in zip(NAMES, arrays, strict=True):
            png(f"d/{folder}/{name}.png", array)
    text("d/pairs.csv", HEADER + "".join(ROWS))


def test_a_table_gives_what_its_folders_give_from_any_working_folder(monkeypatch):
    of_folders = segeval.count(reference="d/gt", predicted=["d/unet", "d/seg.v2"])
    monkeypatch.chdir("d/gt")
    listed = segeval.count(pairs="../pairs.csv")
    assert (listed.maps, listed.images) == (("unet", "seg.v2"), tuple(NAMES))
    assert listed.matrix().equals(of_folders.matrix())


def test_a_table_pairs_by_line_and_not_by_name():
    text("t.csv", "Reference;Predicted\nd\\gt\\site00\\00_0.png;d/unet/site01/01_2.png\n")
    assert pairs(segeval.count(pairs="t.csv")) == naive_pairs(TRUTH[0], MAPS["unet"][5])


def test_one_reference_may_serve_several_seasons_beside_a_folder_of_masks():
    rows = [("reference", "predicted", "season")]
    rows += [(f"d/gt/{NAMES[k]}.png", f"d/{m}/{NAMES[k]}.png", m) for m in MAPS for k in (0, 1)]
    for k in (0, 1):
        png(f"masks/00_{k}.png", TRUTH[k + 5] > 0)
    counts = segeval.count(pairs=workbook("t.xlsx", pairs=rows), group="season", mask="masks")
    inside = TRUTH[5:7] > 0
    for season, arrays in MAPS.items():
        expected = naive_pairs(TRUTH[:2][inside], arrays[:2][inside])
        assert pairs(counts.select(group=season)) == expected


def test_maps_of_a_table_go_by_name_in_arguments_for_and_model():
    line = "evaluate", "seg.v2", "--pairs", "d/pairs.csv", "--for", "seg.v2", "recode=1=0"
    (entry,) = run_json(*line)["maps"]
    recoded = np.where(MAPS["seg.v2"] == 1, 0, MAPS["seg.v2"])
    assert entry["overall"]["accuracy"] == pytest.approx((recoded == TRUTH).mean())
    (model,) = run_json("evaluate", "--pairs", "d/pairs.csv", "--model", "all=*")["models"]
    assert model["runs"] == list(MAPS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER + ROWS[0] + ROWS[1] + ROWS[0], "line 4: it repeats line 2"),
        (HEADER + ROWS[0].replace("unet/", "nowhere/"), "line 2: there is no d/nowhere/"),
        (HEADER + ROWS[0] + f"gt/{NAMES[1]}.png,,x.png\n", "line 3: it lacks a prediction"),
        (HEADER + ",a.png,b.png\n", "line 2: it has no reference"),
        ("truth,predicted\na,b\n", "needs a header with the columns 'reference', 'predicted'"),
        ("reference,predicted:a,predicted:a\na,b,c\n", "two columns headed 'predicted:a'"),
    ],
)
def test_a_faulty_table_is_refused_by_its_line(content, words):
    assert words in refusal("evaluate", "--pairs", text("d/t.csv", content))


def test_what_a_table_leaves_unscored_is_noted():
    lines = HEADER.replace("site", "prediction2") + ROWS[0] + f"gt/{NAMES[1]}.png,,\n"
    counts = segeval.count(pairs=text("d/t.csv", lines), allow_unpaired=True)
    assert len(counts.images) == 1
    assert has_note(counts, "1 line without a prediction")
    assert has_note(counts, "'prediction2' is not scored")


@pytest.mark.parametrize(
    "more", [("--reference", "d/gt"), ("--predicted-glob", "*"), ("d/unet",)], ids=str
)
def test_what_a_table_replaces_is_refused_beside_it(more):
    assert "pairs" in refusal("evaluate", "--pairs", "d/pairs.csv", *more)


def test_no_output_replaces_a_file_that_a_table_lists():
    text("t.csv", f"reference,predicted\n{tif('a.tif', TRUTH[0])},{tif('b.tif', TRUTH[1])}\n")
    line = "evaluate", "--pairs", "t.csv", "--tile", 10
    run(*line, "--save", "run.nc")
    for start in (line, ("evaluate", "run.nc")):
        assert "never overwritten" in refusal(*start, "--tile-map", "b.tif")


def test_a_report_of_a_table_has_pictures_and_a_command_that_gives_it_again():
    run("report", "--pairs", "d/pairs.csv", "--group", "site", "--output", "first.html")
    page = open("first.html", encoding="utf-8").read()  # noqa: SIM115
    assert 'id="by-group"' in page
    assert 'class="thumbnails"' in page
    typed = page.partition("<pre>")[2].partition("</pre>")[0]
    run(*shlex.split(typed.replace("<span>", "").replace("</span>", ""))[1:])
    assert os.path.getsize("report.html") == os.path.getsize("first.html")


def table_of(entry):
    return text("g.csv", "image,group\n" + "".join(f"{entry(n)},{n[:6]}\n" for n in NAMES))


GROUPINGS = {
    "folder": lambda: (*FOLDERS, "--group", "folder"),
    "column": lambda: ("unet", "--pairs", "d/pairs.csv", "--group", "Site"),
    "names": lambda: (*FOLDERS, "--group", table_of(str)),
    "files": lambda: (*FOLDERS, "--group", table_of(lambda name: f"{name}.png")),
    "photos": lambda: (*FOLDERS, "--group", table_of(lambda name: f"{name[7:]}_rgb.jpg")),
    "sub-folders": lambda: (*FOLDERS, "--group", table_of(lambda name: name[:6])),
}


@pytest.mark.parametrize("kind", GROUPINGS)
def test_each_way_of_grouping_scores_each_group_apart(kind):
    (entry,) = run_json("evaluate", *GROUPINGS[kind](), "--by", "group")["maps"]
    by_site = (TRUTH.reshape(SITES, -1), MAPS["unet"].reshape(SITES, -1))
    assert [unit["group"] for unit in entry["units"]] == [f"site{s:02}" for s in range(SITES)]
    assert [unit["overall"]["accuracy"] for unit in entry["units"]] == pytest.approx(
        list(map(accuracy_score, *by_site))
    )


@pytest.mark.parametrize(
    ("group", "words"),
    [
        ("image,group\nsite00,a\n", "none for 33 images: site01/01_0"),
        ("image,group\nsite00,a\nsite00,b\n", "line 3: site00 is in the group a already"),
        ("image,group\nx,a\n", "1 name that no image has: x"),
        ("name,site\nx,a\n", "columns 'image', 'group'"),
    ],
)
def test_a_faulty_table_of_groups_is_refused(group, words):
    assert words in refusal("evaluate", *FOLDERS, "--group", text("g.csv", group))


def test_groups_that_are_not_there_are_refused_by_name():
    assert "(site, frame)" in refusal("evaluate", "--pairs", "d/pairs.csv", "--group", "city")
    flat = "d/unet/site00", "--reference", "d/gt/site00"
    assert "in none" in refusal("evaluate", *flat, "--group", "folder")
    assert "needs --group" in run("evaluate", *flat, "--block", "group", code=2).stderr


def test_blocks_of_groups_give_the_jackknife_over_groups_which_is_wider():
    line = "evaluate", *FOLDERS, "--group", "folder"
    by_group, by_image = run_json(*line), run_json(*line, "--block", "image")
    right = (MAPS["unet"] == TRUTH).reshape(SITES, -1).mean(axis=1)
    se, narrower = (
        d["maps"][0]["intervals"]["overall"]["accuracy"]["se"] for d in (by_group, by_image)
    )
    assert se == pytest.approx(right.std(ddof=1) / np.sqrt(SITES))
    assert se > 1.5 * narrower
    assert by_group["notes"] == []
    assert "Without --block" in by_image["notes"][0]


def test_reproducibility_gives_the_spread_across_groups():
    line = "reproducibility", *FOLDERS, "--group", "folder"
    level = run_json(*line)["maps"][0]["levels"][-1]
    right = (MAPS["unet"] == TRUTH).reshape(SITES, -1).mean(axis=1)
    assert (level["across"], level["units"]) == ("group", SITES)
    assert level["metrics"]["accuracy"]["sd"] == pytest.approx(right.std(ddof=1))
    assert "Across 12 groups, MICE runs from" in " ".join(run(*line).stdout.split())


def test_a_large_group_has_intervals_and_tests_of_its_own_images():
    counts = segeval.count(pairs="d/pairs.csv", group="frame")
    alone = counts.select(group="1")
    for analyse in (segeval.intervals, segeval.compare):
        within = analyse(counts, by="group", block="image")["mice"].sel(group="1")
        np.testing.assert_allclose(within, analyse(alone, block="image")["mice"])
        assert np.isfinite(within).all()
    assert (
        "Mean IoU in"
        in run(
            "compare", "--pairs", "d/pairs.csv", "--group", "frame", "--by", "group", "--full"
        ).stdout
    )


def test_a_saved_run_keeps_its_groups_and_takes_others():
    run("evaluate", "--pairs", "d/pairs.csv", "--group", "site", "--save", "run.nc")
    live = run_csv("evaluate", "--pairs", "d/pairs.csv", "--group", "frame", "--by", "group")
    os.rename("d", "gone")
    assert len(segeval.load("run.nc").groups) == SITES
    assert run_csv("evaluate", "run.nc", "--group", "frame", "--by", "group") == live


def test_scores_follow_the_groups_of_their_counts():
    scores = np.random.default_rng(0).random(TRUTH.shape) / 2 + (TRUTH == 1) / 4
    beside = segeval.count_scores(reference=TRUTH, scores=scores, positive=1)
    counts = segeval.count(reference=TRUTH, predicted=MAPS["unet"]).with_scores(beside)
    by_group = segeval.metrics(counts.with_groups(np.arange(len(TRUTH)) < 9), "group")
    first = segeval.count_scores(reference=TRUTH[:9], scores=scores[:9], positive=1)
    expected = segeval.precision_recall(first)["auprc"].item()
    assert by_group["auprc"].sel(group="True", label=1).item() == pytest.approx(expected, abs=1e-3)
    assert has_note(counts.select(image=0), "no AUPRC")


def test_the_batches_of_a_loop_keep_their_names_and_groups():
    total = sum(
        segeval.count(
            reference=TRUTH[at],
            predicted=MAPS["unet"][at],
            images=NAMES[at],
            group=[name[:6] for name in NAMES[at]],
        )
        for at in (slice(0, 20), slice(20, None))
    )
    assert total.images == tuple(NAMES)
    assert pairs(total.select(group="site06")) == naive_pairs(TRUTH[18:21], MAPS["unet"][18:21])
    some = total.select(image=[NAMES[30], NAMES[2]])
    assert (some.images, some.groups) == ((NAMES[2], NAMES[30]), ("site00", "site10"))
    assert pairs(some) == naive_pairs(TRUTH[[2, 30]], MAPS["unet"][[2, 30]])
    assert total.matrix("group").sum("group").equals(total.matrix())
    with pytest.raises(segeval.InputError, match="images lists 2 for 36 images"):
        segeval.count(reference=TRUTH, predicted=TRUTH, images=["a", "b"])
    with pytest.raises(segeval.InputError, match="with groups and counts without"):
        total + segeval.count(reference=TRUTH, predicted=TRUTH)
    with pytest.raises(segeval.InputError, match="no image named 'x'"):
        total.select(image="x")


def test_a_selection_of_zones_is_counts_like_any_other_but_leads_to_no_pixels():
    zones = patches(9, TRUTH[0].shape, 3)
    files = {"reference": tif("r.tif", TRUTH[0]), "predicted": tif("p.tif", MAPS["unet"][9])}
    part = segeval.count(**files, zones=tif("z.tif", zones)).select(zone=[0, 2])
    segeval.save(part, "part.nc")
    loaded = segeval.load("part.nc")
    assert (loaded.zones, loaded.pixels["total"]) == ((0, 2), (zones != 1).sum())
    assert pairs(loaded) == naive_pairs(TRUTH[0][zones != 1], MAPS["unet"][9][zones != 1])
    with pytest.raises(segeval.InputError, match="one whole scan"):
        segeval.error_map(loaded, "errors.tif")


def test_a_shuffled_column_of_a_data_frame_is_read_in_its_order():
    groups = pd.Series(["first", "second"], index=[1, 0])
    counts = segeval.count(reference=TRUTH[:2], predicted=TRUTH[:2], group=groups)
    assert counts.select(group=np.array("first")).images == ("0",)
    named = counts.with_groups(pd.Series({"1": "a", "0": "b"}))
    assert named.select(group="a").images == ("1",)


def test_curves_list_each_group():
    line = "curves", *FOLDERS, "--positive", 3, "--group", "folder", "--by", "group"
    assert "site11" in run(*line, "--fail-if", "auprc<0").stdout


def test_a_column_of_either_saved_run_gives_the_groups():
    run("evaluate", *FOLDERS, "--save", "a.nc")
    run("evaluate", "seg.v2", "--pairs", "d/pairs.csv", "--save", "b.nc")
    assert (
        run_json("compare", "a.nc", "b.nc", "--group", "site", "--block", "group")["blocks"]
        == SITES
    )
