"""Tables in the layouts that other tools write. All are synthetic."""

import zipfile

import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
from rasterio.transform import Affine

from segeval import InputError, count
from segeval.formats.legends.load import load_legend, load_recoding
from segeval.formats.matrices import read_matrix
from tests.helpers import has_note, pairs, refusal, run_json, text, tif, vector, workbook

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(params=["text", "workbook"])
def table(request):
    """Saves comma-separated text, as it is or as a sheet."""
    if request.param == "text":
        return lambda content, name="t": text(f"{name}.csv", content)
    return lambda content, name="t": workbook(f"{name}.xlsx", Data=content)


MATRICES = {
    "Orfeo": (
        "#Reference labels (rows):10,20\n#Produced labels (columns):10,20\n50,6\n4,40",
        [10, 20],
    ),
    "ArcGIS": (
        "OID_,ClassValue,C_1,C_7,Total,U_Accuracy,Kappa\n1,C_1,50,6,56,0.8929,0\n2,C_7,4,40,44,0.9091,0\n"
        "3,Total,54,46,100,0,0\n4,P_Accuracy,0.9259,0.8696,0,0.9,0\n5,Kappa,0,0,0,0,0.7981",
        [1, 7],
    ),
    "AcATaMa": (
        "Results\n\n1) Error matrix:\n,,Validation\n"
        ",,1 (Oak),4 (Maize),Total,User's accuracy,Total class area (ha),Wi\n"
        "Thematic map,1,50,6,56,0.89286,700.0,0.7\n,4,4,40,44,0.90909,300.0,0.3\n"
        ",Total,54,46,100,,1000.0\n"
        ",Producer's accuracy,0.92593,0.86957,,0.9\n\n2) Estimated area proportion:\n,,Validation\n"
        ",,1 (Oak),4 (Maize),Wi\nThematic map,1,0.625,0.075,0.7\n"
        ",4,0.02727,0.27273,0.3\n,total,0.65227,0.34773",
        [1, 4],
    ),
    "a comment": ("# rows are one side,columns the other\n0050,0006\n0004,0040", [1, 2]),
    "prefixes": (",Pred_Oak,Pred_Maize\nTrue_Oak,50,6\nTrue_Maize,4,40", [1, 2]),
    "Earth Engine": ('system:index,matrix,.geo\n0,"[[0, 0, 0], [0, 50, 6], [0, 4, 40]]",', [1, 2]),
    "pairs": (
        "ErrMatrixCode,Reference,Classified,PixelSum\n1,1,1,50\n2,1,2,6\n3,2,1,4\n4,2,2,40",
        [1, 2],
    ),
    "pairs from R": (
        '"","Prediction","Reference","Freq"\n1,3,3,50\n2,5,3,6\n3,3,5,4\n4,5,5,40',
        [3, 5],
    ),
    "totals first": (",Ogółem,Las,Pole\nOgółem,100,54,46\nLas,56,50,6\nPole,44,4,40", [1, 2]),
    "errors": (",Wald,Feld,Fehler\nWald,50,6,6\nFeld,4,40,4\nFehler,4,6,10", [1, 2]),
    "errors in percent": (
        ",Wald,Feld,Fehler\nWald,50,6,10.7\nFeld,4,40,9.1\nFehler,7.4,13.0,10",
        [1, 2],
    ),
    "R with NA": (",1,2,NA\n1,50,6,3\n2,4,40,2\nNA,1,1,300", [1, 2]),
    "totals not calculated": (",a,b,Total\na,50,6,0\nb,4,40,0\nTotal,0,0,0", [1, 2]),
    "panels": (
        "Class,a\na,50\nb,4\nTotal,54\n\nClass,b,Total\na,6,56\nb,40,44\nTotal,46,100",
        [1, 2],
    ),
    "observations": ("reference,predicted,observations\n1,1,50\n1,2,6\n2,1,4\n2,2,40", [1, 2]),
    "Combine": (
        "OID_,Value,Count,lc2010,lc2020\n1,1,50,1,1\n2,2,6,1,2\n3,3,4,2,1\n4,4,40,2,2",
        [1, 2],
    ),
    "pandas margins": ("row_0,0,1,All\n0,50,6,56\n1,4,40,44\nAll,54,46,100", [0, 1]),
    "margins in Finnish": (
        "Luokka,Metsä,Pelto,Yhteensä,Käyttäjän tarkkuus\nMetsä,50,6,56,89.3\nPelto,4,40,44,90.9\n"
        "Yhteensä,54,46,100\nTuottajan tarkkuus,92.6,87.0",
        [1, 2],
    ),
}


