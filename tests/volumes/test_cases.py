"""Scores by case: means over images, objects in 3-D, unions, and classes that overlap."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rasterio.transform import Affine
from scipy import ndimage, stats

import segeval
from segeval import InputError, count, metrics
from tests.helpers import (
    cut,
    has_note,
    naive_pairs,
    pairs,
    png,
    refusal,
    run,
    run_csv,
    run_json,
    text,
    tif,
)
from tests.volumes.helpers import SPACING, dice, distances_of, naive_distances, nifti, organs

pytestmark = pytest.mark.usefixtures("here")

CASES = 12
TRUTH, NEAR, FAR = (
    np.array([organs(case, error=error, model=model) for case in range(CASES)])
    for model, error in enumerate((0, 0.3, 0.6))
)
for _labels, _cases in ((TRUTH, [0, 1]), (NEAR, [0]), (FAR, [0, 2])):  # which lack class 3
    _labels[_cases] %= 3


def by_case(score, guess, codes):
    """By case, and then by class or union."""
    both = zip(TRUTH, guess, strict=True)
    return np.array([[score(np.isin(a, own), np.isin(b, own)) for own in codes] for a, b in both])


def hd95(ours, theirs):
    return naive_distances(ours, theirs, SPACING)[1]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Folders as nnU-Net leaves them, and the line that scores them."""
    root = tmp_path_factory.mktemp("scans")
    for folder, labels in (("labelsTs", TRUTH), ("near", NEAR), ("far", FAR)):
        for case, own in enumerate(labels):
            nifti(root / folder / f"case_{case:02}.nii.gz", own)
    np.savez(root / "near/case_00.npz", probabilities=np.zeros((4, 9, 14, 18)))
    for name in ("case_00.pkl", "plans.json", "dataset.json"):
        text(root / "near" / name, "{}")
    regions = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "ignore": 4}
    legend = text(root / "dataset.json", json.dumps({"labels": regions}))
    return root / "far", root / "near", "--reference", root / "labelsTs", "--legend", legend


@pytest.fixture(scope="module")
def saved(scans):
    run("evaluate", *scans, "--distances", "--save", path := scans[0].parent / "run.nc")
    return path


def test_a_class_is_averaged_over_the_cases_that_have_it(saved):
    far, near = run_json("evaluate", saved)["maps"]
    for found, guess in ((far, FAR), (near, NEAR)):
        for name, score in (("f1", dice), ("hd95", hd95)):
            wanted = np.nanmean(by_case(score, guess, [1, 2, 3]), axis=0)
            assert found["per_class"][name][1:] == pytest.approx(wanted)
            assert found["overall"][f"mean_{name}"] == pytest.approx(wanted.mean())
            of_unions = np.nanmean(by_case(score, guess, [[1, 2, 3], [2, 3], 3]), axis=0)
            assert found["unions"]["per_class"][name] == pytest.approx(of_unions)
        assert found["unions"]["names"] == ["whole", "core", "enhancing"]
    assert (far["per_class"]["one_sided"], near["per_class"]["one_sided"]) == (
        [0, 0, 0, 2],
        [0, 0, 0, 1],
    )
    pooled = run_json("evaluate", saved, "--average", "pixels")
    assert pooled["average"] == "pixels"
    assert pooled["maps"][0]["per_class"]["f1"][3] == pytest.approx(dice(TRUTH == 3, FAR == 3))
    assert pooled["maps"][0]["per_class"]["hd95"] == far["per_class"]["hd95"]


def test_a_saved_run_equals_a_live_one(scans, saved):
    live, again = (run_json("compare", *own) for own in ([*scans, "--distances"], [saved]))
    assert again | {"notes": None} == live | {"notes": None}
    for map in scans[:2]:
        run("evaluate", map, *scans[2:], "--distances", "--save", f"{map.name}.nc")
    assert run_json("compare", "far.nc", "near.nc")["maps"] == live["maps"]
    assert "needs the rasters" in refusal("evaluate", saved, "--union", "other=1,2")


