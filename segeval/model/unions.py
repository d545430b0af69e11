"""Unions of classes, as counts of their own in which each union is a class."""

from dataclasses import replace

import numpy as np

from segeval.model.data import CountData, Part
from segeval.model.legend import Legend
from segeval.model.spatial import Spatial
from segeval.model.table import Table, concat


def of_unions(data: CountData) -> CountData | None:
    """Unions may overlap, so these are multilabel counts. Their codes count from 1."""
    if not (unions := data.legend.unions):
        return None
    data = data.select(grain=data.grains[0])
    tables = {
        name: _as_classes(table)
        for name, table in data.spatial_tables.items()
        if "union" in table.keys
    }
    if not data.is_multilabel:
        tables["multilabel"] = _from_confusion(data)
    # The confusion only says how many pixels are scored.
    reason = np.minimum(data.table["reference"], 0)
    table = data.table.with_keys(reference=reason, predicted=reason)
    kept = data.spatial.without(set(data.spatial.measures) - tables.keys()).options
    names = dict(enumerate(unions, 1))
    return replace(
        data,
        classes=tuple(names),
        legend=Legend(names),
        parts=(Part(table, tuple(names), data.maps, data.layout, tables),),
        notes=(),
        scores={},
        spatial=Spatial(tuple((kept | {"multilabel": True}).items())),
        needs_check=False,
        whole_reference=None,
        are_unions=True,
    )


def _as_classes(table: Table) -> Table:
    rows = table.where(table["union"] >= 0)
    return rows.with_keys(reference=rows["union"], predicted=rows["union"])


def _from_confusion(data: CountData) -> Table:
    rows, parts = data.table.where(data.table["reference"] >= 0), []
    for number, codes in enumerate(data.legend.unions.values()):
        is_member = np.array([*(code in codes for code in data.classes), False])
        sides = is_member[rows["reference"]] + 2 * is_member[rows["predicted"]]
        parts.append(
            rows.with_keys(reference=number, predicted=number, sides=sides).where(sides > 0)
        )
    return concat(parts)
