"""The leaderboard, and the user's choice of metrics."""

import os

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score, jaccard_score

import segeval
from tests.helpers import patches, refusal, run, run_csv, run_json, spoiled

pytestmark = pytest.mark.usefixtures("here")

TRUTH = np.array([patches(n, (40, 40), 19, 4) for n in range(30)])
RATES = {"third": 0.2, "first": 0.1, "close": 0.101} | {f"m{k}": 0.1 * k for k in range(3, 10)}
MAPS = {name: spoiled(TRUTH, seed, rate) for seed, (name, rate) in enumerate(RATES.items())}
NAMES = {k: f"class, no. {k}" for k in range(19)}


def saved(truth=TRUTH, maps=MAPS, **options):
    segeval.save(segeval.count(reference=truth, predicted=maps, **options), "run.nc")
    return "run.nc"


def words(*arguments):
    return " ".join(run(*arguments).stdout.split())


def first_cells(printed, header):
    table = next(part for part in printed.split("\n\n") if f"\n{header} " in f"\n{part}")
    return [row.split()[0] for row in table.rpartition("─\n")[2].splitlines()]


def test_ten_models_of_19_classes_are_answered_on_the_first_screen():
    lines = run("evaluate", saved(legend=NAMES)).stdout.splitlines()
    screen, accuracy = lines[:24], {name: (own == TRUTH).mean() for name, own in MAPS.items()}
    ranked = sorted(MAPS, key=accuracy.get, reverse=True)
    assert f"{ranked[0]} has the best MICE" in screen[1]
    assert f"but cannot be told from {ranked[1]}:" in " ".join(screen)
    rows = [line.split() for line in screen[4:] if line.partition(" ")[0] in MAPS][:10]
    assert [row[0] for row in rows] == ranked
    assert [row[1][-1] in "*†" for row in rows] == [True] * 2 + [False] * 8
    assert len(lines) < 80
    assert max(map(len, lines)) <= 80


def test_scores_are_those_of_scikit_learn_and_tests_are_paired_and_adjusted():
    counts = segeval.count(reference=TRUTH, predicted={k: MAPS[k] for k in list(MAPS)[:3]})
    board = segeval.leaderboard(counts, metric="accuracy", metrics="f1", interval="wald")
    table = board.to_dataset()
    for name in board.names:
        expected = f1_score(TRUTH.ravel(), MAPS[name].ravel(), average=None)
        np.testing.assert_allclose(table["value"].sel(map=name)[1:], expected)
    best, close, third = ((MAPS[name] == TRUTH).mean(axis=(1, 2)) for name in board.names)
    holm = [np.nan, ttest_rel(close, best).pvalue, 3 * ttest_rel(third, best).pvalue]
    np.testing.assert_allclose(table["p"].sel(metric="accuracy"), holm, rtol=1e-6)
    assert table["standing"].sel(metric="accuracy").values.tolist() == ["best", "tied", "behind"]
    assert "\\textbf{" in board.to_latex()
    assert f"**{best.mean():.4f}**" in board.to_markdown()


def test_less_is_better_in_an_error_rate():
    line = "compare", saved(maps={k: MAPS[k] for k in ("third", "first")}), "--metric", "error_rate"
    assert run_json(*line)["leaderboard"]["rows"][0]["name"] == "first"
    assert "first is better than third: error rate -" in words(*line)
    assert "disagree" not in words(*line)


def test_a_thin_class_does_not_leave_a_mean_untested():
    truth = TRUTH.copy()
    truth[0, :4, :4] = 19
    maps = {name: spoiled(truth, 1, rate, 19) for name, rate in (("a", 0.1), ("b", 0.3))}
    counts = segeval.count(reference=truth, predicted=maps)
    without = segeval.count(reference=truth, predicted=maps, exclude_from_mean=19)
    board = segeval.leaderboard(counts, metric="mean_iou")
    row = board.to_dataset().sel(map="b")
    expected = segeval.compare(without)["mean_iou"].sel(statistic="p").item()
    assert row["p"].sel(metric="mean_iou").item() == pytest.approx(expected)
    assert row["standing"].sel(metric="iou:19").item() == "untested"
    assert "Means over classes are tested without" in " ".join(str(board).split())