def test_errors_and_tests_are_those_of_the_cases(saved):
    counts = segeval.load(saved)
    far, near = (by_case(hd95, own, [1])[:, 0] for own in (FAR, NEAR))
    own = segeval.intervals(counts, block="image", interval="wald").hd95.sel(map="far", label=1)
    wanted = stats.t.interval(0.95, CASES - 1, far.mean(), stats.sem(far))
    assert own.values == pytest.approx([far.mean(), stats.sem(far), *wanted])
    gap = segeval.compare(counts, block="image", interval="wald").hd95.sel(map="near", label=1)
    assert gap.sel(statistic="p") == pytest.approx(stats.ttest_rel(near, far).pvalue)
    adjusted = segeval.intervals(counts).sel(map="far")
    for name in ("f1", "iou", "recall_ice", "hd95", "surface_dice", "union_f1", "mean_hd95"):
        value, _, low, high = (adjusted[name].sel(statistic=s) for s in adjusted.statistic.values)
        assert ((low < value) & (value < high) | value.isnull()).all(), name


def test_groups_and_single_cases_have_their_own_means(saved):
    counts = segeval.load(saved).with_groups(["a"] * 5 + ["b"] * 7)
    dices, distances = by_case(dice, NEAR, [1, 2, 3]), by_case(hd95, NEAR, [[2, 3]])
    assert_allclose(metrics(counts, "image").f1.sel(map="near")[:, 1:], dices)
    by_group = metrics(counts, "group").sel(map="near", group="a")
    assert_allclose(by_group.f1[1:], np.nanmean(dices[:5], axis=0))
    assert_allclose(by_group.union_hd95.sel(union="core"), distances[:5].mean())
    assert_allclose(metrics(counts.select(group="a")).f1.sel(map="near"), by_group.f1)
    spread = segeval.reproducibility(counts).sel(map="near", level="image", statistic="median")
    assert spread.f1[1] == pytest.approx(np.median(dices[:, 0]))


def test_unions_reach_every_output_and_the_gate(saved):
    core = by_case(dice, FAR, [[2, 3]]).mean()
    rows = [row for row in run_csv("evaluate", saved) if row["name"] == "core"]
    assert float(next(row["value"] for row in rows if row["metric"] == "f1")) == pytest.approx(core)
    assert f"{core:.4f}" in run("compare", saved, "--format", "latex", "--tables", "t").stdout
    assert "core" in Path("t/unions.csv").read_text()
    result = segeval.evaluate(segeval.load(saved))
    assert result.score("dice:core", "far").value == pytest.approx(core)
    assert result.to_dataset().union_f1.sel(
        map="far", union="core", statistic="value"
    ) == pytest.approx(core)
    gate = run("evaluate", saved, "--fail-if", f"dice:core<{core + 1e-6}", code=3).stderr
    assert ("far meets" in gate, "near meets" in gate) == (True, False)
    assert "is a union" in refusal("evaluate", saved, "--metric", "dice:core")
    units = run_json("evaluate", saved, "--by", "image")["maps"][0]["units"]
    assert [own["unions"]["per_class"]["f1"][1] for own in units] == pytest.approx(
        by_case(dice, FAR, [[2, 3]])[:, 0]
    )


def test_the_report_shows_the_worst_slice_of_the_worst_case(saved, blank_charts):
    run("report", saved, "--output", "r.html")
    page = Path("r.html").read_text("utf-8")
    worst = np.nanmean(by_case(dice, FAR, [1, 2, 3]), axis=1).argmin()
    wrong = (TRUTH[worst] != FAR[worst]).sum(axis=(1, 2))
    caption = re.search(r"(case_\d+): mean Dice [\d.]+\. Slice (\d) of 9", page)
    assert caption.groups() == (f"case_{worst:02}", str(1 + wrong.argmax()))


@pytest.mark.parametrize(
    "flags",
    [
        "--tile 8",
        "--grains 2 --save s.nc",
        "--erode 1",
        "--tolerance 1",
        "--boundary-width 2",
        "--resize nearest",
        "--align majority",
        "--by tile",
        "--block 8",
        "--weight area",
        "--prevalence equal",
        "--spacing 1,1",
        "--error-map e.tif",
        "--tile-map t.tif",
        "--layer l.gpkg",
        "--report r.html --photos r.png",
    ],
)
def test_an_option_with_no_meaning_in_a_volume_is_refused(flags):
    png("r.png", TRUTH[0, 0])
    line = "evaluate", nifti("p.nii", NEAR[0]), "--reference", nifti("r.nii", TRUTH[0])
    message = refusal(*line, *flags.split())
    assert "volume" in message or flags.split()[0] in message
    assert sorted(path.name for path in Path().iterdir()) == ["p.nii", "r.nii", "r.png"]


