"""Intervals and tests where blocks are alike: in groups, in a sequence, or side by side."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import segeval
from benchmarks.simulations import blocks, sequences
from segeval.model.counts import data_of
from segeval.stats.comparison import holm
from segeval.stats.jackknife import tiles_by_place
from tests.helpers import at, has_note, patches, png, run, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

IMAGES = 120
TRUTH = np.tile(np.arange(2, dtype=np.uint8)[:, None], (IMAGES, 1, 200))
NUMBERED = [f"frame{number}" for number in range(IMAGES)]


def mistaken(noise):
    """A map for each row of standard normal values, which set its images' error rates."""
    is_wrong = np.arange(200) < 200 * expit(-1.5 + 0.5 * noise)[..., None, None]
    return TRUTH[: noise.shape[-1]] ^ is_wrong


def maps_with(noise, number=2, seed=0):
    values = noise(np.random.default_rng(seed), (number, IMAGES))
    return dict(zip("abcdef", mistaken(values), strict=False))


VIDEO = maps_with(sequences.frames(0.7))
SITES = maps_with(sequences.sites(12, 0.6))


def counted(maps, **options):
    return segeval.count(reference=TRUTH, predicted=maps, **options)


def saved(maps, **options):
    segeval.save(counted(maps, **options), "run.nc")
    return "run.nc"


def se(result):
    return result["accuracy"].sel(statistic="se").values


def accuracies(labels):
    return (labels == TRUTH).mean(axis=(1, 2))


def words(*arguments):
    return " ".join(run(*arguments).stdout.split())


def test_ten_groups_or_more_are_the_blocks():
    counts = counted(SITES, group=sequences.site_of(IMAGES, 12))
    a, b = (accuracies(SITES[name]).reshape(12, -1).mean(axis=1) for name in "ab")
    gaps = segeval.compare(counts, interval="wald")
    assert gaps["accuracy"].sel(statistic="p") == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert se(segeval.intervals(counts)) == pytest.approx([stats.sem(a), stats.sem(b)])
    assert segeval.leaderboard(counts).to_dataset().attrs["block"] == "group"
    assert not has_note(gaps, "group")


def test_a_few_groups_that_differ_set_the_variance():
    maps = maps_with(sequences.sites(4, 0.9))
    result = segeval.intervals(counted(maps["a"], group=sequences.site_of(IMAGES, 4)))
    by_site = accuracies(maps["a"]).reshape(4, -1).mean(axis=1)
    assert se(result) == pytest.approx(stats.sem(by_site))
    assert has_note(result, "rest on 120 images in 4 groups", "--block image")


def test_every_output_says_that_it_rests_on_few_groups(here):
    run("report", saved(SITES, group=sequences.site_of(IMAGES, 4)), "--output", "r.html")
    assert "rest on 120 images in 4 groups" in (here / "r.html").read_text()
    for more in ([], ["--model", "one=a", "--model", "two=b"]):
        for verb in ("evaluate", "compare"):
            assert "on the same 120 images in 4 groups" in words(verb, "run.nc", *more)
    assert run_json("evaluate", "run.nc")["maps"][0]["intervals"]["groups"] == 4
    assert run_json("compare", "run.nc")["groups"] == 4
    assert "Leave out --block" in run_json("evaluate", "run.nc", "--block", "group")["notes"][0]


def test_serial_images_get_the_variance_of_the_manual():
    """Its steps, written out for a mean of images that are all of one size."""
    values = accuracies(VIDEO["a"])
    d, n = values - values.mean(), IMAGES
    r = d[1:] @ d[:-1] / (d @ d)
    unbiased = (n * r + 1) / (n - 4)
    independent = min(n, 3 * (d @ d) ** 2 / (d**4).sum()) * (1 - unbiased) / (1 + unbiased)
    powers = [2 / n * (d @ np.cos(np.pi * j * (np.arange(n) + 0.5) / n)) ** 2 for j in range(1, 9)]
    q = max(3, min(int(independent / 4), sum(np.cumsum(powers) <= d @ d / 4)))
    error = np.sqrt(max(np.mean(powers[:q]), d.var(ddof=1) * (1 + r) / (1 - r)) / n)
    result = segeval.intervals(counted(VIDEO["a"]), interval="wald")
    expected = [values.mean(), error, *stats.t.interval(0.95, q, values.mean(), error)]
    assert result["accuracy"].values == pytest.approx(expected)
    assert has_note(result, "score alike", "--group")


