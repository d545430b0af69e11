"""Each result as one nested document. JSON is that document, and other forms read from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.model.data import CountData
from segeval.model.layout import SUBSETS, By, Units
from segeval.model.markers import coverage
from segeval.model.score_data import ScoreData
from segeval.notes import Note, as_texts
from segeval.stats.curves import scores_by_unit
from segeval.stats.evaluation import Evaluation, pooled_evaluation
from segeval.stats.jackknife import block_facts
from segeval.stats.registry import METRICS, WITH_INTERVALS, MetricValues, metric_names

if TYPE_CHECKING:
    import xarray as xr

    from segeval.stats.reproducibility.result import Reproducibility, Spread

Document = dict[str, Any]

SCHEMA = 1
_MOST_CURVE_POINTS = 1000
_BLOCKS_NAMED = 3


@dataclass(frozen=True)
class UnitList:
    """An entry for each unit, made only as it is written, since all at once may not fit.

    Attributes:
        further: Each gives more keys of a unit's entry, by the unit's number.
    """

    units: Units
    values: MetricValues
    further: tuple[Callable[[int], Document], ...] = ()

    def __iter__(self) -> Iterator[Document]:
        return map(self.entry, range(len(self.units)))

    def entry(self, number: int) -> Document:
        overall, per_class = self.values.mapped(itemgetter(number))
        entry: Document = {**self.units.key(number), "scored": overall.pop("scored")}
        entry |= {"overall": overall, "per_class": per_class}
        if "tolerant_accuracy" in overall:
            entry["tolerant"] = _tolerant(overall, per_class)
        return entry | {key: item for more in self.further for key, item in more(number).items()}


def envelope(maps: list[Document], notes: Iterable[Note | str], **extra: Any) -> Document:
    return {"schema": SCHEMA, "notes": list(as_texts(notes)), **extra, "maps": maps}


def matrix_entry(cells: Any, unclassified: Any) -> Document:
    axes = {"rows": "reference", "columns": "predicted"}
    return {**axes, "counts": cells, "unclassified": unclassified}


def _tolerant(overall: Document, per_class: Document) -> Document:
    """The tolerant metrics under their plain names, to stand beside the strict ones."""
    return {
        key: {m.removeprefix("tolerant_"): own[m] for m in metric_names(own, "tolerance")}
        for key, own in (("overall", overall), ("per_class", per_class))
    }


def _matrix_of(data: CountData, map: int) -> Document:
    entry = matrix_entry((cells := data.matrix(map))[:, :-1], cells[:, -1])
    if data.has_area:
        hectares = data.matrix(map, in_hectares=True)
        entry |= {"area_ha": hectares[:, :-1], "unclassified_area_ha": hectares[:, -1]}
    return entry


def _of_subset(result: Evaluation, by: By, map: int, number: int) -> Document:
    statistics, intervals = result.maps[map].unit_intervals, None
    if statistics and (blocks := result.unit_blocks[number]):
        intervals = blocks | errors_of(statistics.mapped(itemgetter(number)))
    return {"matrix": _matrix_of(result.data.within(by, number), map), "intervals": intervals}


def evaluation(result: Evaluation) -> Document:
    entries = _entries(result)
    for map, (entry, (_, intervals, by_unit, _)) in enumerate(
        zip(entries, result.maps, strict=True)
    ):
        entry["intervals"] = intervals and result.blocks | errors_of(intervals)
        if not intervals:
            entry["why_no_intervals"] = result.why_no_intervals
        if result.units and by_unit:
            further = (partial(_of_subset, result, result.units.by, map),) * (
                result.units.by in SUBSETS
            )
            entry["units"] = UnitList(result.units, by_unit, further)
    return envelope(entries, result.notes, weight=result.weight, **result.data.widths)


def _entries(result: Evaluation) -> list[Document]:
    data = result.data
    return [
        {
            "name": name,
            "classes": data.classes,
            "names": data.names,
            "pixels": data.pixels,
            "coverage": coverage(data.pixels),
            "matrix": _matrix_of(data, map),
            "overall": {key: value for key, value in pooled.overall.items() if key != "scored"},
            "per_class": pooled.per_class,
        }
        | (
            {"tolerant": {"matrix": _matrix_of(data.as_tolerant(), map), **_tolerant(*pooled)}}
            if "tolerant_accuracy" in pooled.overall
            else {}
        )
        for map, (name, (pooled, *_)) in enumerate(zip(data.maps, result.maps, strict=True))
    ]


def errors_of(statistics: MetricValues) -> Document:
    """All but the value of each metric, from an array of its `STATISTICS`."""
    named = statistics.mapped(lambda a: {"se": a[1], "low": a[2], "high": a[3], "thin": a[4] > 0})
    return named._asdict()


def by_statistic(result: xr.Dataset, metric: str, along: str = "statistic") -> Any:
    """{statistic: value}, or a list of those for a metric of each class."""
    array, kinds = result[metric], {"used": int, "thin": bool}
    names, rows = array[along].values.tolist(), np.atleast_2d(array.transpose(..., along).values)
    if (thin := f"{metric}_thin") in result:
        names, rows = [*names, "thin"], np.column_stack([rows, np.ravel(result[thin])])
    named = [
        {n: kinds.get(n, float)(v) for n, v in zip(names, row, strict=True)}
        for row in rows.tolist()
    ]
    return named if "label" in array.dims else named[0]


def tested_metrics(among: Iterable[Any], **facts: Any) -> list[str]:
    """Those of these names, or of a dataset's variables, that are metrics with intervals."""
    return metric_names(among, WITH_INTERVALS, **facts)