def test_the_verbs_for_maps_refuse_a_volume_and_inspect_describes_it():
    first, second = nifti("a.nii", TRUTH[0]), nifti("b.nii", NEAR[0])
    assert "is a volume" in refusal("change", first, second)
    assert "is a volume" in refusal("sample", first)
    assert "0.75 × 1.5 × 3 mm" in run("inspect", first).stdout


def test_masks_and_zones_of_volumes():
    half = np.indices(TRUTH[3].shape)[0] // 5
    files = {"reference": nifti("r.nii", TRUTH[3]), "predicted": nifti("p.nii", NEAR[3])}
    inside = naive_pairs(TRUTH[3, 5:], NEAR[3, 5:])
    assert pairs(count(**files, mask=nifti("m.nii", half.astype("u1")))) == inside
    assert pairs(count(**files, zones="m.nii").select(zone=1)) == inside


def naive_objects(truth, guess):
    """Found, missed and false."""
    (ours, ours_count), (theirs, their_count) = (
        ndimage.label(own, np.ones((3, 3, 3))) for own in (truth, guess)
    )
    found = sum(
        2 * ((ours == a) & (theirs == b)).sum() > ((ours == a) | (theirs == b)).sum()
        for a, b in set(zip(ours[truth & guess], theirs[truth & guess], strict=True))
    )
    return [found, ours_count - found, their_count - found]


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 9), min_size=3, max_size=3))
def test_objects_are_connected_in_three_dimensions(seed, shape):
    random, shape = np.random.default_rng(seed), [shape[0] + 1, *shape[1:]]
    truth = random.integers(1, 3, shape) * (random.random(shape) < 0.2)
    guess = np.where(random.random(shape) < 0.05, random.integers(3, size=shape), truth)
    options = {"legend": {1: "a", 2: "b"}, "spacing": SPACING, "objects": True, "as_is": True}
    found = metrics(count(reference=truth, predicted=guess, **options))
    ours = np.transpose([found[f"objects_{fate}"] for fate in ("found", "missed", "false")])
    assert ours.tolist() == [[0, 0, 0], *(naive_objects(truth == k, guess == k) for k in (1, 2))]


def test_an_object_through_ten_slices_of_a_stack_is_one(small_windows):
    guess = np.zeros((12, 32, 32), np.uint8)
    guess[1:11, 4:10, 4:10] = 1
    truth = guess.copy()
    truth[5, 20:26, 20:26] = 1
    for name, labels in (("r.tif", truth), ("p.tif", guess)):
        tifffile.imwrite(name, labels, imagej=True, metadata={"axes": "ZYX"})
    line = "evaluate", "p.tif", "--reference", "r.tif"
    found = run_json(*line, "--objects")["maps"][0]["per_class"]
    assert [found[name][1] for name in ("objects_found", "objects_missed", "object_f1")] == [
        1,
        1,
        2 / 3,
    ]
    assert run_json(*line)["maps"][0]["per_class"]["f1"] == found["f1"]
    assert "states no spacing" in refusal(*line, "--distances")