@pytest.mark.parametrize("tool", MATRICES)
def test_the_counts_are_found_in_a_matrix(tool, table):
    content, codes = MATRICES[tool]
    matrix = read_matrix(table(content), "reference")
    assert (matrix.cells, matrix.codes) == ([[50, 6], [4, 40]], codes)


def test_axes_with_different_classes_are_united():
    content = "#Reference labels (rows):20,30\n#Produced labels (columns):10,20,30\n4,50,1\n2,3,40"
    (found,) = run_json("matrix", text("m.csv", content), "--rows", "reference")["maps"]
    assert (found["classes"], found["matrix"]["counts"]) == (
        [10, 20, 30],
        [[0, 0, 0], [4, 50, 1], [2, 3, 40]],
    )
    assert "--rows reference" in refusal("matrix", "m.csv", "--rows", "predicted")


def test_a_list_of_pairs_says_what_was_taken_whatever_the_rows():
    file = text("m.csv", MATRICES["pairs"][0])
    results = [run_json("matrix", file, "--rows", rows) for rows in ("reference", "predicted")]
    assert results[0]["maps"] == results[1]["maps"]
    assert any("'PixelSum' holds the counts" in note for note in results[0]["notes"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (",a,b\na,5,1\nb,2,6\n\n,a,b\na,7,1\nb,2,9", "several matrices"),
        ("ref,map,plot,year\n1,1,40,2020\n1,2,7,2021\n2,2,9,2020", "may or may not be the count"),
    ],
)
def test_what_can_be_read_two_ways_is_refused(content, words, table):
    with pytest.raises(InputError, match=words):
        read_matrix(table(content), "reference")


LEGENDS = {
    "QGIS": "# colour map\nINTERPOLATION:EXACT\n"
    "0,0,0,0,255,background\n1,200,30,30,255,roof\n2,20,90,220,255,pond",
    "CVAT": "# label:color_rgb:parts:actions\n"
    "background:0,0,0::\nroof:200,30,30::\npond:20,90,220::",
    "class_dict": "name,r,g,b\nbackground,0,0,0\nroof,200,30,30\npond,20,90,220",
    "CamVid": "0 0 0\tbackground\n200 30 30\troof\n20 90 220\tpond",
    "Roboflow": "Pixel Value, Class\n0, background\n1, roof\n2, pond",
    "names": "background\nroof\npond",
    "labelme": "__ignore__\nbackground\nroof\npond",
    "German": "Bezeichnung,Farbe,Anzahl,Wert\n"
    "background,#000000,7,0\nroof,#c81e1e,9,1\npond,#145adc,3,2",
}


@pytest.mark.parametrize("tool", LEGENDS)
def test_codes_names_and_colours_are_found_in_a_legend(tool, table):
    notes = []
    legend = load_legend(table(LEGENDS[tool]), notes).legend
    assert legend.names == {0: "background", 1: "roof", 2: "pond"}
    has_colours = tool not in ("Roboflow", "names", "labelme")
    assert legend.colours == ({0: "#000000", 1: "#c81e1e", 2: "#145adc"} if has_colours else {})
    assert any("numbered from 0" in str(note) for note in notes) == (
        tool not in ("QGIS", "Roboflow", "German")
    )