def nearest(excess, among):
    """The positions of the three values on either side of 0."""
    order = np.argsort(np.abs(excess))
    for side in (excess > 0, excess <= 0):
        yield from order[(side & among)[order]][:3]


@pytest.mark.parametrize(
    ("images", "threshold", "looks_for_drift"),
    [(15, 1.35, False), (20, 1.35, True), (25, 1.4975, True), (40, 1.645, True)],
)
def test_fewer_images_are_called_alike_on_less_evidence(images, threshold, looks_for_drift):
    """Step 1 of the manual, on those of 100 sequences that fall nearest to each threshold."""
    waves = np.arange(1, min(images // 4, 8) + 1)
    cosines = np.cos(np.pi * np.outer(waves, np.arange(images) + 0.5) / images)
    noise = sequences.frames(0.25)(np.random.default_rng(0), (100, images))
    maps = mistaken(noise)
    values = (maps == TRUTH[:images]).mean(axis=(2, 3))
    d = values - values.mean(axis=1, keepdims=True)
    z = ((d[:, 1:] * d[:, :-1]).sum(axis=1) / (d**2).sum(axis=1) + 1 / images) * np.sqrt(images)
    drift = 2 / images * ((d @ cosines.T) ** 2).mean(axis=1) / d.var(axis=1, ddof=1)
    is_alike = (z > threshold) | ((drift > 2.25) & looks_for_drift)

    # Each threshold is tried where the other does not decide.
    chosen = [
        *nearest(z - threshold, among=(drift <= 2.25) | (not looks_for_drift)),
        *nearest(drift - 2.25, among=z <= threshold),
        z.argmin(),
        z.argmax(),
    ]
    predicted = {f"map{number}": labels for number, labels in enumerate(maps[chosen])}
    counts = segeval.count(reference=TRUTH[:images], predicted=predicted)
    ours, plain = (
        segeval.intervals(counts, block=block, interval="wald")["accuracy"].sel(statistic="high")
        for block in (None, "image")
    )
    is_changed = ~np.isclose(ours, plain, rtol=1e-9)
    assert is_changed.tolist() == is_alike[chosen].tolist()


def test_a_block_that_the_user_gives_is_taken_as_independent():
    result = segeval.intervals(counted(VIDEO["a"]), block="image")
    assert se(result) == pytest.approx(stats.sem(accuracies(VIDEO["a"])))
    assert not has_note(result, "alike")


def test_frame2_comes_before_frame10():
    for name, truth, labels in zip(NUMBERED, TRUTH, VIDEO["a"], strict=True):
        png(f"truth/{name}.png", truth)
        png(f"map/{name}.png", labels)
    result = run_json("evaluate", "map", "--reference", "truth")
    found = result["maps"][0]["intervals"]["overall"]["accuracy"]["se"]
    assert found == pytest.approx(se(segeval.intervals(counted(VIDEO["a"]))))
    assert "as frames of a video do" in result["notes"][0]


@pytest.mark.parametrize(
    ("order", "names"),
    [
        (np.arange(IMAGES), None),
        (np.random.default_rng(0).permutation(IMAGES), NUMBERED),
        (np.arange(IMAGES), NUMBERED[:60] * 2),
    ],
    ids=["unnamed", "shuffled, with names", "two videos with the same names"],
)
def test_batches_that_are_added_in_a_loop_are_one_sequence(order, names):
    total = sum(
        segeval.count(
            reference=TRUTH[batch],
            predicted=VIDEO["a"][batch],
            images=names and [names[number] for number in batch],
        )
        for batch in np.split(order, 30)
    )
    assert se(segeval.intervals(total)) == pytest.approx(se(segeval.intervals(counted(VIDEO["a"]))))


def test_names_that_sort_by_site_get_about_the_error_of_the_sites():
    by_site = stats.sem(accuracies(SITES["a"]).reshape(12, -1).mean(axis=1))
    assert 0.8 * by_site < se(segeval.intervals(counted(SITES["a"]))) < 1.5 * by_site


@pytest.mark.parametrize(
    "analyse",
    [
        segeval.compare,
        lambda counts, **block: segeval.intervals(counts, by="group", **block),
        lambda counts, **block: segeval.compare(counts, by="group", **block),
        lambda counts, **block: segeval.intervals(counts, by="zone", **block),
        lambda counts, **block: segeval.intervals(counts, models={"m": "[abc]"}, **block),
        lambda counts, **block: segeval.compare(
            counts, models={"m": "[abc]", "n": "[def]"}, **block
        ),
    ],
    ids=["compare", "by group", "compare by group", "by zone", "a model", "two models"],
)
def test_every_analysis_allows_for_serial_images(analyse):
    random = np.random.default_rng(1)
    recipes = np.repeat(sequences.frames(0.6)(random, (2, IMAGES)), 3, axis=0)
    maps = mistaken(recipes + 0.2 * sequences.frames(0.6)(random, (6, IMAGES)))
    zones = np.broadcast_to(np.arange(200) % 2 + 1, TRUTH.shape)
    counts = counted(
        dict(zip("abcdef", maps, strict=True)), group=sequences.site_of(IMAGES, 2), zones=zones
    )
    assert np.nanmedian(se(analyse(counts)) / se(analyse(counts, block="image"))) > 1.4


def test_frames_that_repeat_do_not_narrow_the_prevalence_share():
    """Each of 50 images is shown four times. As independent images they would halve its width."""
    random = np.random.default_rng(0)
    truth = random.random((50, 32, 32)) < random.uniform(0.1, 0.6, (50, 1, 1))
    guess = truth & (random.random(truth.shape) < random.uniform(0.5, 0.9, (50, 1, 1)))

    def width(repeats):
        reference, predicted = (np.repeat(own, repeats, axis=0) for own in (truth, guess))
        result = segeval.reproducibility(segeval.count(reference=reference, predicted=predicted))
        ends = result["accuracy"].sel(statistic=["prevalence_share_low", "prevalence_share_high"])
        return np.ptp(ends.values)

    assert width(4) == pytest.approx(width(1), rel=0.1)


def test_zones_and_groups_say_what_their_own_intervals_rest_on():
    zones = np.broadcast_to(np.arange(200) % 2 + 1, TRUTH.shape)
    counts = counted(VIDEO["a"], group=sequences.site_of(IMAGES, 2), zones=zones)
    assert has_note(segeval.intervals(counts, by="group"), "In group 0, 1:", "score alike")
    assert has_note(segeval.intervals(counts, by="zone"), "fewer than 10 groups", "1, 2")


def test_images_that_count_as_fewer_than_five_get_no_interval_or_test(here):
    drift = np.linspace(-1, 2, IMAGES)
    maps = {"a": mistaken(drift), "b": mistaken(-drift)}
    for interval in ("adjusted", "wald"):
        for analyse in (segeval.intervals, segeval.compare):
            result = analyse(counted(maps), interval=interval)
            assert result["mice"].drop_sel(statistic="value").isnull().all()
            assert result["mice_thin"].all()
    line = "compare", saved(maps), "--metric", "mice", "--report", "r.html"
    assert "That is not tested" in words(*line)
    assert "--group names the clips" in (here / "r.html").read_text()
    assert "its lead is real" in words(*line, "--block", "image")


def test_a_drift_that_both_maps_share_leaves_their_difference_tested():
    drift, noise = np.linspace(-1, 1, IMAGES), np.random.default_rng(0).normal(0, 0.3, (2, IMAGES))
    counts = counted(dict(zip("ab", mistaken(drift + noise + [[0], [0.3]]), strict=True)))
    assert segeval.compare(counts)["mice"].sel(statistic="p") < 0.01


def test_images_that_all_score_the_same_are_not_called_alike():
    result = segeval.intervals(counted(mistaken(np.zeros(IMAGES))))
    assert np.isfinite(result["mice"]).all()
    assert not has_note(result, "alike")


def test_each_tile_of_a_square_touches_the_next_in_their_order():
    square = np.zeros((32, 32), np.uint8)
    layout = data_of(segeval.count(reference=square, predicted=square, tile=4)).layout
    places = np.divmod(tiles_by_place(layout.units("tile"), np.arange(64)), 8)
    assert np.abs(np.diff(places)).sum(axis=0).tolist() == [1] * 63


def test_files_that_touch_are_neighbours_whatever_their_names():
    rows, cols = np.divmod(np.arange(64), 8)
    labels = mistaken(np.sin(rows / 3) + np.cos(cols / 3)).reshape(64, 20, 20)
    for n, name in enumerate(np.random.default_rng(0).permutation(64)):
        place = at(20 * rows[n], 20 * cols[n])
        tif(f"truth/{name}.tif", TRUTH[0].reshape(20, 20), transform=place)
        tif(f"map/{name}.tif", labels[n], transform=place)
    total = sum(
        segeval.count(reference=f"truth/{n}.tif", predicted=f"map/{n}.tif") for n in range(64)
    )
    result = segeval.intervals(total)
    assert result.attrs["block"] == "image"
    assert se(result) > 2 * se(segeval.intervals(total, block="image"))


def test_the_patches_of_a_real_pair_widen_its_interval(data):
    counts = segeval.count(
        reference=data / "tartu/clc2000_tartu.tif", predicted=data / "tartu/clc2018_tartu.tif"
    )
    result = segeval.intervals(counts)
    plain = segeval.intervals(counts, block=result.attrs["block"])
    assert (result["mice"] / plain["mice"]).sel(statistic="se") > 1.2


def test_a_leaderboard_allows_for_the_pairs_that_are_still_in_the_running():
    adjusted = holm(np.array([np.nan, 0.04, 0.001, 0.01]), every_pair=True)
    np.testing.assert_allclose(adjusted, [np.nan, 0.04, 0.006, 0.03])
    assert "allow for the number of pairs" in words(
        "compare", saved(maps_with(sequences.frames(0), 3))
    )


def test_recipes_whose_runs_agree_still_have_the_freedom_of_their_runs():
    a, b = maps_with(sequences.frames(0)).values()
    counts = counted(dict(zip("abcdef", [a, a, a, b, b, b], strict=True)))
    gaps = segeval.compare(counts, models={"m": "[abc]", "n": "[def]"}, block="image")
    value, error, *_, p = gaps["accuracy"].values[0]
    assert p == pytest.approx(2 * stats.t.sf(abs(value / error), 4))


def most(share, trials):
    return stats.binom.ppf(0.95, trials, share) / trials


@pytest.mark.long
@pytest.mark.parametrize("correlation", [0.5, 0.8])
def test_equal_maps_seldom_differ_on_serial_images(correlation):
    ours, plain = (
        sequences.levels(np.random.default_rng(0), 150, sequences.frames(correlation), 100, block)
        for block in (None, "image")
    )
    assert ours.false_alarms <= sequences.MOST_FALSE_ALARMS < plain.false_alarms / 2
    assert ours.misses <= 0.08
    assert ours.untested < 0.1


@pytest.mark.long
def test_intervals_on_independent_images_are_hardly_wider():
    random = np.random.default_rng(0)
    ratios = sequences.widening(lambda: sequences.count(random, sequences.frames(0), 60), 150)
    assert 1 <= ratios.min() <= ratios.max() <= sequences.MOST_WIDENING


@pytest.mark.long
def test_twenty_equal_maps_are_seldom_behind():
    share = sequences.some_are_behind(np.random.default_rng(0), 25, sequences.frames(0), 200)
    assert share <= most(sequences.MOST_ON_A_LEADERBOARD, 25)


@pytest.mark.long
def test_touching_blocks_are_covered_where_independent_ones_are_not():
    ours, plain = (
        blocks.levels(blocks.OTHER_SCENARIOS[1], np.random.default_rng(0), 100, as_independent=own)
        for own in (False, True)
    )
    assert plain.coverage["mice"] < 0.9
    assert min(ours.coverage.values()) >= 1 - most(1 - blocks.LEAST_COVERAGE, 100)


def test_squares_cut_from_a_few_images_are_said_to_hold_for_those_alone():
    truth = [patches(seed, (64, 64)) for seed in range(6)]
    guess = [spoiled(own, 0) for own in truth]
    counts = segeval.count(reference=truth, predicted=guess, tile=16)
    assert has_note(segeval.intervals(counts), "only 6 images")
