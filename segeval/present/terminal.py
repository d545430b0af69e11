"""Documents as tables for a terminal of 80 columns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from rich.table import Table

from segeval.present.console import Block, heading, prose, table
from segeval.present.documents import Document, UnitList
from segeval.present.words import (
    describe_left_out,
    describe_level,
    explain_difference,
    explain_spread,
    number,
    p_value,
    span,
    title,
)
from segeval.stats.jackknife import describe_blocks
from segeval.text import account, plural

_HEADLINES = (
    "mice",
    "balanced_accuracy",
    "mean_auprc",
    "accuracy",
    "mean_iou",
    "mean_iou_over_images",
)
_CLASS_COLUMNS = ("prevalence", "precision", "recall", "precision_ice", "recall_ice", "iou")
_MOST_MATRIX_COLUMNS = 7


def _labels(entry: Document) -> list[str]:
    return [
        n if n == str(c) or n.startswith("#") else f"{c} {n}"
        for c, n in zip(entry["classes"], entry["names"], strict=True)
    ]


def _stacked(metric: str) -> str:
    return "\n".join(title(metric).rsplit(" ", 1))


def _interval_title(facts: Document) -> str:
    return f"{facts['confidence'] * 100:g}% interval"


def _headlines(entry: Document) -> Table:
    overall, intervals = entry["overall"], entry.get("intervals")
    remarks = {"accuracy": f"majority baseline {number(overall['majority_baseline'])}"}
    if "mean_iou_classes" in overall:
        remarks["mean_iou"] = f"pooled, over {plural(int(overall['mean_iou_classes']), 'class')}"
    rows = []
    for name in filter(overall.__contains__, _HEADLINES):
        interval = (
            [span(intervals["overall"][name]) if name in intervals["overall"] else ""]
            if intervals
            else []
        )
        rows.append([title(name), number(overall[name]), *interval, remarks.get(name, "")])
    headers = ["", "Value", _interval_title(intervals), ""] if intervals else [""] * 3
    result = table(headers, rows)
    result.columns[-1].justify = "left"
    return result


def _class_table(entry: Document, metrics: Sequence[str]) -> Table:
    values = [map(number, entry["per_class"][name]) for name in metrics]
    return table(["Class", *map(_stacked, metrics)], zip(_labels(entry), *values, strict=True))


def _auprc(entry: Document) -> Table:
    own = entry["per_class"]
    rows = [
        [
            label,
            *(
                number(own[name][k])
                for name in ("auprc", "baseline", "auprc_efficacy", "precision_ice", "recall_ice")
            ),
        ]
        for k, label in enumerate(_labels(entry))
        if math.isfinite(own["baseline"][k])
    ]
    return table(
        ["Class", "AUPRC", "AUPRC\nbaseline", "AUPRC\nefficacy", "Precision\nICE", "Recall\nICE"],
        rows,
    )


def _units(listed: UnitList, metrics: Sequence[str]) -> Iterator[Block]:
    units, (overall, _) = listed.units, listed.values
    metrics = [name for name in metrics if name in overall]
    shown = [n for n in range(len(units)) if overall["scored"][n] or units.by != "tile"]
    rows = (
        [units.name(n), f"{overall['scored'][n]:,}", *(number(overall[m][n]) for m in metrics)]
        for n in shown
    )
    yield table([units.by.capitalize(), "Scored", *map(_stacked, metrics)], rows)
    if len(shown) < len(units):
        yield prose(f"Not shown: {plural(len(units) - len(shown), 'tile')} with no scored pixel.")


def evaluation(document: Document) -> Iterator[Block]:
    weighted = ", weighted by ground area" if document["weight"] == "area" else ""
    for entry in document["maps"]:
        yield heading(
            f"{entry['name']}: {plural(entry['pixels']['scored'], 'scored pixel')}{weighted}"
        )
        yield _headlines(entry)
        yield _class_table(entry, _CLASS_COLUMNS)
        if math.isfinite(entry["overall"].get("mean_auprc", math.nan)):
            yield _auprc(entry)
        if weighted:
            areas = (
                [f"{value:,.2f}" for value in entry["per_class"][f"{side}_area_ha"]]
                for side in ("reference", "predicted")
            )
            yield table(
                ["Class", "Reference ha", "Predicted ha"], zip(_labels(entry), *areas, strict=True)
            )
        if "units" in entry:
            yield from _units(entry["units"], _HEADLINES)
        lines = [account(entry["pixels"])]
        if misses := entry["matrix"]["unclassified"].sum().item():
            lines.append(f"Predicted as no class, and scored as misses: {plural(misses, 'pixel')}.")
        if entry["intervals"]:
            lines.append(
                f"Intervals are from a jackknife over {describe_blocks(entry['intervals'])}."
            )
        yield prose(*lines)


def typed_matrix(document: Document) -> Iterator[Block]:
    (entry,) = document["maps"]
    overall = entry["overall"]
    yield heading(
        f"{entry['name']}: {plural(len(entry['classes']), 'class')}, {entry['pixels']['scored']:,.10g} in all"
    )
    yield _headlines(entry)
    yield _class_table(entry, _CLASS_COLUMNS)
    rest = [name for name in overall if name not in _HEADLINES and not name.endswith("_classes")]
    yield table(["", ""], ([title(name), number(overall[name])] for name in rest))
    yield from _matrix("Matrix", entry, entry["matrix"]["counts"], "{:,.10g}")


def _matrix(name: str, entry: Document, cells: Any, form: str) -> Iterator[Block]:
    yield heading(f"{name}: reference in rows, predicted in columns")
    for start in range(0, len(cells), _MOST_MATRIX_COLUMNS):
        columns = slice(start, start + _MOST_MATRIX_COLUMNS)
        rows = (
            [label, *map(form.format, row[columns])]
            for label, row in zip(_labels(entry), cells, strict=True)
        )
        yield table(["", *map(str, entry["classes"][columns])], rows)


def _share(statistics: Document) -> str:
    share, low, high = (statistics[f"prevalence_share{end}"] for end in ("", "_low", "_high"))
    return "-" if math.isnan(share) else f"{share:.2f} ({low:.2f}-{high:.2f})"


def _spread_row(label: str, statistics: Document) -> list[str]:
    values = (number(statistics[name], 3) for name in ("pooled", "median", "q1", "q3", "sd"))
    return [label, *values, _share(statistics)]


def spread(document: Document) -> Iterator[Block]:
    headers = ["Pooled", "Median", "Q1", "Q3", "SD", "Prevalence share"]
    for entry in document["maps"]:
        for level in entry["levels"]:
            yield heading(
                f"{entry['name']} across {describe_level(level)}", describe_left_out(level)
            )
            yield table(
                ["", *headers],
                (_spread_row(title(name), own) for name, own in level["metrics"].items()),
            )
        first = entry["levels"][0]
        for metric in filter(
            first["per_class"].__contains__, ("recall_ice", "precision_ice", "auprc")
        ):
            yield heading(f"{title(metric)} by class, across {describe_level(first)}")
            classes = zip(_labels(entry), first["per_class"][metric], strict=True)
            yield table(
                ["Class", "Used", *headers],
                ([label, own["used"], *_spread_row(label, own)[1:]] for label, own in classes),
            )
        if first["worst"]:
            yield heading(
                f"Furthest below what their prevalence predicts, among {describe_level(first)}"
            )
            place = ("x", "y") if first["extent"] else ()
            rows = (
                [
                    own["unit"],
                    *(f"{own[axis]:.9g}" for axis in place),
                    number(own["mice"], 3),
                    number(own["expected_mice"], 3),
                ]
                for own in first["worst"]
            )
            yield table([first["across"].capitalize(), *place, "MICE", "Expected"], rows)
    for entry in document["maps"]:
        yield heading(f"What the numbers say of {entry['name']}", *explain_spread(entry))


def differences(document: Document) -> Iterator[Block]:
    base = next(entry for entry in document["maps"] if entry["name"] == document["baseline"])
    headers = ["Baseline", "This map", "Difference", _interval_title(document), "p"]

    def row(label: str, theirs: float, ours: float, gap: Document) -> list[str]:
        return [
            label,
            number(theirs),
            number(ours),
            number(gap["value"], sign="+"),
            span(gap, sign="+"),
            p_value(gap["p"]),
        ]

    for entry in document["maps"]:
        if entry is base:
            continue
        yield heading(f"{entry['name']} against the baseline, {base['name']}")
        names = ("mice", "balanced_accuracy", "accuracy", "mean_iou", "mean_f1")
        yield table(
            ["", *headers],
            (
                row(title(n), base["overall"][n], entry["overall"][n], entry["difference"][n])
                for n in names
            ),
        )
        for metric in ("iou", "recall_ice", "precision_ice"):
            columns = (
                _labels(entry),
                base["per_class"][metric],
                entry["per_class"][metric],
                entry["class_difference"][metric],
            )
            yield table([title(metric), *headers], map(row, *columns))
        places = [own for key in ("largest_wins", "largest_losses") for own in entry["where"][key]]
        if places:
            yield table(
                ["Largest wins and losses", "Accuracy"],
                ([own["unit"], number(own["accuracy"], sign="+")] for own in places),
            )
        yield prose(*explain_difference(entry, document))
    majority = (
        f"The majority baseline for accuracy is {number(base['overall']['majority_baseline'])}."
    )
    yield prose(account(base["pixels"]), majority)


def curves(document: Document) -> Iterator[Block]:
    (entry,) = document["maps"]
    own, labels = entry["per_class"], _labels(entry)
    yield heading(f"{entry['name']}: {plural(entry['pixels']['scored'], 'scored pixel')}")
    yield _class_table(
        entry, ("auprc", "auprc_low", "auprc_high", "baseline", "auprc_efficacy", "roc_auc")
    )
    criteria = ("mice", "f1", "balanced_accuracy")
    best = (
        [
            "-" if math.isnan(v) else f"{number(v)} at {t:.5g}"
            for v, t in zip(own[f"best_{n}"], own[f"best_{n}_threshold"], strict=True)
        ]
        for n in criteria
    )
    yield table(["Best, at threshold", *map(title, criteria)], zip(labels, *best, strict=True))
    if "units" in entry:
        yield from _units(entry["units"], ("mean_auprc",))
    yield prose(account(entry["pixels"]))


def estimates(document: Document) -> Iterator[Block]:
    (entry,) = document["maps"]
    labels, intervals = _labels(entry), entry["intervals"]
    design = (
        "a simple random sample"
        if document["design"] == "simple"
        else f"{len(entry['strata'])} strata"
    )
    yield heading(
        f"{entry['name']}: estimated from {plural(entry['pixels']['scored'], 'point')} in {design}"
    )
    interval = _interval_title(intervals)
    overall = (
        [
            title(n),
            number(entry["overall"][n]),
            number(entry["overall_se"][n]),
            span(intervals["overall"][n]),
        ]
        for n in (*filter(entry["overall"].__contains__, _HEADLINES), "majority_baseline")
    )
    yield table(["", "Estimate", "SE", interval], overall)
    area = "area_ha" if "area_ha" in entry["per_class"] else "area"
    titles = {
        "area_ha": "Area, ha",
        "area": "Area, in the strata's units",
        "precision": "Precision (user's)",
        "recall": "Recall (producer's)",
    }
    for name in (area, "proportion", "precision", "recall", "precision_ice", "recall_ice"):
        columns = (entry["per_class"][name], *intervals["per_class"][name].values())
        form = (
            number
            if name != area or columns[0].sum() < 100
            else lambda v: "-" if math.isnan(v) else f"{v:,.1f}"
        )
        rows = (
            [label, form(v), form(se), "-" if math.isnan(se) else f"{form(low)} to {form(high)}"]
            for label, v, se, low, high in zip(labels, *columns, strict=True)
        )
        yield table([titles.get(name, title(name)), "Estimate", "SE", interval], rows)
    yield from _matrix("Sample matrix, in points", entry, entry["matrix"]["counts"], "{:,}")
    yield from _matrix(
        "Population matrix, in proportions", entry, entry["population_matrix"], "{:.4f}"
    )
    yield table(
        ["Stratum", "Size", "Points"],
        ([own["name"], f"{own['size']:,.12g}", own["samples"]] for own in entry["strata"]),
    )


def inspection(document: Document) -> Iterator[Block]:
    for entry in document["maps"]:
        yield heading(entry["name"])
        yield table(
            ["", ""],
            ([title(key), value] for key, value in entry["facts"].items() if value is not None),
            names=2,
        )
        if entry["classes"]:
            columns = _labels(entry), map("{:,}".format, entry["per_class"]["pixels"])
            areas = entry["per_class"].get("area_ha")
            yield table(
                ["Class", "Pixels", *(["Hectares"] if areas is not None else [])],
                zip(
                    *columns,
                    *([map("{:,.2f}".format, areas)] if areas is not None else []),
                    strict=True,
                ),
            )
    if pairing := document.get("pairing"):
        yield heading("As reference and prediction", *pairing["summary"])
        if len(pairing["pairs"]) > 1:
            yield table(["Reference", "Predicted"], pairing["pairs"][:10], names=2)
