"""The options that only the command has. In Python, functions and `Source` do their jobs."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from segeval.options import REQUIRED, Option, Section
from segeval.options.reading import PER_SOURCE
from segeval.options.text import FullText, TextOptions
from segeval.text import listing

OwnOption = tuple[str, tuple[str, object]]  # a map, and one of its options with the value


def own_option(text: str) -> tuple[str, object]:
    key, _, value = text.partition("=")
    if key not in (keys := [*PER_SOURCE, "field"]) or not value:
        raise ValueError(f"'{text}' is not KEY=VALUE with one of the keys {listing(keys, 12)}")
    parse = PER_SOURCE[key].parse if key in PER_SOURCE else None
    return key, parse(value) if callable(parse) else value


class EachMap(TypedDict, total=False):
    own_options: Annotated[
        Sequence[OwnOption] | None,
        Option(
            Section.READING,
            "Give one map its own recode, nodata, band, threshold, glob, values or field, as in "
            "--for esri band=2. It may be repeated.",
            "MAP KEY=VALUE",
            (str, own_option),
            flag="for",
            repeats=True,
        ),
    ]


class MatrixRows(TypedDict, total=False):
    rows: Annotated[
        Literal["reference", "predicted"],
        Option(Section.READING, "Which side the table's rows are.", default=REQUIRED),
    ]


_FORMAT = Option(Section.OUTPUT, "How to print results.", default="table")


class Printing(TextOptions, total=False):
    format: Annotated[Literal["table", "json", "csv", "markdown", "latex"], _FORMAT]


class PrintingAmounts(FullText, total=False):
    """For a result that has no scores."""

    format: Annotated[Literal["table", "json", "csv", "markdown", "latex"], _FORMAT]


class PrintingFacts(FullText, total=False):
    format: Annotated[Literal["table", "json", "markdown", "latex"], _FORMAT]


class ReportFile(TypedDict, total=False):
    report: Annotated[
        str | None,
        Option(Section.OUTPUT, "Write a report with figures, as one HTML file.", "FILE.html"),
    ]


class ReportAsOutput(TypedDict, total=False):
    report: Annotated[
        str,
        Option(
            Section.OUTPUT, "The report to write.", "FILE.html", default=REQUIRED, flag="output"
        ),
    ]


class TablesFile(TypedDict, total=False):
    tables: Annotated[
        str | None,
        Option(
            Section.OUTPUT, "Write every table, as a workbook or as CSV files.", "FILE.xlsx|FOLDER"
        ),
    ]


class LayerFile(TypedDict, total=False):
    layer: Annotated[
        str | None,
        Option(Section.OUTPUT, "Write the zones, tiles or points with their results.", "FILE.gpkg"),
    ]


class SavedRunFile(TypedDict, total=False):
    save: Annotated[
        str | None,
        Option(
            Section.OUTPUT,
            "Save the counts. That file can then stand in for the rasters.",
            "RUN.nc",
        ),
    ]


class RasterFiles(TypedDict, total=False):
    error_map: Annotated[
        str | None,
        Option(
            Section.OUTPUT, "Write where a map is right, and what it confused.", "FILE.tif|FOLDER"
        ),
    ]
    tile_map: Annotated[
        str | None,
        Option(
            Section.OUTPUT, "Write a pixel for each tile, and a band for each metric.", "FILE.tif"
        ),
    ]


class Files(ReportFile, TablesFile, LayerFile, SavedRunFile, RasterFiles):
    """Every file that a verb may write from its result."""
