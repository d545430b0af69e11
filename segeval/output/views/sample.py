"""The result of `segeval sample`."""

from collections.abc import Iterator, Sequence

from segeval.output.blocks import Block, Cell, Heading, Row, prose, table
from segeval.output.documents import Document
from segeval.output.views.parts import amount_cell, area_cell, class_cells
from segeval.output.words import number
from segeval.text import and_listing, plural


def layout(document: Document, output: str | None, labels: Sequence[str]) -> Iterator[Block]:
    (entry,) = document["maps"]
    design = "simple random" if document["design"] == "simple" else "stratified"
    yield Heading(
        f"{entry['name']}: a {design} sample of {plural(entry['overall']['size'], 'point')}"
    )
    yield table(_rows(entry, is_simple=document["design"] == "simple"))
    yield prose(*_expectations(entry["overall"], document))
    if output is None:
        yield prose("This is only a plan. --output points.gpkg writes the points.")
    else:
        columns = and_listing(f"'{label}'" for label in labels)
        flags = "--before-field before " * ("before" in labels) + "--field reference"
        yield prose(
            f"The points are in {output}, drawn with seed {document['seed']}. Fill in their "
            f"{columns}, and give the file to segeval estimate with {flags}."
        )


def _rows(entry: Document, *, is_simple: bool) -> Iterator[Row]:
    hectares = entry["per_class"].get("mapped_area_ha")
    for k, label in enumerate(class_cells(entry)):
        own = {name: values[k] for name, values in entry["per_class"].items()}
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


def _expectations(overall: Document, document: Document) -> Iterator[str]:
    yield f"Expect a standard error of {number(overall['expected_accuracy_se'])} for accuracy."
    if document["target"] != "accuracy":
        share = number(overall["expected_se"], 5)
        yield f"For the {document['target']}, expect one of {share} as a share of the map."
    if (size := overall.get("formula_size", overall["size"])) < overall["size"]:
        yield f"The formula gives {size:,} points, and the allocation and its minimum take more."
    yield f"Margins are at {document['confidence'] * 100:g}%, and rest on --expected-accuracy."