def variables_along(result: xr.Dataset, *dims: str) -> dict[str, Any]:
    return {str(name): v.values for name, v in result.data_vars.items() if v.dims == dims}


def narrowed(result: xr.Dataset, **labels: object) -> xr.Dataset:
    return result.sel({dim: label for dim, label in labels.items() if dim in result.dims})


def spread(result: Reproducibility, grains: Sequence[int]) -> Document:
    """The document of a reproducibility analysis, with the levels of these grains."""
    data = result.view.data
    pooled = pooled_evaluation(data, result.view.weight)
    entries = _entries(pooled)
    for map, entry in enumerate(entries):
        entry["levels"] = [
            _level(units, own, grain)
            for grain in grains
            for units, own in zip(
                result.levels, result.spreads[map, data.grains.index(grain)], strict=True
            )
        ]
    return envelope(entries, [*pooled.notes, *result.notes], **result.settings)


def _level(units: Units, spread: Spread, grain: int) -> Document:
    from segeval.stats.reproducibility.levels import SPREAD_STATISTICS

    def named(values: list[float]) -> Document:
        statistics = dict(zip(SPREAD_STATISTICS, values, strict=True))
        return statistics | {"used": int(statistics["used"])}

    worst, (overall, per_class) = zip(*spread.worst.values(), strict=True), spread.values
    return {
        "across": units.by,
        "grain": grain,
        "extent": units.extent,
        "units": len(units),
        "used": spread.used,
        "min_gini": spread.min_gini,
        "left_out": dict(spread.left_out),
        "left_out_errors": spread.left_out_errors._asdict(),
        "metrics": {name: named(values.tolist()) for name, values in overall.items()},
        "per_class": {name: [*map(named, values.T.tolist())] for name, values in per_class.items()},
        "worst": [dict(zip(spread.worst, unit, strict=True)) for unit in worst],
    }


