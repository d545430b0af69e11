"""A result as strict JSON. This is the only place that knows the keys of its schema."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from segeval.model.layout import SUBSETS
from segeval.results import Entry, Matrix, Ranks, Result
from segeval.stats.registry import metric_names
from segeval.stats.scores import Scores

if TYPE_CHECKING:
    from segeval.results.inspection import Inspection
    from segeval.results.series import Series
    from segeval.stats.reproducibility import LevelDeviations, LevelSpread

Members = Iterator[tuple[str, object]]  # those of a JSON object

SCHEMA = 1
_LONG_LISTS, _FEW_NUMBERS = {"maps", "units", "legend_levels"}, 100
_WITHOUT_NAMES = {"matrix", "overall", "per_class", "intervals", "difference", "class_difference"}
_OF_UNIONS = ("overall", "per_class", "intervals", "class_difference")


def write(result: Result | Inspection, stream: TextIO) -> None:
    members = _result(result) if isinstance(result, Result) else _inspection(result)
    stream.writelines(_pieces({"schema": SCHEMA, "notes": result.notes, **dict(members)}))
    stream.write("\n")


def _inspection(inspection: Inspection) -> Members:
    yield "pairing", inspection.pairing
    yield "maps", inspection.inputs


def _result(result: Result) -> Members:
    yield from result.settings.items()
    if result.kind == "change":
        yield from _change(result)
        yield "maps", [{"name": date} for date in result.dates]
        yield from _legend_levels(result, _change)
        return
    yield "maps", [dict(_map(entry, result)) for entry in result.entries]
    if result.dates:
        yield "dates", result.dates
    if result.sample.interpreters:
        yield "interpreters", result.sample.interpreters
    if result.models:
        yield "models", [dict(_model(model, result)) for model in result.models]
    if result.checks:
        yield "fail_if", result.checks
    if result.ranks:
        yield "leaderboard", _leaderboard(result.ranks, result)


def _map(entry: Entry, result: Result) -> Members:
    yield from {"name": entry.name, **_classes(entry)}.items()
    if entry.account:
        yield "pixels", entry.account
    if entry.coverage is not None:
        yield "coverage", entry.coverage
    if entry.strata:
        yield "strata", entry.strata
    if result.kind == "sample":
        yield "expected_se", entry.value("expected_se")
    if result.kind == "estimate":
        yield "present", entry.classes.present
        yield "unscored_classes", entry.unscored_classes
    yield from _entry(entry)
    if entry.matching:
        yield "matching", entry.matching
    if result.is_multilabel:
        yield "matrix", None
    if result.unions:
        yield "unions", _unions(_entry(result.of_unions(entry)), result.unions)
    if result.why_no_intervals is not None:
        yield "intervals", None
        yield "why_no_intervals", result.why_no_intervals
    if entry.wins:
        yield "where", entry.wins
    if entry.spreads:
        yield "levels", [dict(_level(level)) for level in entry.spreads]
    if entry.curves:
        yield "matrix", None
        yield "curves", entry.curves
    if entry.units:
        of_unions = result.of_unions(entry).units if result.unions else repeat(None)
        both = zip(entry.units, of_unions, strict=False)
        yield "units", (dict(_unit(unit, own, result)) for unit, own in both)
    yield from _legend_levels(result, lambda level: _map(level.same_as(entry), level))


def _legend_levels(result: Result, members: Callable[[Result], Members]) -> Members:
    if levels := result.levels.items():
        yield "legend_levels", [{"name": n} | dict(members(own), name=n) for n, own in levels]


def _unions(members: Members, unions: Result) -> dict[str, object]:
    """What a map or a model has for each class, for each union."""
    found: dict[str, Any] = {k: own for k, own in members if k in _OF_UNIONS}
    found["overall"] = {k: own for k, own in found["overall"].items() if k.startswith("mean_")}
    if "intervals" in found:
        found["intervals"] = {"per_class": found["intervals"]["per_class"]}
    return {"names": unions.classes.names, **found}


def _unit(unit: Entry, of_unions: Entry | None, result: Result) -> Members:
    yield from {**unit.place, "scored": unit.scored}.items()
    yield from _entry(unit)
    if of_unions and result.unions:
        yield "unions", _unions(_entry(of_unions), result.unions)
    may_have_intervals = unit.matrix or (result.is_multilabel and unit.place.keys() & SUBSETS)
    if may_have_intervals and not unit.has_intervals:  # a zone or a group with too few blocks
        yield "intervals", None


def _entry(entry: Entry) -> Members:
    """What a map has over all its ground and in a unit alike."""
    scores = entry.scores
    if entry.matrix:
        yield "matrix", _matrix(entry.matrix)
    yield from scores.values._asdict().items()
    if "tolerant_accuracy" in scores:
        yield "tolerant", _tolerant(entry)
    if entry.has_intervals:
        yield "intervals", {**entry.method.facts, **_uncertainty(scores)}
    if entry.matrix.proportions is not None:
        yield "population_matrix", entry.matrix.proportions
        yield "overall_se", scores.by_statistic["se"].overall
        yield "per_class_se", scores.by_statistic["se"].per_class
    if entry.differences:
        yield from _by_metric(entry.differences, "difference", "class_difference")
    if entry.change:
        _, per_class = _by_metric(entry.change.scores)
        yield "change", dict([("names", entry.change.covers), per_class])


def _model(model: Entry, result: Result) -> Members:
    yield from {"name": model.name, "runs": model.runs}.items()
    yield from _by_metric(model.scores)
    if model.differences:
        yield from _by_metric(model.differences, "difference", "class_difference")
    if result.unions:
        yield "unions", _unions(_model(result.of_unions(model), result.unions), result.unions)
    if model.deviations:
        yield "levels", [dict(_at_level(level)) for level in model.deviations]
    yield from _legend_levels(result, lambda level: _model(level.same_as(model), level))


def _at_level(level: LevelSpread | LevelDeviations) -> Members:
    yield from {**level.place, "units": level.units, "used": level.used}.items()
    yield from _by_metric(level.scores, "metrics")


def _level(level: LevelSpread) -> Members:
    yield from _at_level(level)
    yield "min_gini", level.min_gini
    yield "left_out", level.left_out
    yield "left_out_errors", level.left_out_errors
    yield "worst", level.worst


def _change(result: Result) -> Members:
    if series := result.series:
        labels = {"dates": result.dates, **_classes(result.first)}
        yield "series", labels | dict(_series(series))
    yield "transitions", [dict(_step(step)) for step in result.entries]


def _series(series: Series) -> Members:
    yield from series.place.items()
    if series.hectares is not None:
        yield "area_ha", series.hectares
    yield from {"pixels": series.pixels, **series.totals}.items()
    yield "trajectories", series.trajectories
    if series.units:
        yield "units", (dict(_series(zone)) for zone in series.units)


def _step(step: Entry) -> Members:
    def amounts(entry: Entry) -> dict[str, object]:
        pixels, hectares, _ = entry.matrix
        area = {} if hectares is None else {"area_ha": hectares}
        return {"pixels": pixels, **area, **entry.scores.values._asdict()}

    yield from {**step.owner, **_classes(step), **amounts(step)}.items()
    yield "pixel_account", step.account
    if step.units:
        yield "units", ({**zone.place, **amounts(zone)} for zone in step.units)


def _leaderboard(ranks: Ranks, result: Result) -> dict[str, object]:
    labels = [metric.label(result.classes.codes) for metric in ranks.metrics]
    rows = [
        {"name": name, "scores": dict(zip(labels, row, strict=True))}
        for name, row in ranks.rows.items()
    ]
    facts = {"metric": labels[0], **ranks.method.facts}
    return {**facts, "rare_classes": ranks.rare_classes, "rows": rows}


def _classes(entry: Entry) -> dict[str, object]:
    return {"classes": entry.classes.codes, "names": entry.classes.names}


def _matrix(matrix: Matrix) -> dict[str, object]:
    size, hectares = len(matrix.counts), matrix.hectares
    members: dict[str, object] = {"rows": "reference", "columns": "predicted"}
    members |= {"counts": matrix.counts[:, :size], "unclassified": matrix.unclassified}
    if hectares is not None:
        members["area_ha"] = hectares[:, :size]
        if hectares.shape[1] > size:
            members["unclassified_area_ha"] = hectares[:, size]
    return members


def _tolerant(entry: Entry) -> dict[str, object]:
    """The tolerant metrics under their plain names, to stand beside the strict ones."""
    matrix = {"matrix": _matrix(entry.tolerant_matrix)} if entry.tolerant_matrix else {}
    groups = {
        key: {m.removeprefix("tolerant_"): own[m] for m in metric_names(own, "tolerance")}
        for key, own in entry.scores.values._asdict().items()
    }
    return {**matrix, **groups}


def _uncertainty(scores: Scores[object]) -> dict[str, object]:
    """All but the value of each metric that has more. A statistic of classes is a list."""
    return {
        key: {
            name: {each: own for each, own in scores.statistics(name).items() if each != "value"}
            for name in filter(scores.has_interval, names)
        }
        for key, names in scores.values._asdict().items()
    }


def _by_metric(
    scores: Scores[object], overall: str = "overall", per_class: str = "per_class"
) -> Members:
    """An object of statistics for each metric, and a list of those for a metric of each class."""

    def of_classes(name: str) -> list[dict[str, object]]:
        columns = scores.statistics(name)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    yield overall, {name: scores.statistics(name) for name in scores.overall}
    yield per_class, {name: of_classes(name) for name in scores.per_class}


def _pieces(value: object, *, is_unit: bool = False) -> Iterator[str]:
    """JSON in pieces, so that a long list of units is never in memory at once."""
    if isinstance(value, np.ndarray) and _has_many_numbers(value):
        yield _numbers(value)
    elif isinstance(value, dict) and (
        is_unit or value.keys() & _LONG_LISTS or _has_many_numbers(value)
    ):
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else '{'}{json.dumps(str(key))}: "
            yield from [_numbers(item)] if is_unit and key in _WITHOUT_NAMES else _pieces(item)
        yield "}"
    elif isinstance(value, list | Iterator):
        yield "["
        for index, item in enumerate(value):
            yield ",\n" if index else ""
            yield from _pieces(item, is_unit=isinstance(value, Iterator))
        yield "]"
    else:
        yield json.dumps(to_builtin(value), allow_nan=False)


def _numbers(value: object) -> str:
    import orjson  # It is ten times as fast, but refuses some names that files can have.

    def plain(own: object) -> object:
        is_a_view = isinstance(own, np.ndarray) and not own.flags.c_contiguous
        return np.ascontiguousarray(own) if is_a_view else to_builtin(own)

    return orjson.dumps(value, plain, orjson.OPT_SERIALIZE_NUMPY).decode()


def _has_many_numbers(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_has_many_numbers, value.values()))
    return isinstance(value, np.ndarray) and value.size > _FEW_NUMBERS and value.dtype.kind in "iuf"


def to_builtin(value: Any) -> Any:
    """Python's own types, with None for what is undefined. A record is the fields that it has."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), value, np.array(None)).tolist()
        return value.tolist()
    if hasattr(value, "_asdict"):
        return {key: to_builtin(item) for key, item in value._asdict().items() if item is not None}
    if isinstance(value, Mapping):
        return {key: to_builtin(item) for key, item in value.items()}
    return list(map(to_builtin, value)) if isinstance(value, list | tuple) else value