def test_masks_are_averaged_over_images_and_zones_as_asked():
    truth, guess = TRUTH[:, 4], NEAR[:, 4]
    zones = np.broadcast_to(np.arange(18) // 9, truth.shape)
    counts = count(reference=truth, predicted=guess, zones=zones, union="both=1,2", boundary=True)

    def wanted(part, codes):
        both = zip(truth[part], guess[part], strict=True)
        return np.nanmean([dice(np.isin(a, codes), np.isin(b, codes)) for a, b in both])

    found = metrics(counts, average="images")
    assert_allclose(found.f1, [wanted(..., k) for k in range(4)])
    assert_allclose(found.union_f1, [wanted(..., [1, 2])])
    assert_allclose(found.boundary_iou, metrics(counts, "image").boundary_iou.mean("image"))
    assert found.mice == metrics(counts).mice
    in_zone = metrics(counts, "zone", average="images").sel(zone=1)
    assert_allclose(in_zone.f1, [wanted(np.s_[..., 9:], k) for k in range(4)])
    assert_allclose(
        metrics(counts).union_f1, [dice(np.isin(truth, [1, 2]), np.isin(guess, [1, 2]))]
    )
    assert "average" not in metrics(counts).attrs


def test_a_union_of_a_saved_run_is_a_recoded_class_and_follows_the_ground():
    place = {"crs": "EPSG:4326", "transform": Affine(1, 0, 0, 0, -0.5, 80)}
    truth, guess = (own[3].reshape(-1, 18) for own in (TRUTH, NEAR))
    line = "evaluate", tif("p.tif", guess, **place), "--reference", tif("r.tif", truth, **place)
    run(*line, "--tile", 8, "--save", "s.nc")
    ours = run_json("evaluate", "s.nc", "--union", "wet=1,3")["maps"][0]["unions"]
    merged = run_json(*line, "--tile", 8, "--reference-recode", "3=1", "--predicted-recode", "3=1")[
        "maps"
    ][0]
    for name in ("prevalence", "iou", "precision_ice", "specificity", "reference_area_ha"):
        assert ours["per_class"][name] == pytest.approx(merged["per_class"][name][1:2])
    for end in ("se", "low", "high"):
        theirs = merged["intervals"]["per_class"]["recall_ice"][end][1:2]
        assert ours["intervals"]["per_class"]["recall_ice"][end] == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--union 1,2", "NAME=CODES"),
        ("--union a=1 --union a=2", "twice"),
        ("--union a=1,9 --legend l.csv", "has 9, which is no class"),
        ("--union a=1,2 --ignore 2", "has 2, which is no class"),
        ("--multilabel", "needs a channel, a layer or a file for each class"),
        ("--average images --block 8", "cuts images apart"),
        ("--spacing 1,2", "would change nothing"),
        ("--spacing 1,2,3", "has no stack of slices"),
    ],
)
def test_a_faulty_option_is_named(flags, words):
    text("l.csv", "code,name\n0,a\n1,b\n2,c\n3,d\n")
    line = "evaluate", png("p.png", NEAR[3, 4]), "--reference", png("r.png", TRUTH[3, 4])
    assert words in refusal(*line, *flags.split())


def test_dataset_json_of_either_version_is_a_legend():
    truth, guess = TRUTH[:3, 4], NEAR[:3, 4] % 3
    for case in range(3):
        png(f"r/{case}.png", truth[case])
        png(f"p/{case}.png", guess[case])
    kept = [(a[a != 3], b[a != 3]) for a, b in zip(truth, guess, strict=True)]
    wanted = np.mean([np.nanmean([dice(a == k, b == k) for a, b in kept]) for k in (1, 2)])
    for labels in (
        {"background": 0, "gland": 1, "lumen": 2, "ignore": 3},
        {"0": "background", "1": "gland", "2": "lumen", "3": "ignore"},
    ):
        legend = text("dataset.json", json.dumps({"labels": labels}), "utf-8-sig")
        line = "evaluate", "p", "--reference", "r", "--legend", legend, "--average", "images"
        (found,) = run_json(*line)["maps"]
        assert found["names"] == ["background", "gland", "lumen"]
        assert found["overall"]["mean_f1"] == pytest.approx(wanted)
    for content, words in (
        ('{"labels": {', "not valid JSON"),
        ('{"labels": {"a": 1.5}}', "'a' is faulty"),
    ):
        text("dataset.json", content)
        assert words in refusal(*line)


def overlapping(seed, shape):
    """Three channels of the reference, and three of a map."""
    return (
        np.array([organs(seed + k, shape, 2, error) for k in range(3)], bool) for error in (0, 0.5)
    )


