"""The one rule for doubts: use the only sensible reading, go on if all agree, and else stop."""

import math

import pytest

from segeval import InputError
from segeval.doubts import Doubt, Reading, settle


def doubt(other, as_it_is=0.5, **facts):
    reading = Reading("255 is void", "--ignore 255", {"mean IoU": other}, {"ignore": 255})
    return Doubt("void", "a.png holds 255.", (reading,), {"mean IoU": as_it_is}, **facts)


def test_the_only_sensible_reading_is_chosen_with_a_note():
    options, (note,) = settle([doubt(0.5), doubt(0.5, is_certain=True), doubt(0.9)], as_is=False)
    assert options == {"ignore": 255}
    assert str(note) == (
        "a.png holds 255. So segeval assumes that 255 is void, as if you had given --ignore 255."
    )


@pytest.mark.parametrize(
    "agreed", [doubt(0.5019), doubt(0.509, standard_error=0.04), doubt(math.nan, math.nan)]
)
def test_readings_that_agree_pass_in_silence(agreed):
    assert settle([agreed], as_is=False) == ({}, [])


@pytest.mark.parametrize(
    "open", [doubt(0.5021), doubt(0.511, standard_error=0.04), doubt(math.nan)]
)
def test_readings_that_differ_stop(open):
    with pytest.raises(InputError, match=r"a\.png holds 255\. If 255 is void, give --ignore 255"):
        settle([open], as_is=False)


def test_a_stop_gives_both_headlines_and_names_its_own_flag_first():
    with pytest.raises(
        InputError, match=r"--ignore 255 \(mean IoU 0.780\).*--as-is \(mean IoU 0.695"
    ):
        settle([doubt(0.78, 0.695)], as_is=False)


def test_a_reading_with_no_known_headline_stops():
    with pytest.raises(InputError, match="give --flag"):
        settle([Doubt("kind", "Evidence.", (Reading("so", "--flag"),))], as_is=False)


def test_as_is_chooses_nothing_and_makes_each_doubt_a_note():
    options, notes = settle([doubt(0.9), doubt(0.5), doubt(0.9, is_certain=True)], as_is=True)
    assert options == {}
    assert [note.remedy for note in notes] == [
        "If 255 is void, give --ignore 255 (mean IoU 0.900)."
    ] * 2