def test_a_map_that_never_finds_a_common_class_is_behind():
    maps = {"a": MAPS["first"], "blind": np.where(MAPS["first"] == 3, 255, MAPS["first"])}
    counts = segeval.count(reference=TRUTH, predicted=maps, ignore=255)
    table = segeval.leaderboard(counts, metric="balanced_accuracy").to_dataset()
    assert table["standing"].sel(metric="balanced_accuracy").values.tolist() == ["best", "behind"]


def test_scores_that_have_no_test_do_not_blame_the_images():
    printed = words("evaluate", saved(), "--prevalence", "equal")
    assert "That is not tested." in printed


def test_too_few_images_rank_but_test_nothing():
    printed = words("evaluate", saved(TRUTH[:3], {k: MAPS[k][:3] for k in ("m3", "m9")}))
    assert "which 3 images cannot test" in printed
    assert "†" not in printed


def test_models_are_ranked_by_their_means_over_runs():
    models = {"worse": ["m3", "m4", "m5"], "better": ["first", "close", "third"]}
    board = segeval.leaderboard(segeval.load(saved()), metric="accuracy", models=models)
    means = [np.mean([MAPS[name] == TRUTH for name in models[model]]) for model in board.names]
    assert board.names == ("better", "worse")
    np.testing.assert_allclose(board.to_dataset()["value"].sel(metric="accuracy"), means)
    with pytest.raises(segeval.InputError, match="two or more maps"):
        segeval.leaderboard(segeval.load("run.nc").select(map="m3"))


def test_the_verdict_follows_the_metric_and_says_when_others_disagree():
    random = np.random.default_rng(0)
    truth = random.choice(3, (20, 50, 50), p=[0.6, 0.37, 0.03])
    maps = {
        "blind": np.where(truth == 2, 0, spoiled(truth, 1, 0.01, 2)),
        "keen": spoiled(truth, 2, 0.1),
    }
    by_mice = words("compare", saved(truth, maps))
    assert "keen is worse than blind: MICE -" in by_mice
    assert "The metrics disagree: it is ahead in balanced accuracy (+" in by_mice
    by_iou = words("compare", "run.nc", "--metric", "mean_iou")
    assert "keen has the best mean IoU" in by_iou
    assert "by MICE and accuracy the best is blind" in by_iou


@pytest.mark.parametrize("metric", ["mean_iou", "iou:class, no. 3"])
def test_the_worst_images_are_the_lowest_in_the_metric(metric):
    predicted = MAPS["m3"]
    labels = None if metric == "mean_iou" else [3]
    both = zip(TRUTH.reshape(30, -1), predicted.reshape(30, -1), strict=True)
    scores = [jaccard_score(*own, labels=labels, average="macro") for own in both]
    lowest = [str(number) for number in np.argsort(scores, kind="stable")]
    line = saved(maps=predicted, legend=NAMES), "--metric", metric
    worst = run_json("reproducibility", *line)["maps"][0]["levels"][0]["worst"]
    assert [unit["value"] for unit in worst] == pytest.approx(sorted(scores)[:5])
    printed = run("evaluate", *line, "--by", "image", "--full").stdout
    assert [scores[int(name)] for name in first_cells(printed, "Image")] == sorted(scores)[:20]
    assert worst[4]["unit"] == lowest[4]
    assert "Not shown: 10 more images. --format csv" in " ".join(printed.split())
    units = run_json("evaluate", *line, "--by", "image")["maps"][0]["units"]
    assert [unit["image"] for unit in units] == list(map(str, range(30)))


def test_binary_masks_lead_with_the_foreground():
    truth, maps = (TRUTH == 3) * 255, {name: (MAPS[name] == 3) * 255 for name in ("m5", "first")}
    dice = f1_score(truth.ravel(), maps["m5"].ravel(), pos_label=255)
    alone = run("evaluate", saved(truth, maps["m5"], legend={0: "rest", 255: "vessel"})).stdout
    first, second = (" ".join(line.split()) for line in alone.partition("─\n")[2].splitlines()[:2])
    assert first.startswith("IoU of vessel")
    assert second.startswith(f"F1 of vessel {dice:.4f}")
    assert words("compare", saved(truth, maps)).startswith("2 maps, ranked by IoU of class 255")
    assert "ranked by F1 of class 255" in words("compare", "run.nc", "--metric", "dice")


