"""Honest inputs are never stopped, however poor or small they are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import segeval
from segeval import count, metrics
from tests.helpers import patches, png, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

seeds = st.integers(0, 2**32 - 10)
class_counts = st.sampled_from([2, 3, 4, 6, 12, 40, 150])
savers = st.sampled_from([None, tif, png])


def landscape(seed, shape, classes):
    """Square patches, or cells around random points. Classes are equally common, or far from it."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.full(classes, random.choice([0.4, 50])))
    if random.random() < 0.5:
        regions = patches(seed, shape, 250, int(random.choice([2, 5, 12])))
    else:
        centres = random.random((30, 2, 1, 1)) * shape[0]
        regions = np.hypot(*(np.indices(shape) - centres).swapaxes(0, 1)).argmin(axis=0)
    return random.choice(classes, 250, p=shares)[regions].astype("u1")


def bad_model(kind, truth, classes, seed):
    random = np.random.default_rng(seed)
    one, other = random.choice(classes, 2, replace=False)
    if kind in ("merges two", "never one"):  # a code that the reference lacks needs a legend
        other = random.choice(np.unique(truth))
        one = random.choice(np.setdiff1d(np.arange(classes), other))
    return {
        "noisy": lambda: spoiled(truth, seed, random.uniform(0.3, 1), classes),
        "unrelated": lambda: landscape(seed, truth.shape, classes),
        "moved": lambda: np.roll(truth, random.integers(1, 9, 2), (0, 1)),
        "merges two": lambda: np.where(truth == one, other, spoiled(truth, seed, 0.1, classes)),
        "never one": lambda: np.where(
            (own := spoiled(truth, seed, 0.2, classes)) == one, other, own
        ),
        "mostly one": lambda: np.where(random.random(truth.shape) < 0.9, one, truth),
        "constant": lambda: np.full_like(truth, one),
    }[kind]().astype("u1")


KINDS = ["noisy", "unrelated", "moved", "merges two", "never one", "mostly one", "constant"]


def accuracy(truth, guess, save=None, **options):
    if save:
        truth, guess = save(f"r.{save.__name__}", truth), save(f"p.{save.__name__}", guess)
    return metrics(count(reference=truth, predicted=guess, **options))["accuracy"]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=settings().max_examples // 3)
@given(seeds, class_counts, st.sampled_from([0, 1]), savers)
def test_a_bad_model_or_a_constant_map_is_scored(kind, seed, classes, first, save):
    truth = landscape(seed, (96, 96), classes)
    guess = bad_model(kind, truth, classes, seed + 1)
    assert accuracy(truth + first, guess + first, save) == (truth == guess).mean()


def test_a_class_that_is_given_a_code_new_to_the_reference_runs_once_a_legend_has_that_code():
    truth = patches(0, (96, 96), 2, 4)
    guess = np.where(truth == 1, 3, spoiled(truth, 1, 0.1, 4)).astype("u1")
    with pytest.raises(segeval.InputError, match="--predicted-recode 3=1"):
        accuracy(truth, guess, tif)
    assert accuracy(truth, guess, tif, legend=dict(enumerate("abcd"))) == (truth == guess).mean()


@given(seeds, st.sampled_from(KINDS[:-1]), st.sampled_from([3, 6, 12]))
def test_two_dates_are_compared_however_much_changed(seed, kind, classes):
    first = landscape(seed, (96, 96), classes) + 1
    second = bad_model(kind, first - 1, classes, seed + 1) + 1
    result = segeval.change([tif("a.tif", first), tif("b.tif", second)])
    assert result["loss_pixels"].sum() == (first != second).sum()


def clip(kind, side, seed):
    random = np.random.default_rng(seed)
    rows, cols = np.indices((side, side)) / side - random.uniform(0.4, 0.6, (2, 1, 1))
    angle, radius = np.arctan2(rows, cols), np.hypot(rows, cols)
    turn = random.uniform(0, np.pi)
    along, across = (np.abs(radius * wave(angle + turn)) for wave in (np.cos, np.sin))
    shore = sum(random.uniform(0, 0.2 / n) * np.sin(n * angle + n * turn) for n in range(2, 9))
    return {
        "half": radius * np.cos(angle + turn) < 0.1,
        "disc": radius < random.uniform(0.2, 0.55),
        "rotated frame": (along < 0.45) & (across < 0.45),
        "corridor": across < 0.08,
        "district": radius < 0.3 + shore,
        "cloud": radius > random.uniform(0.07, 0.3),
        "ragged cloud": radius > 0.2 + shore / 2,
        "sliver": np.pad(np.ones((side - 2, side - 2), bool), 1),
    }[kind]


CLIPS = "half,disc,rotated frame,corridor,district,cloud,ragged cloud,sliver".split(",")


@given(seeds, st.sampled_from(CLIPS), st.sampled_from([40, 100, 300, 1100]), st.booleans())
def test_a_clipped_map_is_scored_where_it_has_data(seed, kind, side, is_constant):
    truth = patches(seed, (side, side), 5, 6) + 1
    guess = np.ones_like(truth) if is_constant else spoiled(truth - 1, seed + 1) + 1
    kept = clip(kind, side, seed)
    files = {"reference": tif("r.tif", truth), "predicted": tif("p.tif", guess * kept, nodata=0)}
    assert metrics(count(**files))["accuracy"] == (truth == guess)[kept].mean()


@given(
    seeds, class_counts, st.sampled_from(KINDS), st.integers(1, 4), st.sampled_from([2, 4, 8, 32])
)
def test_a_small_batch_is_scored(seed, classes, kind, images, side):
    truth = np.stack([landscape(seed + n, (side, side), classes) for n in range(images)])
    guess = np.stack([bad_model(kind, own, classes, seed + 5) for own in truth])
    assert accuracy(truth, guess) == (truth == guess).mean()


@given(seeds, class_counts, st.sampled_from([2, 6, 150]))
def test_an_untrained_network_runs_through_a_validation_loop(seed, classes, most_present):
    """Its input shows the classes, so its random weights give each some other class throughout."""
    present = min(classes, most_present)
    random = np.random.default_rng(seed)
    weights, total, right = random.normal(size=(classes, classes)), 0, []
    for batch in range(4):
        truth = np.stack([patches(seed + 2 * batch + n, (32, 32), present, 2) for n in (0, 1)])
        logits = np.moveaxis(weights[truth] + random.normal(0, 0.1, (*truth.shape, classes)), -1, 1)
        total += count(reference=truth, predicted=logits, predicted_band="argmax")
        right.append(logits.argmax(axis=1) == truth)
    assert metrics(total)["accuracy"] == np.mean(right)


def test_one_picture_of_a_cat_that_is_taken_for_a_dog():
    cat = np.pad(np.ones((40, 40), "u1"), 20)
    for save in (None, png):
        assert accuracy(cat * 8, cat * 12, save) == 0.75
