"""Matrices as tables with totals, and the table that Olofsson et al. 2014 recommend."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from segeval.model.table import Column
from segeval.output.documents import Document
from segeval.output.tables.data_table import DataTable, Record

Rows = Iterator[list[Any]]


def stacked(name: str, tables: Iterable[tuple[Record, Rows]]) -> DataTable:
    """Tables one below another, each after the columns that say whose it is.

    Each starts with its headers, which are the same for all.
    """
    parts = iter(tables)
    if (first := next(parts, None)) is None:
        return DataTable(name, [], [])
    headers = [*first[0], *next(first[1])]
    others = ((owner, rows) for owner, rows in parts if next(rows))
    return DataTable(
        name,
        headers,
        ([*owner.values(), *row] for owner, rows in chain([first], others) for row in rows),
    )


def with_totals(
    corner: str, names: Sequence[str], cells: Column, further: Sequence[str] = ()
) -> Rows:
    """`further` names any columns after the classes."""
    yield [corner, *names, *further, "Total"]
    for name, row in zip((*names, "Total"), (*cells, cells.sum(axis=0)), strict=True):
        yield [name, *row.tolist(), row.sum()]


def olofsson(part: Document, entry: Document) -> Rows:
    """Area proportions with the map's classes in rows, the accuracies, and the areas.

    A margin is the usual multiple of the standard error. The interval beside it may be lopsided.
    `part` is the map's `entry`, or one of its zones.
    """
    intervals, per_class = part["intervals"], part["per_class"]
    kept = np.flatnonzero(entry["present"])
    names = entry["names"][kept].tolist()
    level = f"{intervals['confidence'] * 100:g}%"

    def estimated(title: str, metric: str, group: str = "per_class") -> dict[str, Any]:
        own = intervals[group][metric] | {"value": part[group][metric]}
        if group == "per_class":
            own = {statistic: values[kept] for statistic, values in own.items()}
        return {
            title: own["value"],
            f"{title} ± ({level})": intervals["margin_factor"] * own["se"],
            f"{title}, low": own["low"],
            f"{title}, high": own["high"],
            f"{title} is thin": np.where(own["thin"], "yes", "no").tolist(),
        }

    right = estimated("User's accuracy", "precision")
    if "mapped_area_ha" in per_class:
        right["Mapped ha"] = per_class["mapped_area_ha"][kept]
    has_hectares = "area_ha" in per_class
    right |= estimated(
        *(("Estimated ha", "area_ha") if has_hectares else ("Estimated area", "area"))
    )
    totals = [
        np.sum(right[k]) if k in ("Mapped ha", "Estimated ha", "Estimated area") else None
        for k in right
    ]
    beside = [list(right), *zip(*right.values(), strict=True), totals]
    matrix = with_totals("Map \\ Reference", names, part["population_matrix"][np.ix_(kept, kept)].T)
    yield from ([*row, *more] for row, more in zip(matrix, beside, strict=True))
    for title, values in estimated("Producer's accuracy", "recall").items():
        yield [title, *values, *[None] * (1 + len(right))]
    for title, value in estimated("Overall accuracy", "accuracy", "overall").items():
        yield [title, *[None] * len(names), value, *[None] * len(right)]
