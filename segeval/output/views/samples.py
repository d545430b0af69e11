"""The estimates from a sample, with the tables that Olofsson et al. 2014 recommend."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, Row, folded, prose, table
from segeval.output.verdicts import explain_accuracy, explain_difference
from segeval.output.views.comparison import against_baseline, differences
from segeval.output.views.parts import (
    amount_cell,
    area_cell,
    class_cells,
    is_rough,
    marked,
    matrix_blocks,
)
from segeval.output.words import (
    Rounded,
    amount_text,
    interval_title,
    is_in_percent,
    metric_text,
    number,
    rounded_area,
    rounded_score,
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
    """Of several maps, the first is the one that the sample was drawn for."""
    first, *others = result.entries
    yield from _of_map(first, result)
    for entry in result.challengers:
        verdict = " ".join(explain_difference(entry, result))
        yield Heading(f"{entry.name} against the baseline, {result.base.name}", [verdict])
        yield from differences(entry, result, fold=True, if_room=True)
    yield from folded("Each map's own tables", (b for own in others for b in _of_map(own, result)))
    agreement = list(interpreters(result))
    yield from agreement[:1]
    yield from folded("The disputed points", agreement[1:], if_room=True)
    yield from folded("The strata", [strata_table(result)])
    yield from map(prose, describe_tolerance(result))


def _of_map(entry: Entry, result: Result) -> Iterator[Block]:
    heading = f"{entry.name}: from {describe_sample(result)}"
    yield Heading(heading, [explain_accuracy(entry, result, "the area")])
    overall, by_class = overall_estimates(entry, result), accuracy_estimates(entry, result)
    if result.metrics is not None:
        yield from (*overall, *by_class)
        overall = by_class = []
    elif entry.tolerant_matrix or entry.uncovered:
        yield from overall
        overall = []
    yield from change_estimates(entry)
    # A change map has a class for each transition, which is more than most people publish.
    to_publish = table_to_publish(entry, describe_sample(result))
    is_second = entry.change or result.metrics is not None
    yield from folded("Accuracy and area", to_publish, if_room=True) if is_second else to_publish
    yield from zone_estimates(entry, fold=True)
    is_spared = is_second or len(result.entries) > 1
    yield from folded("The population matrix", population_matrix(entry), if_room=not is_spared)
    points = _by_map_class("Sample matrix, in points", entry.classes, entry.matrix.counts, number)
    yield from folded("The sample matrix", points)
    yield from folded("Standard errors", [*overall, *area_estimates(entry), *by_class])


def level_layout(result: Result) -> Iterator[Block]:
    for entry in result.entries:
        yield Heading(f"{entry.name}: from {describe_sample(result)}")
        yield from table_to_publish(entry, describe_sample(result))
        rest = [*overall_estimates(entry, result), *population_matrix(entry)]
        yield from folded("More at this level", [*rest, *zone_estimates(entry)])
    for entry in result.challengers:
        yield from folded("The differences", against_baseline(entry, result))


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
    pairs: Iterator[Row] = (
        {
            "Pair": and_listing(names),
            "Points": amount_cell(points),
            "Agree": percent(share) if points else "-",
        }
        for names, points, share in own.pairs
    )
    yield table(pairs, caption="How often each pair of interpreters agree.", has_scores=False)
    rows = [
        [
            Cell(str(text or "-"))
            for text in (str(id), *labels, label, "tie" if is_tie else "majority")
        ]
        for id, labels, is_tie, label in own.disputed[:most]
    ]
    if rows:
        headers = ["Disputed point", *own.names, "Label", "By"]
        yield DisplayTable(
            headers,
            rows,
            words=range(len(headers)),
            caption="The points on which the interpreters differ.",
            has_scores=False,
        )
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
        cells = dict(_cells(entry, metric.name, entry.scores[metric]))
        if entry.is_only_a_range(metric.name):
            cells |= {"Estimate": "-", "SE": "-"}
        rows.append({"": titled(result, metric)} | cells)
    if rows and entry.uncovered:
        coverage = {"": "Coverage of the points", "Estimate": percent(1 - entry.uncovered)}
        rows.append(dict.fromkeys(rows[0], "") | coverage)
    return [table(rows, caption=f"Overall estimates for {entry.name}.")] if rows else []


def olofsson_tables(entry: Entry) -> Iterator[Block]:
    yield from table_to_publish(entry, "a sample")
    yield from population_matrix(entry)


def table_to_publish(entry: Entry, sample: str) -> list[Block]:
    """Each class's points, accuracies and areas, and a last row for the whole map."""
    area, per_class = area_metric(entry), entry.scores.per_class
    total, mapped = per_class[area].sum(), per_class.get("mapped_area_ha")
    points, unit = entry.matrix.counts.sum(axis=0), ", ha" if area == "area_ha" else ""
    # Each class's accuracies have the overall one as their mean, weighted by area.
    accuracies = {
        "User's\naccuracy": ("precision", "accuracy"),
        "Producer's\naccuracy": ("recall", "accuracy"),
    }
    if entry.tolerant_matrix:
        accuracies["Tolerant\nuser's"] = "tolerant_precision", "tolerant_accuracy"
        accuracies["Tolerant\nproducer's"] = "tolerant_recall", "tolerant_accuracy"

    def row(label: Cell, k: int | None) -> Row:
        own = slice(None) if k is None else k
        cells = {"Class": label, "Points": amount_cell(points[own].sum())}
        for header, (of_class, overall) in accuracies.items():
            metric = ChosenMetric(overall if k is None else of_class, k)
            cells[header] = interval_cell(entry, metric, score_rounding(metric.name, 2))
        if mapped is not None:
            cells["Mapped\narea, ha"] = area_cell(mapped[own].sum(), total)
        cells[f"Estimated\narea{unit}"] = (
            area_cell(total, total)
            if k is None
            else interval_cell(entry, ChosenMetric(area, k), partial(rounded_area, total=total))
        )
        return cells

    labels = class_cells(entry.classes)
    interval = interval_title(entry.method)
    caption = (
        f"Accuracy and area of {entry.name}, from {sample}. Each estimate has its {interval}. "
        "Points are counted by the map's class."
    )
    rows = [*(row(labels[k], k) for k in entry.classes.shown), row(Cell("Overall"), None)]
    return [Heading(f"Accuracy and area, each with its {interval}"), table(rows, caption=caption)]


