"""A result's numbers in rows, unrounded: under flat names, and as every table of a workbook."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.crs import is_geographic
from segeval.model.markers import NO_CLASS
from segeval.results import Classes, Entry, Matrix, Result
from segeval.results.series import Series
from segeval.stats.reproducibility import LevelDeviations, LevelSpread
from segeval.stats.scores import Scores

if TYPE_CHECKING:
    from segeval.sampling.interpreters import Agreement

Part = Entry | LevelSpread | LevelDeviations  # what has a place and scores
Record = Mapping[str, object]  # a row, by its headers
Rows = Iterator[list[object]]
Keyed = Iterable[tuple[Record, Entry]]  # each with the columns that say whose it is

_LONGEST_NAME, _LONGEST_TAG = 31, 8  # a sheet's name, and the part of it that names a level
_OF_ALL_LEVELS = ("Strata", "Account of")


class Number(NamedTuple):
    """One number, or one for each class.

    Attributes:
        metric: The metric that it is a statistic of, if any.
        is_value: Whether it is a score or a difference itself, and not its uncertainty.
    """

    name: str
    value: Column | float
    metric: str | None = None
    is_value: bool = True


def numbers(part: Part, *, per_class: bool) -> Iterator[Number]:
    """The overall numbers of an entry or a level, or else those of its classes."""
    if not per_class:
        yield from (Number(name, own) for name, own in _facts(part).items() if own is not None)
    found = list(of_scores(part.scores, per_class=per_class))
    if isinstance(part, Entry) and part.has_intervals:  # the values are what most readers want
        found.sort(key=lambda number: not number.is_value)
    yield from found
    if isinstance(part, Entry) and part.differences:
        yield from of_scores(part.differences, "_difference", per_class=per_class)


def by_name(part: Part, *, per_class: bool) -> dict[str, Column | float]:
    return {number.name: number.value for number in numbers(part, per_class=per_class)}


def of_scores(scores: Scores[object], suffix: str = "", *, per_class: bool) -> Iterator[Number]:
    for metric in scores.per_class if per_class else scores.overall:
        for statistic, value in scores.statistics(metric).items():
            if statistic == "value":
                yield Number(f"{metric}{suffix}", value, metric)
            else:
                own = np.asarray(value, int) if statistic == "thin" else value  # 1 or 0
                yield Number(f"{metric}{suffix}_{statistic}", own, metric, is_value=False)


def _facts(part: Part) -> Mapping[str, float | None]:
    """The amounts that the scores rest on."""
    if isinstance(part, Entry):
        account = {f"pixels_{reason}": pixels for reason, pixels in part.account.items()}
        return {"scored": part.scored, "coverage": part.coverage, **account}
    facts: dict[str, float] = {"units": part.units, "used": part.used}
    if isinstance(part, LevelSpread):
        facts["min_gini"] = part.min_gini
        facts |= {f"left_out_{reason}": units for reason, units in part.left_out.items()}
        facts["left_out_error_share"] = part.left_out_errors.share
    return facts


class DataTable(NamedTuple):
    """Its rows may be made only as they are written. None and NaN are empty cells."""

    name: str
    headers: Sequence[str]
    rows: Iterable[Sequence[object]]

    @classmethod
    def of_columns(cls, name: str, columns: Mapping[str, Iterable[object]]) -> DataTable:
        return cls(name, list(columns), zip(*columns.values(), strict=True))

    @classmethod
    def of_records(
        cls, name: str, records: Iterable[Record], headers: Sequence[str] = ()
    ) -> DataTable:
        """By default the first record gives the headers. With no record there are none."""
        rest = iter(records)
        if (first := next(rest, None)) is None:
            return cls(name, [], [])
        headers = headers or list(first)
        rows = ([own.get(key) for key in headers] for own in chain([first], rest))
        return cls(name, headers, rows)

    @classmethod
    def stacked(cls, name: str, tables: Iterable[tuple[Record, Rows]]) -> DataTable:
        """Tables that start with the same headers, one below another and each after its keys."""
        parts = [(keys, next(rows), rows) for keys, rows in tables]
        if not parts:
            return cls(name, [], [])
        keys, headers, _ = parts[0]
        body = ([*own.values(), *row] for own, _, rows in parts for row in rows)
        return cls(name, [*keys, *map(str, headers)], body)


def result_tables(result: Result) -> Iterator[DataTable]:
    """Some have no headers, as this kind of result lacks them."""
    tables_of = _of_change if result.kind == "change" else _of_maps
    yield from tables_of(result)
    for tag, level in zip(level_tags(result), result.levels.values(), strict=True):
        own_tables = (own for own in tables_of(level) if not own.name.startswith(_OF_ALL_LEVELS))
        yield from (own._replace(name=f"{tag} {own.name}"[:_LONGEST_NAME]) for own in own_tables)
    for own in _of_maps(result.unions) if result.unions else ():
        if "class" in own.name.lower():
            name = own.name.lower().replace("classes", "unions").replace("class", "union")
            yield own._replace(name=name.capitalize())
    if result.sample.interpreters:
        yield from _of_interpreters(result.sample.interpreters)
    renamed = {"x": "lon", "y": "lat"} if is_geographic(result.sample.crs) else {}
    points = {renamed.get(name, name): own for name, own in result.sample.points.items()}
    yield DataTable.of_columns("Points", points)
    yield DataTable.of_records("Notes", ({"note": note} for note in result.notes))
    settings = [item for item in result.settings.items() if not isinstance(item[1], list)]
    settings += zip(level_tags(result), (f"legend level {n}" for n in result.levels), strict=True)
    yield DataTable("Settings", ["setting", "value"], settings)


def level_tags(result: Result) -> list[str]:
    """What tells each level's sheets, files and layers apart: its name, or else a number."""
    tags = [re.sub(r"[\W_]+", " ", name).strip() for name in result.levels]
    do_fit = all(0 < len(tag) <= _LONGEST_TAG for tag in tags)
    if do_fit and len(set(map(str.casefold, tags))) == len(tags):
        return tags
    return [f"Group {number}" for number in range(1, len(tags) + 1)]