def test_commas_in_titles_and_decimals_do_not_hide_the_semicolons():
    content = "Cover, 2021\nSource, survey\ncode;name\n1,0;Oak\n2,0;Maize"
    assert load_legend(text("l.csv", content)).legend.names == {1: "Oak", 2: "Maize"}


@pytest.mark.parametrize("names", ["≥ 5 m,°C", "Лес,Île"])
def test_sound_utf_8_is_never_taken_for_another_encoding(names):
    assert [
        *load_legend(text("l.txt", names.replace(",", "\n"))).legend.names.values()
    ] == names.split(",")


@pytest.mark.parametrize(
    "content",
    [
        "from,to\nB11,1\nC10,2",
        "LC1,class\nB11,1\nC10,2",
        "new,old,meaning\n1,B11,wheat\n2,C10,oak",
        "B11,1\nC10,2",
    ],
)
def test_a_crosswalk_may_start_from_text(content, table):
    assert load_recoding(table(content)).labels == {"b11": 1, "c10": 2}


def test_a_workbooks_sheet_is_named_or_is_the_one_that_fits():
    matrix = ",a,b\na,5,1\nb,2,6"
    file = workbook("w.xlsx", About="Made in March", First=matrix, Second=matrix.replace("5", "9"))
    assert read_matrix(f"{file}:second", "reference").cells[0] == [9, 1]
    for source, words in (
        (file, "w.xlsx:First, w.xlsx:Second"),
        (f"{file}:Third", "About, First, Second"),
    ):
        assert words in refusal("matrix", source, "--rows", "reference")
    found = read_matrix(workbook("w.xlsx", About="Made in March", First=matrix), "reference")
    assert "no other sheet (About)" in str(found.notes[0])


def test_one_far_cell_in_a_workbook_is_refused():
    with pytest.importorskip("xlsxwriter").Workbook("w.xlsx") as book:
        book.add_worksheet().write("XFD1000000", 1)
    assert "10,000,000 cells" in refusal("matrix", "w.xlsx", "--rows", "reference")


@pytest.mark.parametrize(
    "sizes",
    [
        "Class,Area\nMaize,300\nOak,700",
        "Oak,Maize\n700,300",
        "Stratum,Samples,Pixels\nOak,50,7000\nMaize,50,3000\nTotal,100,10000",
        "Oak,0.7\nMaize,0.3",
        "id,class,area\n1,2,300\n2,1,700",
        "stratum,N_h,n_h\n1,700,50\n2,300,50",
    ],
)
def test_stratum_sizes_may_be_a_table(sizes, table):
    matrix = table("Map,Oak,Maize\nOak,45,5\nMaize,10,40", "m")
    (found,) = run_json("matrix", matrix, "--rows", "predicted", "--strata-sizes", table(sizes))[
        "maps"
    ]
    assert found["overall"]["accuracy"] == pytest.approx(0.7 * 0.9 + 0.3 * 0.8)


def test_a_class_that_the_map_never_uses_needs_no_size(table):
    samples = table("map,ref\n" + "1,1\n" * 4 + "1,3\n" + "2,2\n" * 5)
    options = ["--field", "ref", "--predicted-field", "map", "--strata-sizes", "1=700,2=300"]
    (found,) = run_json("estimate", "--samples", samples, *options)["maps"]
    assert found["per_class"]["area"] == pytest.approx([560, 300, 140])


MAP = np.repeat([[1], [2]], 5, axis=1).astype("u1")
DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 1)}
POINTS = [(10.005 + col / 100, 0.995 - row / 100, row + 1) for row in range(2) for col in range(5)]
POINTS[0] = (*POINTS[0][:2], 2)


