"""Cells of a workbook whose values the file does not hold."""

import zipfile

import pytest

from segeval import InputError
from segeval.formats.matrices import read_matrix
from segeval.formats.tables.points import Wanted, read_samples
from tests.helpers import workbook

pytestmark = pytest.mark.usefixtures("here")
MATRIX = ",a,b\na,50,=10+20\nb,4,60"
STORED = b'<c r="C2"><f>10+20</f><v>0</v></c>'


def saved(cell, *, pending, **sheets):
    """A workbook as another program stores its formula. Excel leaves no calculation pending."""
    with zipfile.ZipFile(workbook("draft.xlsx", **sheets)) as draft:
        members = {name: draft.read(name) for name in draft.namelist()}
    assert any(STORED in xml for xml in members.values())
    with zipfile.ZipFile("m.xlsx", "w") as book:
        for name, xml in members.items():
            flag = b'fullCalcOnLoad="1"'
            book.writestr(name, xml.replace(STORED, cell).replace(flag, flag * pending))
    return "m.xlsx"


@pytest.mark.parametrize(
    ("cell", "pending"),
    [
        (STORED, True),
        (b'<c r="C2"><f>10+20</f><v /></c>', True),
        (b'<c t="n" r="C2"><f t="shared" si="0"/></c>', False),
    ],
)
def test_a_formula_that_was_never_calculated_is_refused(cell, pending):
    with pytest.raises(InputError, match=r"m\.xlsx:counts .* never calculated, in C2\. Open it"):
        read_matrix(saved(cell, pending=pending, about="Notes", counts=MATRIX), "predicted")


@pytest.mark.parametrize(("value", "pending"), [(30, True), (30, False), (0, False)])
def test_the_stored_result_of_a_formula_is_read(value, pending):
    path = saved(STORED.replace(b">0<", b">%d<" % value), pending=pending, counts=MATRIX)
    assert read_matrix(path, "predicted").cells == [[50, value], [4, 60]]


@pytest.mark.parametrize("source", ["m.xlsx", "m.xlsx:counts"])
def test_formulas_on_a_sheet_that_is_not_read_do_no_harm(source):
    workbook("m.xlsx", about="Total,=1+1", counts=MATRIX.replace("=10+20", "30"))
    assert read_matrix(source, "predicted").cells == [[50, 30], [4, 60]]


def test_a_note_names_the_cells_that_hold_errors():
    cell = b'<c r="C2" t="e"><f>NA()</f><v>#N/A</v></c>'
    path = saved(cell, pending=False, points="id,map,label\n1,1,=10+20\n2,1,2")
    samples = read_samples(path, Wanted({"--field": "label"}, located=False), None)
    assert samples.fields["--field"] == [None, "2"]
    assert any("#N/A are read as empty: C2." in str(note) for note in samples.notes)
