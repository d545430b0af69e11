"""The result of `segeval estimate`."""

from collections.abc import Iterator, Sequence
from functools import partial

from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, Folded, Heading, Row, prose, table
from segeval.output.choice import (
    shown_class_metrics,
    shown_metrics,
    statistics_of,
    titled,
    value_of,
)
from segeval.output.documents import Document
from segeval.output.sample_documents import is_only_a_range
from segeval.output.verdicts import challengers, explain_difference
from segeval.output.views.comparison import against_baseline
from segeval.output.views.olofsson import Rounding, by_map_class, olofsson_tables
from segeval.output.views.parts import amount_cell, class_cells, marked
from segeval.output.words import interval_title, rounded, rounded_area, title
from segeval.stats.registry import HEADLINES
from segeval.text import percent, plural

_TITLES = {
    "area": "Area, in the strata's units",
    "precision": "Precision (user's)",
    "recall": "Recall (producer's)",
    "change_precision": "Precision (user's)",
    "change_recall": "Recall (producer's)",
    "change_area": "Area, in the strata's units",
    "change_area_ha": "Area, ha",
}


def layout(document: Document) -> Iterator[Block]:
    for entry in challengers(document):
        yield prose(*explain_difference(entry, document))
    for entry in document["maps"]:
        yield Heading(f"{entry['name']}: from {describe_sample(document)}")
        yield from overall_estimates(entry, document)
        if "change" in entry:
            yield from change_estimates(entry)
        yield from olofsson_tables(entry)
        yield from by_map_class("Sample matrix, in points", entry, entry["matrix"]["counts"])
        yield Heading("Each class with its standard errors")
        yield from area_estimates(entry)
        yield from accuracy_estimates(entry, document)
        yield from zone_estimates(entry)
    yield strata_table(document)
    for entry in challengers(document):
        yield from against_baseline(entry, document)


def describe_sample(document: Document) -> str:
    design, entry = (
        "simple random" if document["design"] == "simple" else "stratified",
        document["maps"][0],
    )
    points = plural(entry["pixels"]["scored"], "point")
    plots = plural(sum(int(stratum["samples"]) for stratum in entry["strata"]), "plot")
    units = f"{plots} with {points}" if document["sampling_unit"] == "plot" else points
    return f"a {design} sample of {units}"


def overall_estimates(entry: Document, document: Document, more: Sequence[str] = ()) -> list[Block]:
    rows: list[Row] = []
    for metric in shown_metrics(document, [*HEADLINES, "majority_baseline", *more]):
        errors = statistics_of(entry["intervals"], metric)
        cells = dict(_cells(entry, rounded, value_of(entry, metric), errors))
        if is_only_a_range(entry, metric.name):
            cells |= {"Estimate": "-", "SE": "-"}
        rows.append({"": titled(document, metric)} | cells)
    if rows and entry["coverage"] < 1:
        coverage = {"": "Coverage of the points", "Estimate": percent(entry["coverage"])}
        rows.append(dict.fromkeys(rows[0], "") | coverage)
    return [table(rows)] if rows else []


def area_estimates(entry: Document) -> list[Block]:
    return [_areas(entry), _by_class(entry, "proportion")]


def _areas(entry: Document) -> Block:
    per_class = entry["per_class"]
    area = "area_ha" if "area_ha" in per_class else "area"
    return _by_class(entry, area, _area_rounding(entry), per_class.get("mapped_area_ha"))


def _area_rounding(entry: Document) -> Rounding:
    """Beside standard errors even the largest areas keep a decimal place."""
    total = entry["per_class"].get("area_ha", entry["per_class"]["area"]).sum()
    return partial(rounded_area, total=min(total, 100))


def zone_estimates(entry: Document) -> Iterator[Block]:
    """The accuracy of each zone that has points, and then its areas or its change."""
    if not (zones := [entry | zone for zone in entry.get("units", ()) if zone["scored"]]):
        return
    yield Heading(f"{entry['name']} by zone")
    for metric in ("mice", "accuracy"):
        rows: Iterator[Row] = (
            {
                f"{title(metric)} in": str(zone["zone"]),
                "Points": amount_cell(zone["scored"]),
                **_cells(
                    zone, rounded, zone["overall"][metric], zone["intervals"]["overall"][metric]
                ),
            }
            for zone in zones
        )
        yield table(rows, sortable=True)
    areas: list[Block] = []
    for zone in zones:  # a change map has too many transitions to list for each
        areas += (
            Heading(str(zone["zone"])),
            *(change_estimates(zone) if "change" in zone else [_areas(zone)]),
        )
    yield Folded("The areas of each zone", areas)


def change_estimates(entry: Document) -> Iterator[Block]:
    """What a sample of a change map says of change as a whole, and of each cover."""
    overall, errors = entry["overall"], entry["intervals"]["overall"]
    as_area = _area_rounding(entry)
    yield table(
        {
            "Change": _TITLES[name],
            **_cells(entry, as_area if "area" in name else rounded, value, errors[name]),
        }
        for name, value in overall.items()
        if name.startswith("change_")
    )
    for name, values in entry["change"]["per_class"].items():
        rows = zip(entry["change"]["names"], values, strict=True)
        header = title(name).replace(" ha", ", ha")
        yield table(
            {header: str(cover), **_cells(entry, as_area, own["value"], own)} for cover, own in rows
        )


def accuracy_estimates(entry: Document, document: Document) -> list[Block]:
    usual = "precision", "recall", "precision_ice", "recall_ice"
    return [_by_class(entry, metric) for metric in shown_class_metrics(document, usual)]


def strata_table(document: Document) -> Block:
    units = f"{document['sampling_unit'].capitalize()}s"
    return table(
        {"Stratum": str(s["name"]), "Size": f"{s['size']:,.12g}", units: str(s["samples"])}
        for s in document["maps"][0]["strata"]
        if s["size"]
    )


def _by_class(
    entry: Document,
    metric: str,
    rounding: Rounding = rounded,
    mapped: Column | None = None,
) -> Block:
    values, errors = entry["per_class"][metric], entry["intervals"]["per_class"][metric]
    rows = (
        {_TITLES.get(metric, title(metric)): label}
        | ({} if mapped is None else {"Mapped": Cell(rounding(mapped[k], {}).value, mapped[k])})
        | dict(_cells(entry, rounding, values[k], {key: own[k] for key, own in errors.items()}))
        for k, label in enumerate(class_cells(entry))
        if entry["present"][k]
    )
    return table(rows, sortable=True)


def _cells(entry: Document, rounding: Rounding, value: float, errors: Document) -> Row:
    shown, se = rounding(value, errors), errors["se"]
    return {
        "Estimate": marked(Cell(shown.value, value), errors),
        "SE": Cell(rounding(se, {}).value, se),
        interval_title(entry["intervals"]): Cell(shown.span(), errors["low"]),
    }
