"""Messages name the file or the point at fault, and their next step can be typed as it stands."""

import re
import shlex

import numpy as np
import pytest

import segeval
from segeval.doubts import Doubt, Reading, settle
from segeval.notes import Note, one_of_each_kind
from tests.helpers import UTM, patches, refusal, run, text, tif

pytestmark = pytest.mark.usefixtures("here")

MAP = patches(0, (60, 60), classes=3) + 1


def estimate_line(wrong_labels=None):
    """Of 60 points down the diagonal, whose ids count from 100."""
    lines = ["id,x,y,label"]
    for at in range(len(MAP)):
        x, y = UTM["transform"] * (at + 0.5, at + 0.5)
        label = (wrong_labels or {}).get(100 + at, MAP[at, at])
        lines.append(f"{100 + at},{x},{y},{label}")
    points = ["--samples", text("points.csv", "\n".join(lines)), "--crs", UTM["crs"]]
    return ["estimate", tif("map.tif", MAP), *points, "--field", "label"]


def legend():
    return ["--legend", text("legend.csv", "code,name,kind\n1,Forest,a\n2,Crop,a\n3,Water,b\n")]


@pytest.mark.parametrize(
    ("label", "rows"), [("Frest", "line 6, line 33"), (9, "point id 104, 131 in points.csv")]
)
def test_a_label_that_the_legend_lacks_is_named_with_its_rows(label, rows):
    message = refusal(*estimate_line({104: label, 131: label}), *legend())
    assert str(label) in message
    assert rows in message


def test_a_label_that_the_map_lacks_is_noted_with_its_point():
    assert "never uses: 4 (id 107 in points.csv)" in run(*estimate_line({107: 4})).stderr


def test_an_unknown_level_is_refused_before_the_map_is_read():
    verb, _, *flags = estimate_line()
    message = refusal(verb, text("map.tif", "no raster"), *flags, *legend(), "--legend-level", "x")
    assert "no column 'x'" in message


@pytest.mark.parametrize(
    ("files", "others"),
    [
        ("a", ""),
        ("ab", " The same goes for b."),
        ("abcdef", " The same goes for b, c, d and 2 more."),
    ],
)
def test_a_note_on_several_files_names_the_first_few(files, others):
    (note,) = one_of_each_kind(Note("kind", "is odd.", "Mend it.", (file,)) for file in files)
    assert str(note) == f"a is odd.{others} Mend it."


def test_a_choice_that_has_no_flag_is_stated_without_one():
    reading = Reading("each counts once", "one row for each")
    (note,) = settle(
        [Doubt("kind", "Rows repeat.", (reading,), is_certain=True)], as_is=False
    ).notes
    assert str(note) == "Rows repeat. So segeval assumes that each counts once."


def test_the_flags_for_a_map_with_a_space_in_its_name_work_as_typed():
    maps = tif("right.tif", MAP), tif("my model.tif", MAP - 1)
    line = "evaluate", *maps, "--reference", tif("reference.tif", MAP)
    flags = shlex.split(re.search(r"give (--for .*?) \(", refusal(*line))[1])
    assert flags == ["--for", "my model", "recode=0=1,1=2,2=3"]
    run(*line, *flags)


def test_changing_the_pixel_totals_of_score_counts_leaves_the_counts_alone():
    scores = segeval.count_scores(reference=np.eye(2, dtype=np.uint8), scores=np.eye(2))
    scores.pixels.clear()
    assert scores.pixels["scored"] == 4