def _of_maps(result: Result) -> Iterator[DataTable]:
    first, labels = result.first, _labels(result.classes)
    maps = [(entry.owner if len(result.entries) > 1 else {}, entry) for entry in result.entries]
    models = [(model.owner, model) for model in result.models]
    if result.dates:
        yield DataTable.of_records(
            "By date", (row for own in result.entries for row in _of_a_date(own))
        )
    if result.kind == "estimate":
        for name, keyed in (("Olofsson", maps), ("Olofsson by zone", _units(maps))):
            yield DataTable.stacked(name, ((keys, _olofsson(own)) for keys, own in keyed))
    yield DataTable.of_records("Leaderboard", _standings(result))
    yield _long("Overall", ((keys, own.scores) for keys, own in maps))
    yield _values_by_class("Classes", maps)
    yield _long("Class intervals", ((k, e.scores) for k, e in maps if e.has_intervals), labels)
    yield from _matrices("Matrix", [(keys, own.matrix) for keys, own in maps], result)
    yield from _matrices("Tolerant matrix", [(k, e.tolerant_matrix) for k, e in maps], result)
    yield DataTable.of_records("Matching", _matching(maps))
    for prefix, keyed in (("", maps), ("Model ", models)):
        differences = [(keys, own.differences) for keys, own in keyed if own.differences]
        yield _long(f"{prefix}differences".capitalize(), differences)
        yield _long(f"{prefix}class differences".capitalize(), differences, labels)
        levels = [
            ({**keys, **level.place}, level.scores)
            for keys, own in keyed
            for level in own.spreads or own.deviations
        ]
        yield _long(f"{prefix}spread".capitalize(), levels)
        yield _long(f"{prefix}class spread".capitalize(), levels, labels)
    yield _long("Models", ((keys, own.scores) for keys, own in models))
    yield _long("Model classes", ((keys, own.scores) for keys, own in models), labels)
    yield from _of_places(maps)
    if first.change:
        covers = [{"name": name} for name in first.change.covers]
        for name, keyed in (("Change", maps), ("Change by zone", _units(maps))):
            yield _long(name, ((k, own.change.scores) for k, own in keyed if own.change), covers)
    yield from _of_units(maps, result)
    points = (
        {**label, "threshold": threshold, "precision": precision, "recall": recall}
        for label, curve in zip(labels, first.curves, strict=False)
        for precision, recall, threshold in zip(*curve, strict=True)
    )
    yield DataTable.of_records("Curves", points)
    of_strata = maps if result.dates else [({}, first)]
    yield DataTable.of_records(
        "Strata", ({**k, **own._asdict()} for k, e in of_strata for own in e.strata)
    )
    if result.dates:
        yield DataTable.of_records("Account of points", ({**k, **own.account} for k, own in maps))
    elif first.account:
        noun = _counted(result)
        yield DataTable(f"Account of {noun}", ["reason", noun], first.account.items())


