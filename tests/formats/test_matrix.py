import pytest
from hypothesis import given
from hypothesis import strategies as st

from segeval import InputError
from segeval.formats.matrices import read_matrix
from tests.helpers import text

pytestmark = pytest.mark.usefixtures("here")

CELLS = [[65, 4, 22], [6, 81, 5], [0, 11, 85]]


def read(content):
    return read_matrix(text("m.csv", content), "predicted")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("65,4,22\n6,81,5\n0,11,85", None),
        ("65 4 22\n6 81 5\n- 11 85", None),
        ("65,0;4,0;22\n6;81;5\n0;11;85", None),
        ("65,4,22,91\n6,81,5,92\n0,11,85,96\n71,96,112,279", None),
        ("65,4,22,91\n6,81,5,92\n0,11,85,96", None),
        ("Total,a,b,c,Class\n91,65,4,22,a\n92,6,81,5,b\n96,0,11,85,c", "abc"),
        (",a,b,c,Remark\na,65,4,22,ok\nb,6,81,5\nc,0,11,85,ok", "abc"),
        ("a,b,c\n65,4,22\n6,81,5\n0,11,85", "abc"),
        (",a,b,c\nMap,65,4,22\n,6,81,5\n,0,11,85", "abc"),
        ("a,65,4,22\nb,6,81,5\nc,0,11,85", "abc"),
        ("a,b,c\na,65,4,22\nb,6,81,5\nc,0,11,85", "abc"),
        ("Table 2\n\nMap,C,A,B\na,22,65,4\nb,5,6,81\nc,85,0,11\n\nSource: made up", "abc"),
        (",a,b,c,Total\na,65,4,22,91\nb,6,81,5,92\nc,0,11,85,96\nTotal,71,96,112,", "abc"),
        (
            ",a,b,c,Sum,User's accuracy\na,65,4,22,91,71%\nb,6,81,5,92,88%\n"
            "c,0,11,85,96,89%\nSum,71,96,112,279\nPA,0.9,0.8,0.8",
            "abc",
        ),
        (",,Reference,,\n,,a,b,c\nMap,a,65,4,22\n,b,6,81,5\n,c,0,11,85", "abc"),
    ],
)
def test_a_matrix_is_read_as_papers_print_it(content, names):
    matrix = read(content)
    assert (matrix.cells, matrix.names) == (CELLS, names and list(names))


@pytest.mark.parametrize("content", ['"1,650",4\n6,81', "1.650;4\n6;81"])
def test_thousands_among_whole_counts_are_read_so_with_a_note(content):
    matrix = read(content)
    assert (matrix.cells, len(matrix.notes)) == ([[1650, 4], [6, 81]], 1)
    assert read("1.650,4.5\n6,81").cells == [[1.65, 4.5], [6, 81]]


def test_a_class_that_is_named_like_a_margin_gets_a_note():
    matrix = read("FO,WA,PA\n65,4,22\n6,81,5\n0,11,85")
    assert matrix.cells == CELLS
    assert "suggest totals or accuracies: 'PA'" in str(matrix.notes[0])


def test_shares_of_errors_beside_proportions_are_set_aside():
    matrix = read(",a,b,Error\na,0.4,0.1,0.2\nb,0.2,0.3,0.4\nError,0.33,0.25,0.3")
    assert matrix.cells == [[0.4, 0.1], [0.2, 0.3]]


def table(cells, labels, layout="both"):
    """The cells with their labels above them, beside them, on both axes or nowhere."""
    rows = [list(map(str, row)) for row in cells]
    if layout in ("both", "beside"):
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
    header = {"both": [["", *labels]], "above": [labels]}.get(layout, [])
    return "\n".join(map(",".join, header + rows))


LAYOUTS = ["both", "above", "beside", "nowhere"]
LIKE_MARGINS = {
    "errors": [[2, 1, 1], [1, 2, 1], [1, 1, 2]],
    "errors in round numbers": [[80, 10, 10], [10, 80, 10], [10, 10, 20]],
    "totals": [[2, 1, 3], [1, 3, 4], [3, 4, 7]],
    "accuracies": [[2, 0, 1], [0, 5, 1], [1, 1, 1]],
}
TOTALS_FIRST = [[7, 3, 4], [3, 2, 1], [4, 1, 3]]


