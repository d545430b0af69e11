"""Adding many counts one by one."""

import pickle
from itertools import accumulate

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import segeval
from segeval.model.counts import data_of
from segeval.model.growing import extended, extended_by_new
from tests.helpers import naive_pairs, pairs, patches, spoiled

IMAGES = 1100  # enough for parts that were joined to be joined again
# Counting is slow beside adding, so each clip of 100 goes round its first 7 images.
FIRST_SHOWN = [number - number % 100 + number % 100 % 7 for number in range(IMAGES)]
DISTINCT = patches(0, (IMAGES * 4, 8), classes=40, side=3).reshape(IMAGES, 4, 8)
TRUTH, GUESS = DISTINCT[FIRST_SHOWN], spoiled(DISTINCT, 1)[FIRST_SHOWN]
GROUPS = [f"clip {number // 100}" for number in range(IMAGES)]


def counted(images):
    sides = {"reference": TRUTH[images], "predicted": GUESS[images]}
    return segeval.count(**sides, group=GROUPS[images], tile=4, tolerance=1)


@pytest.fixture(scope="module")
def totals():
    counts = {number: counted(slice(number, number + 1)) for number in set(FIRST_SHOWN)}
    return list(accumulate(counts[number] for number in FIRST_SHOWN))


def test_the_total_is_that_of_one_batch_and_holds_few_parts(totals, here):
    assert len(data_of(totals[-1]).parts) < 64
    assert pairs(totals[-1]) == naive_pairs(TRUTH, GUESS)
    segeval.save(totals[-1], "total.nc")
    at_once = counted(slice(None))
    for by in ("image", "group"):
        expected = segeval.metrics(at_once, by=by)
        for total in (totals[-1], segeval.load("total.nc"), pickle.loads(pickle.dumps(totals[-1]))):
            assert segeval.metrics(total, by=by).equals(expected)


def test_an_earlier_total_stays_as_it_was_and_can_be_added_to(totals):
    branch = totals[199] + counted(slice(900, 901))
    assert (len(totals[199].images), branch.groups) == (200, ("clip 0", "clip 1", "clip 9"))
    assert totals[200].groups == ("clip 0", "clip 1", "clip 2")
    kept = [*range(200), 900]
    assert pairs(branch) == naive_pairs(TRUTH[kept], GUESS[kept])


def test_added_scores_keep_each_images_own_curve():
    truth, scores = DISTINCT[:70] % 2, np.random.default_rng(0).random(TRUTH[:70].shape).round(2)
    total = sum(segeval.count_scores(reference=truth[[n]], scores=scores[[n]]) for n in range(70))
    found = segeval.precision_recall(total, by="image")["auprc"].values.ravel()
    for auprc, labels, own in zip(found, truth, scores, strict=True):
        if 0 < labels.mean() < 1:
            assert auprc == pytest.approx(average_precision_score(labels.ravel(), own.ravel()))


def test_a_long_sequence_acts_as_a_tuple_and_is_not_copied():
    first = extended(tuple(range(100)), [100])
    second, other = extended(first, [101]), extended(first, [-1])
    assert second.items is first.items is not other.items
    assert (first, second, other) == (tuple(range(101)), tuple(range(102)), (*range(101), -1))
    assert (first[-1], first[-2:], hash(first)) == (100, (99, 100), hash(tuple(range(101))))
    assert extended(second, second) == tuple(range(102)) * 2
    with pytest.raises(IndexError):
        first[101]
    assert extended_by_new(("a", "b"), ["b", "c"]) == ("a", "b", "c")