def _of_a_date(entry: Entry) -> Iterator[Record]:
    """A row for each class, and beside it the date's overall accuracy."""
    area = "area_ha" if "area_ha" in entry.scores else "area"
    titles = {
        "accuracy": "overall_accuracy",
        "precision": "users_accuracy",
        "recall": "producers_accuracy",
        area: f"estimated_{area}",
    }
    columns = (
        {"mapped_area_ha": entry.scores.per_class.get("mapped_area_ha")}
        if area == "area_ha"
        else {}
    )
    for metric, title in titles.items():
        own = entry.scores.statistics(metric)
        columns |= {
            title: own["value"],
            **{f"{title}_{end}": own[end] for end in ("se", "low", "high")},
        }
    shape = len(entry.classes.codes)
    filled = {
        name: np.broadcast_to(np.nan if own is None else own, shape)
        for name, own in columns.items()
    }
    keys = {"date": entry.name, "points": entry.account["scored"]}
    return _class_records(keys, entry.classes, filled)


def _of_interpreters(agreement: Agreement) -> Iterator[DataTable]:
    overall = {"interpreters": "all", **agreement._asdict()}
    pairs = ({"interpreters": " and ".join(own.names), **own._asdict()} for own in agreement.pairs)
    headers = "interpreters", "points", "agreement", "unanimous", "alpha"
    yield DataTable.of_records("Interpreters", [overall, *pairs], headers)
    rows = (
        [own.id, *own.labels, "yes" if own.is_tie else "no", own.label]
        for own in agreement.disputed
    )
    yield DataTable("Disputed points", ["id", *agreement.names, "tie", "label"], rows)


def _matching(maps: Keyed) -> Iterator[Record]:
    for keys, entry in maps:
        for row in zip(*entry.matching or (), strict=True):
            yield {**keys, **dict(zip(("threshold", "found", "missed", "false"), row, strict=True))}


def _standings(result: Result) -> Iterator[Record]:
    if ranks := result.ranks:
        for name, row in ranks.rows.items():
            owner = {"model" if result.models else "map": name}
            for metric, standing in zip(ranks.metrics, row, strict=True):
                yield {**owner, "metric": metric.label(result.classes.codes), **standing._asdict()}


def _of_places(maps: Keyed) -> Iterator[DataTable]:
    worst = (
        {**keys, **level.place, **{k: v for k, v in unit._asdict().items() if v is not None}}
        for keys, entry in maps
        for level in entry.spreads
        for unit in level.worst
    )
    yield DataTable.of_records("Worst units", worst)
    wins = [(keys, entry.wins) for keys, entry in maps if entry.wins]
    for name, by_map in (
        ("Largest wins", [(keys, own.largest_wins) for keys, own in wins]),
        ("Largest losses", [(keys, own.largest_losses) for keys, own in wins]),
    ):
        blocks = ({**keys, **block._asdict()} for keys, own in by_map for block in own)
        yield DataTable.of_records(name, blocks)


def _of_units(maps: Keyed, result: Result) -> Iterator[DataTable]:
    if not result.first.units:
        return
    first = result.first.units[0]
    kind = "Tile" if "row" in first.place else next(iter(first.place)).capitalize()

    def overall(keys: Record, unit: Entry) -> Record:
        return {**keys, **by_name(unit, per_class=False)}

    def by_class(keys: Record, unit: Entry) -> Iterator[Record]:
        return _class_records(keys, unit.classes, by_name(unit, per_class=True))

    # The baseline has no differences, and a small zone no intervals. So gather every column first.
    headers, class_headers = dict[str, None](), dict[str, None]()
    for map in maps:
        for unit in islice(_units([map]), None if first.matrix else 1):
            headers |= dict.fromkeys(overall(*unit))
            class_headers |= dict.fromkeys(next(by_class(*unit)))
    yield DataTable.of_records(f"{kind}s", (overall(*unit) for unit in _units(maps)), [*headers])
    records = (record for unit in _units(maps) for record in by_class(*unit))
    yield DataTable.of_records(f"{kind} classes", records, [*class_headers])
    if first.matrix:
        yield _cells(f"{kind} matrices", _units(maps), _counted(result), "reference", "predicted")


