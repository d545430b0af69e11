import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segeval import InputError, count, metrics
from segeval.formats.legends.load import load_recoding
from tests.helpers import has_note, patches, spoiled

TRUTH = patches(0, (100, 100), 6)


def scored(reference, predicted, **options):
    return metrics(count(reference=reference, predicted=predicted, **options))


def test_cityscapes_train_ids_against_label_ids():
    train = patches(0, (100, 100), 19)
    labels = np.vectorize(load_recoding("cityscapes-train").pairs.get)(train)
    guess, advice = spoiled(train, 1), "--predicted-recode cityscapes-train"
    for legend in (None, "cityscapes"):
        with pytest.raises(InputError, match=advice):
            scored(labels, guess, legend=legend)
    assert has_note(scored(labels, guess, legend="cityscapes", as_is=True), advice)
    assert not has_note(scored(labels, guess, legend="cityscapes", predicted_recode="none"), advice)
    assert scored(labels, 0 * guess, legend="cityscapes")["accuracy"] == 0


@pytest.mark.parametrize("classes", [2, 6])
def test_a_photograph_or_score_map(classes):
    photograph = np.random.default_rng(0).integers(256, size=TRUTH.shape)
    assert has_note(scored(TRUTH % classes, photograph), "look like amounts")


@given(
    st.integers(0, 2**32), st.sampled_from([2, 3, 8, 40, 150]), st.floats(0.5, 0.97), st.booleans()
)
def test_a_correct_but_poor_map_sets_off_no_diagnosis(seed, classes, rate, lopsided):
    truth = patches(seed, (80, 80), classes, 2)
    if lopsided:
        truth = np.where(patches(seed + 1, truth.shape, 10, 2) > 0, 0, truth)
    notes = scored(truth, spoiled(truth, seed + 2, rate, classes)).attrs["notes"]
    assert [note for note in notes if "--" in note and "Means over" not in note] == []


def test_always_predicting_the_rare_class_is_no_recoding():
    assert not has_note(scored(TRUTH > 4, np.ones_like(TRUTH)), "recode")


def test_the_accuracy_paradox():
    truth = np.repeat([0, 1], [10_000, 100])
    result = scored(truth, truth * 0)
    assert result["accuracy"] == pytest.approx(0.9901, abs=5e-5)
    assert has_note(result, "99.01%", "majority baseline")
    assert not has_note(scored(truth, np.arange(10_100) > 10_050), "majority")