def score_rounding(metric: str, places: int = 4) -> Rounding:
    return partial(rounded_score, metric, places=places)


def interval_cell(entry: Entry, metric: ChosenMetric, rounding: Rounding) -> Cell:
    """A value with its interval, as papers print them."""
    score = entry.scores[metric]
    shown = rounding(score)
    text = shown.span("–") if entry.is_only_a_range(metric.name) else shown.with_ends("–")
    if entry.method.interval == "wald" and not math.isnan(score.low):
        places = len(shown.value.partition(".")[2])
        scale = 100 if is_in_percent(metric.name) and "area" not in metric.name else 1
        margin = amount_text(entry.method.margin_factor * score.se * scale, places)
        text = f"{shown.value} ± {margin}"
    return marked(Cell(text, score.value), is_rough(metric.name, score, entry.method))


def population_matrix(entry: Entry) -> Iterator[Block]:
    unit = "percent" if is_in_percent("proportion") else "proportions"
    name, form = f"Population matrix, in {unit}", partial(metric_text, "proportion")
    return _by_map_class(name, entry.classes, entry.matrix.shares, form)


def _by_map_class(
    name: str, classes: Classes, cells: Column, form: Callable[[float], str]
) -> Iterator[Block]:
    """A matrix as accuracy assessments print it: the map in rows, and with totals."""
    kept = classes.shown
    labels = Classes([classes.codes[k] for k in kept], [classes.names[k] for k in kept])
    shown = cells[np.ix_(kept, kept)].T
    return matrix_blocks(name, labels, shown, form, ("map", "reference"), with_totals=True)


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