def accuracy(samples, *options, map=None):
    map = map or tif("map.tif", MAP, **DEGREES)
    return run_json("estimate", map, "--samples", samples, "--field", "cover", *options)["maps"][0][
        "overall"
    ]["accuracy"]


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("system:index,cover,.geo", '0,{c},"{{""type"":""Point"",""coordinates"":[{x},{y}]}}"', []),
        ("location_srs,location_y,location_x,cover", "EPSG:4326,{y},{x},{c}", []),
        ("WKT,cover", "POINT ({x} {y}),{c}", []),
        ("a,b,cover", "{y},{x},{c}", ["--x-field", "b", "--y-field", "a"]),
        ("x,y,cover", "{x},{y},{c} - Class {c}x", []),
        ("x,y,cover\n10.015,0.995,NA", "{x},{y},{c}", []),
        ("x,y,cover", "{x},{y},B1{c}", ["--reference-recode", "B11=1,B12=2"]),
    ],
)
def test_points_are_found_in_a_table(header, row, options, table):
    pytest.importorskip("shapely")
    samples = table("\n".join([header, *(row.format(x=x, y=y, c=c) for x, y, c in POINTS)]))
    assert accuracy(samples, "--crs", "EPSG:4326", *options) == pytest.approx(0.9)


def test_two_pairs_of_coordinates_are_refused():
    samples = text("s.csv", "plot_lon,plot_lat,gps_lon,gps_lat,cover\n10,1,10,1,1")
    assert "--x-field" in refusal(
        "estimate", tif("m.tif", MAP), "--samples", samples, "--field", "cover"
    )


@pytest.mark.parametrize("kind", ["kml", "zip"])
def test_points_may_be_kml_or_a_zipped_shapefile(kind, here):
    x, y, cover = np.transpose(POINTS)
    file = vector(
        "p.shp" if kind == "zip" else "p.kml",
        pytest.importorskip("shapely").points(x, y),
        cover=cover.astype(int),
    )
    if kind == "zip":
        with zipfile.ZipFile(file := "points.zip", "w") as archive:
            for part in here.glob("p.*"):
                archive.write(part, f"survey/{part.name}")
    assert accuracy(file) == pytest.approx(0.9)


def test_envi_headers_name_their_classes():
    for name, labels in (("truth", [0, 0, 1, 2]), ("map", [1, 2, 1, 2])):
        np.array(labels, "u1").tofile(f"{name}.dat")
        text(
            f"{name}.hdr",
            "ENVI\nsamples = 4\nlines = 1\nbands = 1\n"
            "file type = ENVI Classification\ndata type = 1\n"
            "interleave = bsq\nbyte order = 0\nclasses = 3\n"
            "class names = {Unclassified, Oak, Maize}\n",
        )
    counts = count(reference="truth.dat", predicted="map.dat", as_is=True)
    assert counts.names == ("Unclassified", "Oak", "Maize")
    assert has_note(counts, "--ignore 0")
    assert pairs(count(reference="truth.dat", predicted="map.dat", ignore="Unclassified")) == {
        (1, 1): 1,
        (2, 2): 1,
    }


def test_an_attribute_table_inside_a_file_names_its_classes(here):
    rows = "".join(
        f'<Row index="{n}"><F>{name}</F></Row>' for n, name in enumerate(["", "Oak", "Maize"])
    )
    field = (
        '<FieldDefn index="0"><Name>Class_Names</Name><Type>2</Type><Usage>2</Usage></FieldDefn>'
    )
    table = f"<GDALRasterAttributeTable>{field}{rows}</GDALRasterAttributeTable>"
    tif("m.tif", MAP, **DEGREES)
    text(
        "m.tif.aux.xml", f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    )
    rasterio.shutil.copy("m.tif", "thematic.img", driver="HFA")
    (here / "thematic.img.aux.xml").unlink(missing_ok=True)
    lines = [f"{x},{y},{['Oak', 'Maize'][c - 1]}" for x, y, c in POINTS]
    samples = text("s.csv", "\n".join(["x,y,cover", *lines]))
    assert accuracy(samples, "--crs", "EPSG:4326", map="thematic.img") == pytest.approx(0.9)


