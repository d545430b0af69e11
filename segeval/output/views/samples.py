"""A sample's plan, and its estimates with the tables that Olofsson et al. 2014 recommend."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import Block, Cell, DisplayTable, Folded, Heading, Row, prose, table
from segeval.output.verdicts import explain_difference
from segeval.output.views.comparison import against_baseline
from segeval.output.views.parts import amount_cell, area_cell, class_cells, marked, matrix_blocks
from segeval.output.words import (
    Rounded,
    amount_text,
    interval_title,
    number,
    rounded,
    rounded_area,
    title,
    titled,
)
from segeval.results import Classes, Entry, Result
from segeval.stats.scores import HEADLINES, ChosenMetric, Score
from segeval.text import and_listing, percent, plural

Rounding = Callable[[Score], Rounded]
_MOST_DISPUTED_LISTED = 20
_TITLES = {
    "area": "Area, in the strata's units",
    "precision": "Precision (user's)",
    "recall": "Recall (producer's)",
    "change_precision": "Precision (user's)",
    "change_recall": "Recall (producer's)",
    "change_area": "Area, in the strata's units",
    "change_area_ha": "Area, ha",
}


def layout(result: Result) -> Iterator[Block]:
    for entry in result.challengers:
        yield prose(*explain_difference(entry, result))
    for entry in result.entries:
        yield Heading(f"{entry.name}: from {describe_sample(result)}")
        yield from overall_estimates(entry, result)
        yield from change_estimates(entry)
        yield from olofsson_tables(entry)
        yield from _by_map_class("Sample matrix, in points", entry.classes, entry.matrix.counts)
        yield Heading("Each class with its standard errors")
        yield from area_estimates(entry)
        yield from accuracy_estimates(entry, result)
        yield from zone_estimates(entry)
    yield from interpreters(result)
    yield strata_table(result)
    yield from map(prose, describe_tolerance(result))
    for entry in result.challengers:
        yield from against_baseline(entry, result)


def level_layout(result: Result) -> Iterator[Block]:
    for entry in result.entries:
        yield Heading(f"{entry.name}: from {describe_sample(result)}")
        yield from overall_estimates(entry, result)
        yield from olofsson_tables(entry)
        yield from zone_estimates(entry)
    for entry in result.challengers:
        yield from against_baseline(entry, result)


def describe_tolerance(result: Result) -> Iterator[str]:
    if (radius := result.widths.get("tolerance")) is not None:
        within = plural(cast(float, radius), "pixel")
        yield f"In a tolerant score, a point is right if its class is mapped within {within}."


def interpreters(result: Result, most: int = _MOST_DISPUTED_LISTED) -> Iterator[Block]:
    if (own := result.sample.interpreters) is None:
        return
    said = "No point has labels from two of them."
    if own.points:
        said = (
            f"Of {plural(own.points, 'point')} with two labels or more, all agree on "
            f"{percent(own.unanimous)}. Krippendorff's alpha is {number(own.alpha, 3)}."
        )
    yield Heading("The interpreters", [said])
    yield table(
        {
            "Pair": and_listing(names),
            "Points": amount_cell(points),
            "Agree": percent(share) if points else "-",
        }
        for names, points, share in own.pairs
    )
    rows = [
        [
            Cell(str(text or "-"))
            for text in (str(id), *labels, label, "tie" if is_tie else "majority")
        ]
        for id, labels, is_tie, label in own.disputed[:most]
    ]
    if rows:
        headers = ["Disputed point", *own.names, "Label", "By"]
        yield DisplayTable(headers, rows, words=range(len(headers)))
    if len(own.disputed) > most:
        yield prose(f"Not shown: {len(own.disputed) - most:,} more. --tables lists them all.")


def describe_sample(result: Result) -> str:
    design = "simple random" if result.sample.design == "simple" else "stratified"
    points = plural(result.first.account["total" if result.dates else "scored"], "point")
    plots = plural(sum(stratum.samples for stratum in result.first.strata), "plot")
    units = f"{plots} with {points}" if result.sample.sampling_unit == "plot" else points
    return f"a {design} sample of {units}"


def overall_estimates(entry: Entry, result: Result, more: Sequence[str] = ()) -> list[Block]:
    rows: list[Row] = []
    for metric in result.shown_metrics([*HEADLINES, "majority_baseline", *more]):
        cells = dict(_cells(entry, rounded, entry.scores[metric]))
        if entry.is_only_a_range(metric.name):
            cells |= {"Estimate": "-", "SE": "-"}
        rows.append({"": titled(result, metric)} | cells)
    if rows and entry.uncovered:
        coverage = {"": "Coverage of the points", "Estimate": percent(1 - entry.uncovered)}
        rows.append(dict.fromkeys(rows[0], "") | coverage)
    return [table(rows)] if rows else []


def olofsson_tables(entry: Entry) -> Iterator[Block]:
    """Each class's accuracies and areas, and then the matrix with the map's classes in rows."""
    area, per_class, labels = (
        area_metric(entry),
        entry.scores.per_class,
        class_cells(entry.classes),
    )
    total = per_class[area].sum()
    in_units, as_share = partial(rounded_area, total=total), partial(rounded, places=2)

    def cell(metric: str, k: int, rounding: Rounding) -> Cell:
        return interval_cell(entry, ChosenMetric(metric, k), rounding)

    mapped, unit = per_class.get("mapped_area_ha"), ", ha" if area == "area_ha" else ""
    rows = (
        {
            "Class": labels[k],
            "User's\naccuracy": cell("precision", k, as_share),
            "Producer's\naccuracy": cell("recall", k, as_share),
            **(
                {
                    "Tolerant\nuser's": cell("tolerant_precision", k, as_share),
                    "Tolerant\nproducer's": cell("tolerant_recall", k, as_share),
                }
                if entry.tolerant_matrix
                else {}
            ),
            **({} if mapped is None else {"Mapped\narea, ha": area_cell(mapped[k], total)}),
            f"Estimated\narea{unit}": cell(area, k, in_units),
        }
        for k in entry.classes.shown
    )
    yield Heading(f"Accuracy and area, each with its {interval_title(entry.method)}")
    yield table(rows, sortable=True)
    yield from _by_map_class(
        "Population matrix, in proportions", entry.classes, entry.matrix.shares
    )


def interval_cell(entry: Entry, metric: ChosenMetric, rounding: Rounding) -> Cell:
    """A value with its interval, as papers print them."""
    score = entry.scores[metric]
    shown = rounding(score)
    text = shown.span("–") if entry.is_only_a_range(metric.name) else shown.with_ends("–")
    if entry.method.interval == "wald" and not math.isnan(score.low):
        places = len(shown.value.partition(".")[2])
        text = f"{shown.value} ± {amount_text(entry.method.margin_factor * score.se, places)}"
    return marked(Cell(text, score.value), thin=score.thin)


def _by_map_class(name: str, classes: Classes, cells: Column) -> Iterator[Block]:
    """A matrix as accuracy assessments print it: the map in rows, and with totals."""
    kept = classes.shown
    labels = Classes([classes.codes[k] for k in kept], [classes.names[k] for k in kept])
    shown = cells[np.ix_(kept, kept)].T
    return matrix_blocks(name, labels, shown, number, ("map", "reference"), with_totals=True)


def area_estimates(entry: Entry) -> list[Block]:
    return [_areas(entry), _by_class(entry, "proportion")]


def area_metric(entry: Entry) -> str:
    return "area_ha" if "area_ha" in entry.scores else "area"


def _areas(entry: Entry) -> Block:
    mapped = entry.scores.per_class.get("mapped_area_ha")
    return _by_class(entry, area_metric(entry), _area_rounding(entry), mapped)


def _area_rounding(entry: Entry) -> Rounding:
    """Beside standard errors even the largest areas keep a decimal place."""
    total = entry.scores.per_class[area_metric(entry)].sum()
    return partial(rounded_area, total=min(total, 100))


def zone_estimates(entry: Entry) -> Iterator[Block]:
    """The accuracy of each zone that has points, and then its areas or its change."""
    if not (zones := [zone for zone in entry.units if zone.scored]):
        return
    yield Heading(f"{entry.name} by zone")
    for metric in ("mice", "accuracy"):
        rows: Iterator[Row] = (
            {
                f"{title(metric)} in": zone.unit_name,
                "Points": amount_cell(zone.scored),
                **_cells(zone, rounded, zone.scores[metric]),
            }
            for zone in zones
        )
        yield table(rows, sortable=True)
    areas: list[Block] = []
    for zone in zones:  # a change map has too many transitions to list for each
        areas.append(Heading(zone.unit_name))
        areas += change_estimates(zone) if zone.change else [_areas(zone)]
    yield Folded("The areas of each zone", areas)


def change_estimates(entry: Entry) -> Iterator[Block]:
    """What a sample of a change map says of change as a whole, and of each cover."""
    if entry.change is None:
        return
    (covers, of_covers), as_area = entry.change, _area_rounding(entry)
    yield table(
        {
            "Change": _TITLES[name],
            **_cells(entry, as_area if "area" in name else rounded, entry.scores[name]),
        }
        for name in entry.scores.overall
        if name.startswith("change_")
    )
    for name in of_covers.per_class:
        rows = zip(covers, of_covers.of_classes(name), strict=True)
        header = title(name).replace(" ha", ", ha")
        yield table({header: cover, **_cells(entry, as_area, own)} for cover, own in rows)


def accuracy_estimates(entry: Entry, result: Result) -> list[Block]:
    usual = "precision", "recall", "precision_ice", "recall_ice"
    return [_by_class(entry, metric) for metric in result.shown_class_metrics(usual)]


def strata_table(result: Result) -> Block:
    units = "Plots" if result.sample.sampling_unit == "plot" else "Points"
    # A date may lack some labels, so each stratum shows the most that any has.
    most = np.max([[own.samples for own in entry.strata] for entry in result.entries], axis=0)
    return table(
        {"Stratum": str(name), "Size": f"{size:,.12g}", units: str(samples)}
        for (name, size, _), samples in zip(result.first.strata, most, strict=True)
        if size
    )


def _by_class(
    entry: Entry, metric: str, rounding: Rounding = rounded, mapped: Column | None = None
) -> Block:
    scores, labels = entry.scores.of_classes(metric), class_cells(entry.classes)
    rows = (
        {_TITLES.get(metric, title(metric)): labels[k]}
        | ({} if mapped is None else {"Mapped": _plain_cell(rounding, mapped[k])})
        | dict(_cells(entry, rounding, scores[k]))
        for k in entry.classes.shown
    )
    return table(rows, sortable=True)


def _cells(entry: Entry, rounding: Rounding, score: Score) -> Row:
    shown = rounding(score)
    return {
        "Estimate": marked(Cell(shown.value, score.value), thin=score.thin),
        "SE": _plain_cell(rounding, score.se),
        interval_title(entry.method): Cell(shown.span(), score.low),
    }


def _plain_cell(rounding: Rounding, value: float) -> Cell:
    return Cell(rounding(Score(value)).value, value)


def plan_layout(result: Result) -> Iterator[Block]:
    entry, sample = result.first, result.sample
    design = "simple random" if sample.design == "simple" else "stratified"
    yield Heading(f"{entry.name}: a {design} sample of {plural(entry.value('size'), 'point')}")
    is_by_zone = len(entry.strata) > len(entry.classes.codes)
    corner = "Class" if is_by_zone or sample.design == "simple" else "Stratum"
    yield table(_planned_rows(entry, corner, is_simple=sample.design == "simple"))
    if is_by_zone:
        yield strata_table(result)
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