@pytest.mark.parametrize("verb", ["evaluate", "compare", "reproducibility"])
def test_tables_show_only_the_chosen_metrics(verb):
    line = verb, saved(maps={k: MAPS[k] for k in ("m3", "m4")}), "--metrics", "kappa,npv"
    tables = [part for part in run(*line).stdout.split("\n\n") if "─" in part]
    assert any("Kappa" in own for own in tables)
    assert "NPV" in run(*line).stdout
    assert not any("IoU" in own or "Recall" in own for own in tables)
    kinds = {row["metric"].partition("_")[0] for row in run_csv(*line)}
    assert {"kappa", "npv"} <= kinds
    assert not {"mice", "iou"} & kinds


def test_json_has_the_keys_of_a_flag_only_when_it_is_given():
    plain = run_json("evaluate", saved(legend=NAMES))
    assert not {"metric", "metrics"} & plain.keys()
    assert plain["leaderboard"]["metric"] == "mice"
    document = run_json("evaluate", "run.nc", "--metrics", "iou:class, no. 2,kappa")
    assert list(document["leaderboard"]["rows"][0]["scores"]) == ["mice", "iou:2", "kappa"]


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("iou", "iou is of one class"),
        ("mice:3", "of all classes together"),
        ("iou:Car", "No one class is 'Car'"),
        ("prevalence:3", "does not say that a map is better"),
        ("mean_auprc", "Add --scores"),
    ],
)
@pytest.mark.parametrize("verb", ["evaluate", "reproducibility"])
def test_a_metric_that_cannot_rank_is_refused(verb, metric, cause):
    assert cause in refusal(verb, saved(maps=MAPS["m3"]), "--metric", metric)


def test_models_by_group_are_one_table_of_their_means():
    line = saved(group=["north", "south", "south"] * 10), "--by", "group", "--metric", "accuracy"
    models = "--model", "a=m[345]", "--model", "b=m[678]"
    right = np.mean([MAPS[f"m{k}"] == TRUTH for k in (3, 4, 5)], axis=(0, 2, 3))
    north, south = right[::3].mean(), np.delete(right, np.s_[::3]).mean()
    assert f" a {north:.4f} {south:.4f} b " in words("evaluate", *line, *models)
    rows = run_csv("evaluate", *line, *models)
    assert {row["map"] for row in rows if row["model"] == "a"} == {"", "m3", "m4", "m5"}


def test_a_thin_mean_names_the_classes_that_its_test_leaves_out():
    truth = np.minimum(TRUTH, 2)
    truth[0, :4, :4] = 3
    maps = {name: spoiled(truth, 1, rate, 3) for name, rate in (("good", 0.1), ("bad", 0.3))}
    line = "compare", saved(truth, maps, legend=dict(enumerate(["a", "b", "c", "tram"])))
    assert "leaving out tram" in words(*line, "--metric", "miou")
    assert run_json(*line, "--metric", "miou")["leaderboard"]["rare_classes"] == [3]


def test_a_map_goes_by_a_part_of_its_name_and_one_resized_map_gets_one_note():
    np.save("masks.npy", TRUTH[0])
    for name, labels in (("small", TRUTH[0, ::4, ::4]), ("shifted", TRUTH[0] + 1)):
        os.mkdir(name)
        np.save(f"{name}/preds.npy", labels)
    line = "small/preds.npy", "shifted/preds.npy", "--reference", "masks.npy", "--resize", "nearest"
    recode = "recode=" + ",".join(f"{k + 1}={k}" for k in range(19))
    result = run_json("evaluate", *line, "--for", "shifted", recode, "--model", "m=shifted")
    assert [own["overall"]["accuracy"] for own in result["maps"]] == [1, 1]
    assert result["models"][0]["runs"] == ["shifted/preds"]
    assert sum("resize" in note for note in result["notes"]) == 1