@pytest.mark.parametrize("shape", [(20, 40), (6, 10, 12)])
def test_channels_that_overlap_are_each_scored_against_the_rest(shape):
    truth, guess = overlapping(0, shape)
    spacing = SPACING[-len(shape) :]
    options = {"multilabel": True, "distances": True, "spacing": spacing, "union": {"ab": [1, 2]}}
    counts = count(reference=truth, predicted=guess * 0.8, predicted_threshold=0.5, **options)
    found = metrics(counts)
    for k, (ours, theirs) in enumerate(zip(truth, guess, strict=True), 1):
        alone = metrics(count(reference=ours.reshape(1, -1), predicted=theirs.reshape(1, -1)))
        for name in ("prevalence", "f1", "precision_ice", "recall_ice", "specificity"):
            assert found[name][k] == pytest.approx(alone[name][1])
        assert_allclose(distances_of(found)[k], naive_distances(ours, theirs, spacing))
    assert found.mean_f1 == pytest.approx(found.f1[1:].mean())
    assert found.union_f1 == pytest.approx(dice(truth[:2].any(0), guess[:2].any(0)))
    assert_allclose(
        distances_of(found, "union_")[0],
        naive_distances(truth[:2].any(0), guess[:2].any(0), spacing),
    )
    assert np.isnan([found.mice, found.accuracy, found.kappa]).all()
    with pytest.raises(InputError, match="no matrix"):
        counts.matrix()


def test_multilabel_files_work_in_every_verb(small_windows, blank_charts):
    truth, guess = np.array([[*overlapping(3 * case, (20, 40))] for case in range(CASES)]).swapaxes(
        0, 1
    )
    for case in range(CASES):
        tif(f"r/{case}.tif", truth[case].astype("u1"), crs=None, transform=None)
        for folder, masks in (("p", guess), ("q", np.roll(guess, 2, -1))):
            Path(folder).mkdir(exist_ok=True)
            np.save(f"{folder}/{case}.npy", masks[case])
    legend = text("l.csv", "code,name\n0,road\n1,car\n2,shadow\n")
    line = "p", "q", "--reference", "r", "--legend", legend, "--multilabel"
    found = run_json("compare", *line, "--save", "s.nc", "--report", "r.html", "--tables", "t.xlsx")
    wanted = [dice(truth[:, k], guess[:, k]) for k in range(3)]
    assert found["maps"][0]["per_class"]["f1"] == pytest.approx(wanted)
    assert found["maps"][0]["overall"]["mean_f1"] == pytest.approx(np.mean(wanted))
    assert found["maps"][1]["difference"]["mean_f1"]["p"] < 0.01
    for verb in ("evaluate", "compare", "reproducibility"):
        printed = run(verb, "s.nc").stdout
        assert "ean Dice" in printed
        assert not re.search(r"MICE|nan|[Aa]ccuracy", printed), printed
    assert not re.search(r"\bnan\b", Path("r.html").read_text("utf-8"))
    assert "no matrix" in refusal("evaluate", "s.nc", "--metric", "mice")
    assert "no meaning with --multilabel" in refusal("evaluate", *line, "--objects")
    np.save("p/0.npy", guess[0] * 0.7)
    assert "give --predicted-threshold" in refusal("evaluate", *line)


NAMES = {1: "aorta", 2: "kidney_left", 3: "liver"}


@pytest.mark.parametrize("suffix", [".nii.gz", ".png"])
def test_a_folder_for_each_case_with_a_file_for_each_class_is_one_image(suffix):
    write, part = (nifti, np.s_[:3]) if suffix == ".nii.gz" else (png, np.s_[:3, 4])
    truth, guess = TRUTH[part], NEAR[part]
    for case, (ours, theirs) in enumerate(zip(truth, guess, strict=True)):
        write(f"r/s{case}/ct{suffix}", ours * 50)
        write(f"labels/s{case}{suffix}", theirs)
        for code, name in NAMES.items():
            write(f"r/s{case}/segmentations/{name}{suffix}", (ours == code).astype("u1"))
            if (theirs == code).any():
                write(f"p/s{case}/{name}{suffix}", (theirs == code).astype("u1") * 255)
    counts = count(reference="r", predicted="p", union="u=aorta,liver")
    assert (counts.images, counts.names[1:]) == (("s0", "s1", "s2"), tuple(NAMES.values()))
    assert (pairs(counts), counts.legend.unions) == (naive_pairs(truth, guess), {"u": (1, 3)})
    assert has_note(counts, "a file for each class")
    assert pairs(count(reference="r", predicted="labels", legend=NAMES)) == pairs(counts)
    assert "Give a --legend" in refusal("evaluate", "labels", "--reference", "r")
    fewer = count(reference="r", predicted="p", legend={1: "aorta", 2: "kidney left"})
    assert pairs(fewer) == naive_pairs(truth % 3, guess % 3)
    assert has_note(fewer, "taken as background: liver")
    ignored = count(reference="r", predicted="p", ignore="aorta")
    assert pairs(ignored) == pairs(count(reference="r", predicted="labels", legend=NAMES, ignore=1))
    assert pairs(count(reference="r", predicted="p", predicted_threshold=0.5)) == pairs(counts)
    if suffix == ".nii.gz":
        alone = count(reference="r/s2/segmentations", predicted="p/s2")
        assert pairs(alone) == naive_pairs(truth[2], guess[2])

    write(f"p/s2/aorta{suffix}", np.isin(guess[2], [1, 2]).astype("u1"))
    counts = count(reference="r", predicted="p")
    assert has_note(counts, "aorta and kidney_left overlap")
    found = metrics(counts, "image").f1.sel(image="s2")
    assert found[1:3].values == pytest.approx(
        [dice(truth[2] == 1, np.isin(guess[2], [1, 2])), dice(truth[2] == 2, guess[2] == 2)]
    )


