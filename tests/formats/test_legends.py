"""Legends, recodings, side-cars and presets."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import segeval
from segeval import InputError, count
from segeval.formats.legends.codes import parse_codes
from segeval.formats.legends.load import load_legend, load_recoding, preset_names
from segeval.formats.legends.sidecars import read_sidecar
from segeval.options import declared
from segeval.options.reading import Classes
from tests.helpers import has_note, left_out, pairs, patches, png, spoiled, text, tif

pytestmark = pytest.mark.usefixtures("here")


@given(
    st.dictionaries(
        st.integers(-999, 10**6),
        st.from_regex(r"[A-Zé][a-zñ,;]{1,6}( [a-z]{1,4})?", fullmatch=True),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "Table 1: classes, 2021"]),
    st.sampled_from([("code", "name"), (" Code ", "NAME"), ("Value", "Class Name")]),
    st.sampled_from(["", ".0", ",0"]),
)
def test_a_legend_is_read_as_spreadsheets_save_it(
    names, separator, encoding, newline, title, header, decimals
):
    rows = [header, *((f"{code}{decimals}", name) for code, name in names.items())]
    lines = [separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows]
    assert (
        load_legend(text("l.csv", newline.join([title, *lines, separator]), encoding)).legend.names
        == names
    )


def test_colours_and_ignore_flags_are_read_in_their_usual_spellings():
    legend = load_legend(
        text(
            "l.csv",
            "code,name,Color,Ignore\n1,a,#FF0000,\n"
            '2,b,"0, 255, 0",no\n3,c,0000ff,FALSE\n9,d,white,x\n',
        )
    ).legend
    assert legend.colours == {1: "#ff0000", 2: "#00ff00", 3: "#0000ff", 9: "#ffffff"}
    assert (legend.classes, legend.ignore) == ((1, 2, 3), {9})
    spellings = "code;name;colour\n1;a;#f80\n2;b;Dark green\n3;c;(1, 2, 3)\n"
    legend = load_legend(text("l.csv", spellings)).legend
    assert legend.colours == {1: "#ff8800", 2: "#006400", 3: "#010203"}
    assert load_legend(text("l.csv", "id,label,r,g,b\n1,a,1,2,3\n")).legend.colours == {
        1: "#010203"
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "columns 'code', 'name'"),
        ("code,name\n", "no rows"),
        ("code,name\n1,a\n1,b\n", "line 3: code 1 is already 'a'"),
        ("code,name\n1.5,a\n", "line 2: the 'code' cell 1.5 is not a whole number"),
        ("code;name\n1.000;a\n", "may mean 1000 or 1"),
        ("code,name\nx,a\n", "line 2: the 'code' cell 'x' is not a number"),
        ("code,name\n1,a, b\n", "line 2: it has 3 cells"),
        ('code,name\n1,"a\n2,b\n', "never closed"),
        ("code,name,colour\n1,a,blurple\n", "line 2: 'blurple' is not a colour"),
        ("code,name,colour\n1,a,1 2 300\n", "line 2: '1 2 300' is not a colour"),
        ("code,name,ignore\n1,a,maybe\n", "neither yes nor no"),
        ("Map\nn/a,0,0,0,255,a\n1,9,9,9,255,b\n2,8,8,8,255,c", "line 2: .*'n/a' is not a number"),
        ("PK\x03\x04", "Save the table as CSV"),
    ],
)
def test_a_faulty_legend_is_refused_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        load_legend(text("l.csv", content))


@given(st.dictionaries(st.integers(-50, 300), st.integers(-50, 300), min_size=1))
def test_a_recoding_reads_the_same_from_text_a_table_and_a_dict(table):
    typed = " , ".join(f"{old} = {new}" for old, new in table.items())
    file = text("c.csv", "From;To\n" + "".join(f"{old};{new},0\n" for old, new in table.items()))
    assert [load_recoding(source).pairs for source in (typed, file, table)] == [table] * 3


@pytest.mark.parametrize(
    "typed", ["1=2,1=3", "1", "=2", "1=", "a=b", "1=2.5", "5-1=2", "1=2;3=4", "0-99999999=1"]
)
def test_a_faulty_recoding_is_refused(typed):
    with pytest.raises(InputError):
        load_recoding(typed)


def test_codes_may_be_ranges():
    assert parse_codes("0, 7-9,-1,255.0") == [0, 7, 8, 9, -1, 255]
    assert load_recoding("1-3=0").pairs == {1: 0, 2: 0, 3: 0}


@given(
    st.text('0123456789=,;-.#e\t\n" acdfmnort', max_size=40),
    st.sampled_from(["", "code,name\n", "from,to\n"]),
)
def test_any_text_gives_whole_codes_or_a_clear_error(junk, header):
    file = text("t.csv", header + junk)
    for parse in (
        lambda: load_recoding(junk).pairs,
        lambda: load_recoding(file).pairs,
        lambda: load_legend(file).legend.names,
        lambda: parse_codes(junk),
    ):
        with suppress(InputError):
            assert all(type(code) is int for code in parse())


def dbf(rows, encoding="cp1252"):
    fields = [("Count", 6), ("Value", 6), ("Class_Name", 12), ("Red", 5), ("Green", 5), ("Blue", 5)]
    head = struct.pack(
        "<B3xIHH20x", 3, len(rows), 33 + 32 * len(fields), 1 + sum(w for _, w in fields)
    )
    head += b"".join(
        struct.pack("<11sc4xB15x", name.encode(), b"C", width) for name, width in fields
    )
    cells = (
        b" "
        + b"".join(str(c).encode(encoding).ljust(w) for c, (_, w) in zip(row, fields, strict=True))
        for row in rows
    )
    return head + b"\r" + b"".join(cells)


def attribute_table(rows):
    fields = "".join(
        f"<FieldDefn><Name>{n}</Name><Usage>0</Usage></FieldDefn>" for n in ("VALUE", "Cover")
    )
    cells = "".join(f'<Row index="{i}"><F>{v}</F><F>{n}</F></Row>' for i, (v, n) in enumerate(rows))
    return f"<GDALRasterAttributeTable>{fields}{cells}</GDALRasterAttributeTable>"


PAM = '<PAMDataset><PAMRasterBand band="1">{}</PAMRasterBand></PAMDataset>'
SIDECARS = {
    "r.tif.aux.xml": PAM.format(
        "<CategoryNames><Category/><Category>Água</Category>"
        "<Category>Unseen</Category><Category>Mata</Category></CategoryNames>"
    ).encode(),
    "r.aux.xml": PAM.format(attribute_table([(3, "Mata"), (1, "Água")])).encode(),
    "r.tif.vat.dbf": dbf([(9, 3, "Mata", 0, 1, 0), (9, 1, "Água", 0, 0, 0.5)]),
    "r.qml": '<qgis><colorPalette><paletteEntry value="3" label="Mata" color="#00ff00"/>'
    '<paletteEntry value="1" label="Água" color="#000080"/></colorPalette></qgis>'.encode(),
}


@pytest.mark.parametrize("name", SIDECARS)
def test_side_cars_name_classes_by_value_and_add_none(name, here):
    file = tif("r.tif", [[1, 3]])
    (here / name).write_bytes(SIDECARS[name])
    counts = count(reference=file, predicted=[[1, 3]])
    assert (counts.classes, counts.names) == ((1, 3), ("Água", "Mata"))
    assert counts.legend.colours == ({} if "xml" in name else {1: "#000080", 3: "#00ff00"})
    assert count(reference=file, predicted=[[1, 3]], reference_recode="1=3,3=1").names == ("1", "3")
    assert count(reference=[1], predicted=[3], legend=name).legend.name(3) == "Mata"


@given(st.sampled_from(list(SIDECARS)), st.integers(0, 400), st.binary(max_size=3), st.booleans())
def test_a_damaged_side_car_gives_names_or_a_clear_error(here, name, at, junk, cut):
    whole = SIDECARS[name]
    (here / name).write_bytes(whole[:at] + junk + (b"" if cut else whole[at + len(junk) :]))
    with suppress(InputError):
        assert all(isinstance(label, str) for label in read_sidecar(here / name, []).names.values())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_dbase_table_that_states_no_encoding_keeps_its_names(encoding, here):
    (here / "r.vat.dbf").write_bytes(dbf([(9, 1, "Água – 2", 0, 0, 0)], encoding))
    assert read_sidecar(here / "r.vat.dbf", []).names == {1: "Água – 2"}


def test_a_damaged_side_car_costs_only_the_names():
    text("r.qml", "<qgis")
    assert has_note(count(reference=tif("r.tif", [[1]]), predicted="r.tif"), "r.qml", "damaged")


def test_side_cars_that_disagree_on_a_code_stop(here):
    (here / "r.tif.vat.dbf").write_bytes(dbf([(9, 1, "Mata", 0, 0, 0)]))
    (here / "p.tif.vat.dbf").write_bytes(dbf([(9, 2, "Mata", 0, 0, 0)]))
    with pytest.raises(InputError, match=r"other codes .* Mata.* 2=1"):
        count(reference=tif("r.tif", [[1]]), predicted=tif("p.tif", [[2]]))


CLASSES = {
    "ade20k": 150,
    "cityscapes": 19,
    "corine": 44,
    "dynamic-world": 9,
    "esri": 11,
    "isprs": 6,
    "loveda": 7,
    "nlcd": 20,
    "voc": 21,
    "worldcover": 11,
}


def test_the_presets_are_whole_and_listed_in_the_help():
    assert {name: len(load_legend(name).legend.classes) for name in preset_names()} == CLASSES
    assert all(name in declared(Classes)["legend"].help for name in CLASSES)
    with pytest.raises(InputError, match="neither a file nor one of ade20k"):
        load_legend("citiscapes")


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - {"dynamic-world", "loveda"}))
def test_a_predicted_ignored_code_is_a_miss_under_every_preset(name):
    legend = load_legend(name).legend
    first, ignored = legend.classes[0], min(legend.ignore)
    counts = count(
        reference=[first, first, ignored], predicted=[first, ignored, first], legend=name
    )
    assert (pairs(counts), counts.classes) == (
        {(first, first): 1, (first, None): 1},
        legend.classes,
    )


def test_loveda_has_a_coding_for_each_side_and_counts_absent_classes_as_zero():
    result = segeval.metrics(count(reference=[0, 1, 7], predicted=[3, 0, 6], legend="loveda"))
    assert result["mean_iou"] == pytest.approx(2 / 7)
    assert has_note(result, "count as 0", "1.0000")
    with pytest.raises(
        InputError, match=r"code 7, which the coding 'loveda-zero-based' lacks.*none"
    ):
        count(reference=[1, 7], predicted=[1, 7], legend="loveda")
    assert pairs(count(reference=[7], predicted=[7], legend="loveda", predicted_recode="none")) == {
        (7, 7): 1
    }


@pytest.mark.parametrize(("name", "mean"), [("ade20k", 2 / 150), ("voc", 1)])
def test_absent_classes_follow_the_scorer(name, mean):
    assert segeval.metrics(count(reference=[1, 2], predicted=[1, 2], legend=name))[
        "mean_iou"
    ] == pytest.approx(mean)


def test_corine_grid_codes_and_isprs_colours():
    counts = count(
        reference=[111, 523, 523],
        predicted=[1, 44, 48],
        legend="corine",
        predicted_recode="corine-grid",
    )
    assert pairs(counts) == {(111, 111): 1, (523, 523): 1, (523, None): 1}
    mask = png("r.png", [[(255, 255, 255), (0, 0, 255), (255, 0, 0), (0, 0, 0)]])
    counts = count(reference=mask, predicted=[[1, 2, 1, 1]], legend="isprs", exclude_from_mean=6)
    assert (pairs(counts), left_out(counts)) == ({(1, 1): 1, (2, 2): 1, (6, 1): 1}, {"ignored": 1})
    result = segeval.metrics(counts)
    assert (result["mean_iou"], result["mean_iou_classes"], result["accuracy"]) == (0.75, 2, 2 / 3)


@pytest.mark.parametrize("train_ids", [False, True])
def test_cityscapes_matches_its_official_scorer(train_ids, here, monkeypatch):
    from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as official
    from cityscapesscripts.helpers.labels import id2label

    settings = {
        "evalInstLevelScore": False,
        "evalPixelAccuracy": False,
        "quiet": True,
        "exportFile": str(here / "out.json"),
    }
    for name, value in settings.items():
        monkeypatch.setattr(official.args, name, value)
    to_train = np.array([id2label[code].trainId for code in range(34)], np.uint8)
    truths, guesses = [], []
    for seed in range(3):
        truth = patches(seed, (40, 60), 31)  # three classes are absent
        guess, stem = spoiled(truth, seed, 0.3), f"ulm_{seed:06}_000019"
        truths.append(png(f"gt/ulm/{stem}_gtFine_labelIds.png", truth))
        png(f"gt/ulm/{stem}_gtFine_instanceIds.png", truth)
        guesses.append(png(f"official/{stem}.png", guess))
        png(f"ours/{stem}_leftImg8bit.png", to_train[guess] if train_ids else guess)
    theirs = official.evaluateImgLists(guesses, truths, official.args)
    recode = "cityscapes-train" if train_ids else None
    counts = count(reference="gt", predicted="ours", legend="cityscapes", predicted_recode=recode)
    ours = segeval.metrics(counts)
    assert counts.unclassified().sum() > 0
    np.testing.assert_allclose(
        ours["iou"], [theirs["classScores"][name] for name in counts.names], rtol=1e-12
    )
    assert ours["mean_iou"] == pytest.approx(theirs["averageScoreClasses"])
