"""Tables for people: in a terminal, as Markdown and as LaTeX."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from segeval.output.words import number
from tests.cli.test_outputs import COMMANDS, PAIR, TYPED_MATRIX
from tests.helpers import patches, run, run_json, spoiled, text, tif, workbook

pytestmark = pytest.mark.usefixtures("here")

NAMES = ["bare_soil_", "R&D &amp;", "50% cover", "a|b", "<b>1</b> m", r"\input{x} $^~#", "[*`é≥"]
LINES = {**COMMANDS, "inspect": ("inspect", PAIR[0], PAIR[2])}


def scene(names, maps=("[my]_map", "*b&")):
    truth = patches(0, (160, 160), len(names))
    workbook("legend.xlsx", classes=[("code", "name"), *enumerate(names)])
    paths = [tif(f"{name}.tif", spoiled(truth, n, 0.1 * n)) for n, name in enumerate(maps, 1)]
    return *paths, "--reference", tif("truth.tif", truth), "--legend", "legend.xlsx"


def rendered(markdown):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    return ElementTree.fromstring(f"<body>{page}</body>")


def compile_latex(body):
    if not shutil.which("pdflatex"):
        pytest.skip("There is no pdflatex on PATH")
    for packages in ("", r"\usepackage{graphicx}"):
        text(
            "t.tex", rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}"
        )
        line = ["pdflatex", "-halt-on-error", "-no-shell-escape", "t.tex"]
        result = subprocess.run(line, capture_output=True, stdin=subprocess.DEVNULL, timeout=90)
        assert result.returncode == 0, result.stdout[-900:]


@pytest.mark.parametrize("verb", ["evaluate", "compare", "reproducibility"])
def test_markdown_renders_every_name_as_it_was_typed(verb):
    page = rendered(run(verb, *scene(NAMES), "--format", "markdown", "--full").stdout)
    cells = {"".join(cell.itertext()) for cell in page.iter("td")}
    assert {f"{code} {name}" for code, name in enumerate(NAMES)} <= cells
    assert not {"b", "em", "a", "code", "s", "li"} & {element.tag for element in page.iter()}


def test_markdown_has_the_numbers_of_the_json():
    line = "evaluate", *scene(NAMES, ["map"])
    table = rendered(run(*line, "--format", "markdown").stdout).findall("table")[1]
    column = [cell.text for cell in table.iter("th")].index("IoU")
    shown = [float(row[column].text) for row in table.find("tbody")]
    assert shown == pytest.approx(run_json(*line)["maps"][0]["per_class"]["iou"], abs=5e-5)


def test_latex_compiles_with_any_names():
    body = run("compare", *scene(NAMES), "--format", "latex").stdout
    assert all(cell in body for cell in (r"bare\_soil\_", r"R\&D", r"50\% cover", "a$|$b", "$<$b"))
    compile_latex(body)


def test_latex_of_150_classes_is_cut_into_tables_that_fit_a_page():
    body = run(
        "evaluate", *scene([f"c{k}" for k in range(150)]), "--format", "latex", "--full"
    ).stdout
    tables = re.findall(r"\\begin\{tabular\}\{(\w+)\}(.*?)\\end", body, re.S)
    assert max(len(columns) for columns, _ in tables) <= 26
    assert max(rows.count("\\\\") for _, rows in tables) == 41
    compile_latex(body)


def test_every_verb_has_both_formats():
    text("m.csv", TYPED_MATRIX)
    for line in LINES.values():
        assert rendered(run(*line, "--format", "markdown").stdout).findall("table")
    compile_latex("\n".join(run(*line, "--format", "latex").stdout for line in LINES.values()))


@pytest.mark.parametrize("verb", ["evaluate", "compare", "reproducibility"])
@pytest.mark.parametrize(
    "stem", ["Tree cover, broadleaved, deciduous, closed to open", "常緑広葉樹林" * 5]
)
def test_long_names_keep_each_row_on_one_line_and_stay_distinct(verb, stem):
    maps = [f"{'a_long_name_of_a_model_' * 2}{n}{'_and_more' * 3}" for n in "ab"]
    printed = run(verb, *scene([f"{stem} ({k}%)" for k in range(4)], maps), "--full").stdout
    assert max(map(cell_len, printed.splitlines())) <= 80
    tables = [
        part.rpartition("─\n")[2].splitlines() for part in printed.split("\n\n") if "─" in part
    ]
    assert all(re.search(r"\d\.\d", row) for rows in tables for row in rows)
    assert any("…" in row and "(3%)" in row for rows in tables for row in rows)


@pytest.mark.parametrize(
    ("value", "sign", "expected"),
    [
        (-6e-07, "+", ">-0.0001"),
        (6e-07, "+", "<+0.0001"),
        (6e-07, "", "<0.0001"),
        (0.0, "+", "0.0000"),
        (1205, "", "1,205"),
        (1 - 1e-9, "", ">0.9999"),
        (-65536.2, "", "-65,536"),
        (np.nan, "", "-"),
    ],
)
def test_no_number_has_an_exponent_or_is_rounded_to_none_or_all(value, sign, expected):
    assert number(value, sign=sign) == expected