@pytest.mark.parametrize(
    ("names", "are_masks"),
    [("frame1 frame2", True), ("00000 00001", True), ("pre post", True), ("left right", False)],
)
def test_frames_dates_and_label_maps_in_sub_folders_stay_images(names, are_masks):
    for clip in range(2):
        for name, labels in zip(names.split(), TRUTH[3 + clip], strict=False):
            png(f"r/clip{clip}/{name}.png", labels > 1 if are_masks else labels)
    assert len(count(reference="r", predicted="r").images) == 4
    if not are_masks:
        legend = dict(enumerate(["other", *names.split(), "more"]))
        assert len(count(reference="r", predicted="r", legend=legend).images) == 4


def test_masks_of_classes_follow_the_options_of_reading():
    truth, guess = (own.astype(np.uint8) for own in overlapping(0, (20, 40)))
    void = np.zeros((20, 40), bool)
    void[:5] = True
    holed, legend = np.where(void, 255, truth), dict(enumerate(["background", "a", "b", "c"]))

    def dices(reference, predicted=guess, **options):
        counts = count(reference=reference, predicted=predicted, multilabel=True, **options)
        return metrics(counts).f1.to_series()[1:].to_dict()

    def wanted(kept):
        both = enumerate(zip(truth > 0, guess > 0, strict=True), 1)
        return {code: dice(ours[kept], theirs[kept]) for code, (ours, theirs) in both}

    for options in ({"reference_nodata": 255}, {"ignore": 255, "reference_threshold": 0.5}):
        assert dices(holed, **options) == pytest.approx(wanted(~void))
    assert dices(truth, legend=legend, ignore="a") == pytest.approx(
        {k: v for k, v in wanted(truth[0] == 0).items() if k > 1}
    )
    last = (np.moveaxis(own, 0, -1) for own in (truth, guess))
    assert dices(*last, channel_axis=-1) == pytest.approx(wanted(...))
    doubled = truth.repeat(2, 1).repeat(2, 2)
    assert dices(doubled, resize="nearest") == pytest.approx(wanted(...))
    counts = count(reference=truth, predicted=guess, multilabel=True)
    for refused, words in (
        (lambda: dices(truth * 255, guess * 255, ignore=255), "marked by an ignored code"),
        (
            lambda: dices(truth, legend=segeval.Legend(legend, unions={"u": [1, 2]})),
            "calls regions",
        ),
        (lambda: segeval.plot.confusion(counts), "no meaning with a confusion matrix"),
        (lambda: segeval.evaluate(counts, scores=guess), "no meaning with --scores"),
    ):
        with pytest.raises(InputError, match=words):
            refused()
    cut("tiles", truth[0], [], [20])
    for file in Path("tiles").iterdir():
        with rasterio.open(file) as tile:
            tif(file, [tile.read(1)] * 2, transform=tile.transform)
    assert "cannot be read as one mosaic" in refusal(
        "evaluate", tif("p.tif", guess[:2]), "--reference", "tiles", "--multilabel"
    )
