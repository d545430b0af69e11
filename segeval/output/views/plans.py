"""The result of `segeval sample`: how many points each stratum gets, and what to expect of them."""

from collections.abc import Iterator

from segeval.output.blocks import Block, Cell, Heading, Row, folded, prose, table
from segeval.output.views.parts import amount_cell, area_cell, class_cells
from segeval.output.views.samples import strata_table
from segeval.output.words import in_a_sentence, metric_text
from segeval.results import Entry, Result
from segeval.text import and_listing, listing, plural


def layout(result: Result) -> Iterator[Block]:
    entry, sample = result.first, result.sample
    design = "simple random" if sample.design == "simple" else "stratified"
    yield Heading(f"{entry.name}: a {design} sample of {plural(entry.value('size'), 'point')}")
    is_by_zone = len(entry.strata) > len(entry.classes.codes)
    corner = "Class" if is_by_zone or sample.design == "simple" else "Stratum"
    rows = _planned_rows(entry, corner, is_simple=sample.design == "simple")
    yield table(rows, caption=f"The sample of {entry.name}, and the margins to expect of it.")
    if is_by_zone:
        yield from folded("The strata", [strata_table(result)], if_room=True)
    yield prose(*_expectations(entry, result))
    if sample.output is None:
        yield prose("This is only a plan. --output points.gpkg writes the points.")
    else:
        columns = and_listing(f"'{label}'" for label in sample.label_columns)
        flags = f"--field {','.join(sample.label_columns)}"
        if list(sample.label_columns) == ["before", "reference"]:
            flags = "--before-field before --field reference"
        elif len(sample.label_columns) > 1:
            flags += " for dates, or those as --interpreters"
        yield prose(
            f"The points are in {sample.output}, drawn with seed {sample.seed}. Fill in their "
            f"{columns}, and give the file to segeval estimate with {flags}."
        )


def _planned_rows(entry: Entry, corner: str, *, is_simple: bool) -> Iterator[Row]:
    hectares = entry.scores.per_class.get("mapped_area_ha")
    for k, label in enumerate(class_cells(entry.classes)):
        own = {name: values[k] for name, values in entry.scores.per_class.items()}
        row: dict[str, Cell | str] = {corner: label}
        if hectares is None:
            row["Pixels"] = amount_cell(own["mapped_pixels"])
        else:
            row["Mapped,\nha"] = area_cell(hectares[k], hectares.sum())
        expected, margin = own["expected_precision"], min(own["precision_margin"], 1)
        of_area = own["relative_area_margin"]
        yield row | {
            "Likely\npoints" if is_simple else "Points": f"{own['expected_samples']:,.0f}",
            "User's accuracy\nto expect": " ± ".join(
                metric_text("precision", share, 2) for share in (expected, margin)
            ),
            "Margin of\nits area": "too wide" if of_area > 1 else f"± {of_area:.0%}",
        }


def _expectations(entry: Entry, result: Result) -> Iterator[str]:
    error = in_a_sentence("accuracy", entry.value("expected_accuracy_se"))
    yield f"Expect a standard error of {error} for the overall accuracy."
    if result.sample.target != "accuracy":
        share = in_a_sentence("prevalence", entry.value("expected_se"), 5)
        yield f"For the {result.sample.target}, expect one of {share} as a share of the map."
    if (more := entry.value("size") - (size := entry.value("formula_size"))) > 0:
        yield (
            f"At best, {size:,} points would reach the target. The plan has {more:,} more, as "
            "it gives small strata more than their share. For fewer points, lower "
            "--min-per-stratum or change --allocation."
        )
    margins = zip(entry.classes.names, entry.scores.per_class["relative_area_margin"], strict=True)
    if unknown := [name for name, margin in margins if margin > 1]:
        yield (
            f"These points cannot measure the area of {listing(unknown)}: the margin would be "
            "larger than the mapped area itself."
        )
    yield (
        f"Margins are at {result.method.confidence * 100:g}% confidence, and assume the "
        "--expected-accuracy."
    )