def zone_estimates(entry: Entry, *, fold: bool = False) -> Iterator[Block]:
    """The accuracy of each zone that has points, and then its areas or its change."""
    if not (zones := [zone for zone in entry.units if zone.scored]):
        return

    def of(metric: str) -> Block:
        rows: Iterator[Row] = (
            {
                f"{title(metric)} in": zone.unit_name,
                "Points": amount_cell(zone.scored),
                **_cells(zone, metric, zone.scores[metric]),
            }
            for zone in zones
        )
        caption = f"{title(metric)} of {entry.name} by zone."
        return table(rows, sortable=True, caption=caption, may_be_cut=True)

    yield Heading(f"{entry.name} by zone")
    yield of("accuracy")
    yield from folded("MICE by zone", [of("mice")], if_room=True) if fold else [of("mice")]
    areas: list[Block] = []
    for zone in zones:  # a change map has too many transitions to list for each
        areas.append(Heading(zone.unit_name))
        areas += change_estimates(zone) if zone.change else [_areas(zone)]
    yield from folded("The areas of each zone", areas)


def change_estimates(entry: Entry) -> Iterator[Block]:
    """What a sample of a change map says of change as a whole, and of each cover."""
    if entry.change is None:
        return
    (covers, of_covers), as_area = entry.change, _area_rounding(entry)
    where = f" in {entry.unit_name}" if entry.place else ""
    rows: Iterator[Row] = (
        {
            "Change": _TITLES[name],
            **_cells(entry, name, entry.scores[name], as_area if "area" in name else None),
        }
        for name in entry.scores.overall
        if name.startswith("change_")
    )
    yield table(rows, caption=f"Estimated change of any kind{where}.")
    for name in of_covers.per_class:
        by_cover = zip(covers, of_covers.of_classes(name), strict=True)
        header = title(name).replace(" ha", ", ha")
        rows = ({header: cover, **_cells(entry, name, own, as_area)} for cover, own in by_cover)
        yield table(rows, caption=f"{header} of each class{where}, as estimated.", has_scores=False)


def accuracy_estimates(entry: Entry, result: Result) -> list[Block]:
    usual = "precision", "recall", "precision_ice", "recall_ice"
    return [_by_class(entry, metric) for metric in result.shown_class_metrics(usual)]


def strata_table(result: Result) -> Block:
    units = "Plots" if result.sample.sampling_unit == "plot" else "Points"
    # A date may lack some labels, so each stratum shows the most that any has.
    most = np.max([[own.samples for own in entry.strata] for entry in result.entries], axis=0)
    rows = (
        {"Stratum": str(name), "Size": f"{size:,.12g}", units: str(samples)}
        for (name, size, _), samples in zip(result.first.strata, most, strict=True)
        if size
    )
    return table(rows, caption="The strata of the sample.", has_scores=False)


def _by_class(
    entry: Entry, metric: str, rounding: Rounding | None = None, mapped: Column | None = None
) -> Block:
    scores, labels = entry.scores.of_classes(metric), class_cells(entry.classes)
    header, rounding = _TITLES.get(metric, title(metric)), rounding or score_rounding(metric)
    rows = (
        {header: labels[k]}
        | ({} if mapped is None else {"Mapped": _plain_cell(rounding, mapped[k])})
        | dict(_cells(entry, metric, scores[k], rounding))
        for k in entry.classes.shown
    )
    where = entry.unit_name if entry.place else entry.name
    return table(
        rows,
        sortable=True,
        caption=f"{header}: estimates by class for {where}.",
        has_scores="area" not in metric,
    )


def _cells(entry: Entry, metric: str, score: Score, rounding: Rounding | None = None) -> Row:
    rounding = rounding or score_rounding(metric)
    shown = rounding(score)
    return {
        "Estimate": marked(Cell(shown.value, score.value), is_rough(metric, score, entry.method)),
        "SE": _plain_cell(rounding, score.se),
        interval_title(entry.method): Cell(shown.span(), score.low),
    }


def _plain_cell(rounding: Rounding, value: float) -> Cell:
    return Cell(rounding(Score(value)).value, value)