@pytest.mark.parametrize("cells", [*LIKE_MARGINS.values(), TOTALS_FIRST])
@pytest.mark.parametrize("labels", ["a,b,c", "10,20,30", "Class 1,Class 2,Class 3"])
def test_a_label_in_a_series_is_a_class_though_its_counts_fit_a_margin(cells, labels):
    assert read(table(cells, labels.split(","))).cells == cells


def test_large_sums_are_a_class_under_a_letter_and_doubtful_under_a_number():
    cells = [[50, 6, 56], [4, 40, 44], [54, 46, 100]]
    assert read(table(cells, list("abc"))).cells == cells
    assert read(table(cells, list("abc"), "above")).cells == cells
    with pytest.raises(InputError, match="'2' may be a class, or a margin"):
        read(table(cells, list("012")))


@pytest.mark.parametrize("kind", LIKE_MARGINS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_may_be_a_class_or_a_margin_is_refused(kind, layout):
    cells, labels = LIKE_MARGINS[kind], ["Water", "Crop", "Forest"]
    subject = "the last row and column" if layout == "nowhere" else "'Forest'"
    with pytest.raises(InputError, match=f"{subject} may be a class, or a margin.*'Total'"):
        read(table(cells, labels, layout))


@pytest.mark.parametrize("cells", LIKE_MARGINS.values())
@pytest.mark.parametrize("layout", ["both", "beside", "nowhere"])
def test_totals_that_count_a_doubtful_class_settle_it(cells, layout):
    totalled = [[*row, sum(row)] for row in cells]
    totalled.append(list(map(sum, zip(*totalled, strict=True))))
    assert read(table(totalled, ["Water", "Crop", "Forest", "Total"], layout)).cells == cells


@pytest.mark.parametrize(
    "cells",
    [
        [[50, 6, 0.89], [4, 40, 0.91], [0.93, 0.87, 0.9]],
        [[50, 6, 89], [4, 40, 91], [93, 87, 90]],
        [[50, 6, 6], [4, 40, 4], [4, 6, 10]],
        [[50, 6, 10.7], [4, 40, 9.1], [7.4, 13.0, 10]],
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_accuracies_and_errors_in_any_language_are_set_aside(cells, layout):
    matrix = read(table(cells, ["Las", "Pole", "Ocena"], layout))
    assert matrix.cells == [[50, 6], [4, 40]]
    assert "are left out" in str(matrix.notes)


def test_errors_of_a_perfect_map_are_known_by_their_name():
    cells = [[5, 0, 0], [0, 3, 0], [0, 0, 0]]
    assert read(table(cells, ["Oak", "Maize", "Error"])).cells == [[5, 0], [0, 3]]
    assert read(table(cells, ["Oak", "Maize", "Snow"])).cells == cells


@pytest.mark.parametrize("label", ["Total %", "Sum", "All", ""])
def test_a_row_after_the_totals_gets_a_note(label):
    matrix = read(f",a,b,Total\na,50,6,56\nb,4,40,44\nTotal,54,46,100\n{label},7,8,9")
    assert matrix.cells == [[50, 6], [4, 40]]
    assert repr(label or "(no heading)") in matrix.notes[0].text


def test_aligned_text_may_have_numbers_in_its_labels():
    matrix = read("Class  Class 1  Class 2  Area\nClass 1  625  70  63.1\nClass 2  0  1798  474.8")
    assert matrix.cells == [[625, 70], [0, 1798]]


def test_a_class_that_is_half_right_is_a_class():
    cells = [[60, 20, 0, 10], [0, 20, 10, 0], [10, 30, 60, 10], [5, 5, 10, 20]]
    assert read(table(cells, [], "nowhere")).cells == cells


def test_a_list_of_pairs_keeps_its_last_line_where_counts_look_like_codes():
    labels = ["1 - Oak", "2 - Ash", "3 - Elm", "4 - Fir"]
    cells = [[2, 1, 2, 0], [0, 5, 0, 0], [0, 2, 3, 2], [0, 0, 0, 1]]
    lines = [
        f"{mapped},{reference},{count}"
        for mapped, row in zip(labels, cells, strict=True)
        for reference, count in zip(labels, row, strict=True)
        if count
    ]
    assert read("\n".join(["map,reference,count", *lines])).cells == cells


def test_codes_for_names_are_not_taken_for_counts():
    matrix = read("map,30,10,20,Total\n10,22,65,4,91\n20,5,6,81,92\n30,85,0,11,96")
    assert (matrix.cells, matrix.codes) == (CELLS, [10, 20, 30])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,4\n4,5,6", "2 rows and 3 columns"),
        ("1,-2\n3,4", "line 1: number 2 is negative"),
        ("1,2,3\n4,5\n7,8,9", "line 2: number 3 is empty"),
        ("1,O,2\n3,4,5\n6,7,9", "line 1: number 2"),
        ("1,2\n3,O", "line 2: number 2 'O' is not a number"),
        (",a,b\na,1,2\nc,3,4", "each class once"),
        (",a,b,Total\na,1,2,3\nb,3,4,9", "row 2 adds up to 7, but its total says 9"),
        ("1.234;0\n0;4.000", "may mean 1234 or 1.234"),
        (",a,b,Total\na,1,2,3\nb,3,4,7\nTotal,4,6,10\nTotal,8,12,20", "one row headed 'Total'"),
        ("a,b,Total,Total\n1,2,3,6\n3,4,7,14", "one column headed 'Total'"),
        ("Class Class 1 Class 2 Total\nClass 1 625 70 695\nClass 2 3 98 101", "each class once"),
        ("57,6,0.89\n4,40,0.91\n0.93,0.87,0.9", "may be a class, or a margin"),
        ("50,16,56\n4,40,44\n54,46,100", "may be a class, or a margin"),
        ("Water,1,1,1\nCrop,0,0,0\nForest,1,0,1", "'Forest' may be a class"),
        (",Water,Crop,Forest\nWater,0,0,1\nCrop,0,1,1\nForest,1,1,2", "'Forest' may be a class"),
        (",Oak,Ash,Elm\nOak,0,0,0\nAsh,10,10,10\nElm,0,10,20", "row 2 adds up to 20"),
        ("1,1,50\n1,2,6\n2,2,40", "may be a matrix, or a list of pairs"),
        ("hello", "holds no matrix"),
    ],
)
def test_a_faulty_matrix_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(
    st.integers(2, 5).flatmap(
        lambda n: st.lists(
            st.lists(st.integers(1, 10**5), min_size=n, max_size=n), min_size=n, max_size=n
        )
    ),
    st.randoms(),
    st.booleans(),
    st.sampled_from(";,\t"),
)
def test_names_in_any_order_and_totals_give_the_cells_back(cells, random, totals, separator):
    names = [f"class {letter}" for letter in "vwxyz"[: len(cells)]]
    order = random.sample(range(len(cells)), len(cells))
    rows = [
        ["", *(names[j] for j in order)],
        *([name, *(row[j] for j in order)] for name, row in zip(names, cells, strict=True)),
    ]
    if totals:
        rows = [[*rows[0], "Total"], *([*row, sum(row[1:])] for row in rows[1:])]
        rows.append(["Total", *map(sum, zip(*(row[1:] for row in rows[1:]), strict=True))])
    assert read("\n".join(separator.join(map(str, row)) for row in rows)).cells == cells


@given(
    st.lists(
        st.lists(
            st.sampled_from(["", "1", "2", "3", "a", "b", "Total", "UA", "-", "0.5"]), max_size=4
        ),
        max_size=5,
    )
)
def test_any_table_gives_a_square_or_a_clear_error(rows):
    try:
        matrix = read("\n".join(map(",".join, rows)))
    except InputError:
        return
    assert {len(matrix.codes), *map(len, matrix.cells)} == {len(matrix.cells)}