def differences(data: CountData, result: xr.Dataset) -> Document:
    """The document of a comparison."""
    pooled = pooled_evaluation(data, result.attrs["weight"])
    entries = _entries(pooled)
    for entry in entries:
        if entry["name"] == result.attrs["baseline"]:
            continue
        gaps = narrowed(result, map=entry["name"], grain=data.grains[0])
        entry |= differences_in(gaps)
        gains, names = gaps["block_difference"].values, gaps["block"].values
        entry["where"] = {outcome: int(gaps[outcome]) for outcome in ("wins", "losses", "ties")}
        for key, signed in (("largest_wins", gains), ("largest_losses", -gains)):
            order = np.argsort(-signed, kind="stable")[: min(_BLOCKS_NAMED, (signed > 0).sum())]
            entry["where"][key] = [{"unit": names[at], "accuracy": gains[at]} for at in order]
    settings = {key: result.attrs[key] for key in ("baseline", "weight")}
    settings |= block_facts(result.attrs) | {"scope": result.attrs["scope"]}
    return envelope(entries, [*pooled.notes, *result.attrs["notes"]], **settings, **data.widths)


def with_unit_differences(document: Document, by_unit: Document, gaps: xr.Dataset) -> Document:
    """A comparison with the units of an evaluation, and their `gaps` from `segeval.compare`."""
    entries = []
    for entry, other in zip(document["maps"], by_unit["maps"], strict=True):
        units = other["units"]
        if entry["name"] in gaps["map"]:
            own = _by_unit_number(
                narrowed(gaps, map=entry["name"]).isel(grain=0, missing_dims="ignore")
            )
            units = replace(units, further=(*units.further, partial(_unit_difference, own)))
        entries.append(entry | {"units": units})
    notes = list(as_texts([*document["notes"], *by_unit["notes"]]))
    return document | {"maps": entries, "notes": notes}


def _by_unit_number(gaps: xr.Dataset) -> dict[str, Document]:
    """For each metric and statistic, an array whose first axis is the unit."""

    def statistics(metric: str) -> Document:
        array = gaps[metric]
        if "statistic" not in array.dims:
            return {
                "value": array.values.reshape(
                    -1, *[array.sizes["label"]] if "label" in array.dims else ()
                )
            }
        named = zip(array["statistic"].values.tolist(), array.values.swapaxes(0, 1), strict=True)
        return dict(named) | {"thin": gaps[f"{metric}_thin"].values}

    return {metric: statistics(metric) for metric in tested_metrics(gaps)}


def _unit_difference(gaps: dict[str, Document], number: int) -> Document:
    def of(metric: str) -> Any:
        own = {name: array[number].tolist() for name, array in gaps[metric].items()}
        if not METRICS[metric].per_class:
            return own
        return [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]

    return {
        key: {metric: of(metric) for metric in tested_metrics(gaps, per_class=per_class)}
        for key, per_class in (("difference", False), ("class_difference", True))
    }


def differences_in(gaps: xr.Dataset) -> Document:
    """The differences of one map or model from the baseline."""
    return {
        key: {name: by_statistic(gaps, name) for name in tested_metrics(gaps, per_class=per_class)}
        for key, per_class in (("difference", False), ("class_difference", True))
    }


def curves(scores: ScoreData, result: xr.Dataset, by: By | None = None) -> Document:
    """The document of precision-recall curves, which are thinned evenly if they are long."""
    entry: Document = {
        "name": scores.name,
        "classes": scores.classes,
        "names": scores.names,
        "pixels": scores.pixels,
        "matrix": None,
        "overall": {"mean_auprc": result["mean_auprc"].values},
        "per_class": variables_along(result, "label"),
        "curves": [_curve(result.isel(label=label)) for label in range(len(scores.classes))],
    }
    notes = list(result.attrs["notes"])
    if by is not None:
        units = scores.layout.units(by)
        values, unit_notes = scores_by_unit(scores, units)
        entry["units"] = UnitList(units, values)
        notes += [n for n in unit_notes if str(n._replace(scope="")) not in notes]
    return envelope([entry], notes)


def _curve(curve: xr.Dataset) -> Document:
    points = int(curve["threshold"].count())
    evenly = np.linspace(0, points - 1, min(points, _MOST_CURVE_POINTS))
    kept = np.unique(evenly.round().astype(int))
    return {name: curve[name].values[kept] for name in ("threshold", "precision", "recall")}