def test_cf_flags_name_their_classes():
    flags = {"flag_values": np.array([1, 2], "u1"), "flag_meanings": "tree_cover open_water"}
    labels = xr.DataArray(
        MAP, {"y": [1.5, 0.5], "x": np.arange(5) + 0.5}, ("y", "x"), "lccs", flags
    )
    labels.to_netcdf("m.nc", engine="h5netcdf")
    for source in (labels, "m.nc"):
        assert count(reference=source, predicted=source).names == ("tree cover", "open water")


def test_a_dbase_table_is_in_the_encoding_that_its_cpg_names(here):
    raw = pytest.importorskip("pyogrio.raw")
    columns = [np.array([1, 2]), np.array(["Лес", "Вода"], object)]
    raw.write(
        "m.tif.vat.dbf",
        None,
        columns,
        ["Value", "Name"],
        driver="ESRI Shapefile",
        encoding="cp1251",
    )
    text("m.tif.vat.cpg", "ANSI 1251")
    assert count(reference=tif("m.tif", MAP), predicted="m.tif").names == ("Лес", "Вода")


def test_a_list_of_pairs_needs_its_counts_and_sets_aside_what_has_no_class():
    matrix = read_matrix(text("m.csv", "ref,map,count\n1,1,5\n1,2,1\n2,2,7\nNA,2,3"), "reference")
    assert (matrix.cells, "line 5 lacks a class" in str(matrix.notes)) == ([[5, 1], [0, 7]], True)
    with pytest.raises(InputError, match="no counts under 'count'"):
        read_matrix(text("m.csv", "ref,map,count\n1,1,\n1,2,\n2,2,"), "reference")


def test_prose_and_totals_are_no_part_of_a_legend():
    file = workbook(
        "l.xlsx",
        About="Made in March\nby the survey",
        Classes="name,r,g,b\na,1,2,3\nb,4,5,6\nTotal,5,7,9",
    )
    assert load_legend(file).legend.names == {0: "a", 1: "b"}


def test_a_report_in_fixed_columns_may_have_spaces_in_its_names():
    report = "Accuracy = (90/100)\n\nClass  Water  Bare soil\nWater  50  6\nBare soil  4  40"
    matrix = read_matrix(text("m.txt", report), "predicted")
    assert (matrix.cells, matrix.names) == ([[50, 6], [4, 40]], ["Water", "Bare soil"])


@pytest.mark.parametrize(
    "content",
    [
        "id,reference,predicted,comment,who\n1,1,1,haze,AB\n2,1,1,,AB\n3,1,2,,\n4,2,2,,AB",
        "id,reference,predicted,comment,who\n1,1,1\n2,1,1\n3,1,2\n4,2,2",
        "reference,predicted\n1,1\n1,1\n2,\n1,2\n2,2",
        "pixel_id,reference,predicted\n101,1,1\n5020,1,1\n7,1,2\n33,2,2",
        "map_id,ref_confidence,reference,predicted\n1,2,1,1\n2,1,1,1\n3,1,1,2\n4,1,2,2",
    ],
)
def test_a_line_for_each_sample(content):
    assert read_matrix(text("m.csv", content), "reference").cells == [[2, 1], [0, 1]]


def test_ranges_are_not_taken_for_pairs_nor_samples_for_sizes():
    with pytest.raises(InputError, match="lists ranges"):
        load_recoding(text("r.csv", "FROM,TO,OUT\n1,2,1\n3,3,3"))
    sizes = ["--strata-sizes", text("s.csv", "class,area_ha,count\n1,700,50\n2,300,50")]
    assert "several columns" in refusal(
        "matrix", text("m.csv", "45,5\n10,40"), "--rows", "predicted", *sizes
    )
