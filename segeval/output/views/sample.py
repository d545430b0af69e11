"""The result of `segeval sample`."""

from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, Heading, Row, prose, table
from segeval.output.views.parts import amount_cell, area_cell, class_cells
from segeval.output.words import number
from segeval.results import Entry, Result
from segeval.text import and_listing, plural


def layout(result: Result) -> Iterator[Block]:
    entry, sample = result.first, result.sample
    design = "simple random" if sample.design == "simple" else "stratified"
    yield Heading(f"{entry.name}: a {design} sample of {plural(entry.value('size'), 'point')}")
    yield table(_rows(entry, is_simple=sample.design == "simple"))
    yield prose(*_expectations(entry, result))
    if sample.output is None:
        yield prose("This is only a plan. --output points.gpkg writes the points.")
    else:
        columns = and_listing(f"'{label}'" for label in sample.label_columns)
        before = "--before-field before " if "before" in sample.label_columns else ""
        yield prose(
            f"The points are in {sample.output}, drawn with seed {sample.seed}. Fill in their "
            f"{columns}, and give the file to segeval estimate with {before}--field reference."
        )


def _rows(entry: Entry, *, is_simple: bool) -> Iterator[Row]:
    hectares = entry.scores.per_class.get("mapped_area_ha")
    for k, label in enumerate(class_cells(entry.classes)):
        own = {name: values[k] for name, values in entry.scores.per_class.items()}
        row: dict[str, Cell | str] = {"Class" if is_simple else "Stratum": label}
        if hectares is None:
            row["Pixels"] = amount_cell(own["mapped_pixels"])
        else:
            row["Mapped,\nha"] = area_cell(hectares[k], hectares.sum())
        accuracy = f"{own['expected_precision']:.2f} ± {min(own['precision_margin'], 1):.2f}"
        yield row | {
            "Likely\npoints" if is_simple else "Points": f"{own['expected_samples']:,.0f}",
            "User's accuracy\nto expect": accuracy,
            "Margin of\nits area": f"± {own['relative_area_margin']:,.0%}",
        }


def _expectations(entry: Entry, result: Result) -> Iterator[str]:
    yield f"Expect a standard error of {number(entry.value('expected_accuracy_se'))} for accuracy."
    if result.sample.target != "accuracy":
        share = number(entry.value("expected_se"), 5)
        yield f"For the {result.sample.target}, expect one of {share} as a share of the map."
    if (size := entry.value("formula_size")) < entry.value("size"):
        yield f"The formula gives {size:,} points, and the allocation and its minimum take more."
    yield f"Margins are at {result.method.confidence * 100:g}%, and rest on --expected-accuracy."