def _of_series(result: Result, whole: Series) -> Iterator[DataTable]:
    labels, unit = _labels(result.classes), "hectares" if whole.unit == "ha" else "pixels"

    def areas(series: Series) -> Iterator[Record]:
        for label, amounts in zip(labels, series.amounts.T.tolist(), strict=True):
            yield {**series.place, **label, **dict(zip(result.dates, amounts, strict=True))}

    def trajectories(series: Series) -> Iterator[Record]:
        for own in series.trajectories:
            area = {} if own.area_ha is None else {"area_ha": own.area_ha}
            names = {"trajectory": own.name, "classes": own.codes}
            yield {**series.place, **names, "pixels": own.pixels, **area}

    for parts, of_zones in (([whole], ""), (whole.units, "Zone ")):
        for name, records in (
            (f"{unit} by date", chain.from_iterable(map(areas, parts))),
            ("series", ({**own.place, **own.totals} for own in parts)),
            ("trajectories", chain.from_iterable(map(trajectories, parts))),
        ):
            yield DataTable.of_records(f"{of_zones}{name}".capitalize(), records)


def _of_change(result: Result) -> Iterator[DataTable]:
    if result.series:
        yield from _of_series(result, result.series)
    steps = [(step.owner, step) for step in result.entries]
    zones = list(_units(steps))
    yield _values_by_class("Change", steps)
    by_unit: dict[str, list[tuple[Record, Rows]]] = {
        "hectares": [],
        "pixels": [],
        "proportions": [],
    }
    for keys, step in steps:
        pixels, hectares, _ = step.matrix
        amounts = hectares, pixels, _as_shares(pixels if hectares is None else hectares)
        for tables, cells in zip(by_unit.values(), amounts, strict=True):
            if cells is not None:
                tables.append((keys, _with_totals("Before \\ After", step.classes.names, cells)))
    yield from (DataTable.stacked(f"Matrix in {unit}", own) for unit, own in by_unit.items())
    for name, keyed in (("Totals", steps), ("Zones", zones)):
        yield DataTable.of_records(name, ({**keys, **own.scores.overall} for keys, own in keyed))
    yield _values_by_class("Change by zone", zones)
    yield _cells("Zone matrices", zones, "pixels", "before", "after")
    yield DataTable.of_records("Account of pixels", ({**k, **own.account} for k, own in steps))


def _units(keyed: Keyed) -> Iterator[tuple[Record, Entry]]:
    return (({**keys, **unit.place}, unit) for keys, entry in keyed for unit in entry.units)


def _labels(classes: Classes) -> list[Record]:
    return [{"class": c, "name": n} for c, n in zip(classes.codes, classes.names, strict=True)]


def _counted(result: Result) -> str:
    return "points" if result.kind == "estimate" else "pixels"


def _long(
    name: str,
    keyed: Iterable[tuple[Record, Scores[object]]],
    labels: Sequence[Record] | None = None,
) -> DataTable:
    """A row for each metric or, with `labels`, for each class's. Each statistic is a column."""

    def records(keys: Record, scores: Scores[object]) -> Iterator[Record]:
        for metric in scores.overall if labels is None else scores.per_class:
            statistics = scores.statistics(metric)
            if labels is None:
                yield {**keys, "metric": metric, **statistics}
            for k, label in enumerate(labels or ()):
                own = {statistic: values[k] for statistic, values in statistics.items()}
                yield {**keys, **label, "metric": metric, **own}

    return DataTable.of_records(name, (record for own in keyed for record in records(*own)))


def _values_by_class(name: str, keyed: Keyed) -> DataTable:
    """A row for each class, with a column for each metric."""
    by_entry = (_class_records(keys, own.classes, own.scores.per_class) for keys, own in keyed)
    return DataTable.of_records(name, chain.from_iterable(by_entry))


def _class_records(keys: Record, classes: Classes, columns: Mapping[str, Any]) -> Iterator[Record]:
    for k, label in enumerate(_labels(classes)):
        yield {**keys, **label, **{name: values[k] for name, values in columns.items()}}


def _as_shares(cells: Column) -> Column:
    return np.asarray(cells / cells.sum())


def _matrices(
    name: str, keyed: Sequence[tuple[Record, Matrix]], result: Result
) -> Iterator[DataTable]:
    by_unit: dict[str, list[tuple[Record, Rows]]] = {}
    further = [NO_CLASS] if any(matrix.unclassified.any() for _, matrix in keyed) else []
    for keys, matrix in keyed:
        if not matrix:
            continue
        counts, hectares, proportions = matrix
        if proportions is None and result.kind != "estimate":  # points are not in proportion
            by_area = result.weight == "area"
            proportions = _as_shares(hectares if by_area and hectares is not None else counts)
        amounts = {_counted(result): counts, "hectares": hectares, "proportions": proportions}
        for unit, cells in amounts.items():
            if cells is not None:
                shown = cells[:, : len(cells) + len(further)]
                rows = _with_totals("Reference \\ Predicted", result.classes.names, shown, further)
                by_unit.setdefault(unit, []).append((keys, rows))
    return (DataTable.stacked(f"{name} in {unit}", tables) for unit, tables in by_unit.items())


def _cells(name: str, keyed: Keyed, counted: str, rows: str, columns: str) -> DataTable:
    """A row for each cell that is not empty."""

    def records(keys: Record, entry: Entry) -> Iterator[Record]:
        names, (counts, hectares, _) = [*entry.classes.names, NO_CLASS], entry.matrix
        for row, col in np.argwhere(counts):
            area = {} if hectares is None else {"area_ha": hectares[row, col]}
            yield {**keys, rows: names[row], columns: names[col], counted: counts[row, col], **area}

    return DataTable.of_records(name, (record for own in keyed for record in records(*own)))


def _with_totals(
    corner: str, names: Sequence[str], cells: Column, further: Sequence[str] = ()
) -> Rows:
    """`further` names any columns after the classes."""
    yield [corner, *names, *further, "Total"]
    for name, row in zip((*names, "Total"), (*cells, cells.sum(axis=0)), strict=True):
        yield [name, *row.tolist(), row.sum()]


def _olofsson(entry: Entry) -> Rows:
    """Area proportions with the map's classes in rows, the accuracies, and the areas.

    Olofsson et al. 2014 recommend this table. A margin is the usual multiple of the standard
    error, and the interval beside it may be lopsided.
    """
    kept, per_class = entry.classes.shown, entry.scores.per_class
    names, level = [entry.classes.names[k] for k in kept], f"{entry.method.confidence * 100:g}%"

    def estimated(title: str, metric: str) -> dict[str, Any]:
        own = entry.scores.statistics(metric)
        if metric in per_class:
            own = {statistic: values[kept] for statistic, values in own.items()}
        return {
            title: own["value"],
            f"{title} ± ({level})": entry.method.margin_factor * own["se"],
            f"{title}, low": own["low"],
            f"{title}, high": own["high"],
            f"{title} is thin": np.where(own["thin"], "yes", "no").tolist(),
        }

    right = estimated("User's accuracy", "precision")
    if "mapped_area_ha" in per_class:
        right["Mapped ha"] = per_class["mapped_area_ha"][kept]
    if "area_ha" in per_class:
        right |= estimated("Estimated ha", "area_ha")
    else:
        right |= estimated("Estimated area", "area")
    summed = "Mapped ha", "Estimated ha", "Estimated area"
    totals = [np.sum(column) if header in summed else None for header, column in right.items()]
    beside = [list(right), *zip(*right.values(), strict=True), totals]
    matrix = _with_totals("Map \\ Reference", names, entry.matrix.shares[np.ix_(kept, kept)].T)
    yield from ([*row, *more] for row, more in zip(matrix, beside, strict=True))
    for title, values in estimated("Producer's accuracy", "recall").items():
        yield [title, *values, *[None] * (1 + len(right))]
    for title, value in estimated("Overall accuracy", "accuracy").items():
        yield [title, *[None] * len(names), value, *[None] * len(right)]
