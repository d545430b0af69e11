"""Every table in the document of a result."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from segeval.model.markers import NO_CLASS
from segeval.output.documents import Document
from segeval.output.tables.data_table import DataTable, Record
from segeval.output.tables.flat import named_values, place_of
from segeval.output.tables.matrices import Rows, olofsson, stacked, with_totals

Parts = Iterable[tuple[Record, Document]]  # each with the columns that say whose it is


def result_tables(document: Document, *more: DataTable) -> Iterator[DataTable]:
    """Some have no headers, as this kind of result lacks them."""
    yield from (_of_change if "transitions" in document else _of_maps)(document)
    yield from more
    yield DataTable.of_records("Notes", ({"note": note} for note in document["notes"]))
    settings = (item for item in document.items() if isinstance(item[1], str | int | float))
    yield DataTable(
        "Settings", ["setting", "value"], [item for item in settings if item[0] != "schema"]
    )


def _of_maps(document: Document) -> Iterator[DataTable]:
    entries, first = document["maps"], document["maps"][0]
    maps = [({"map": entry["name"]} if len(entries) > 1 else {}, entry) for entry in entries]
    models = [({"model": entry["name"]}, entry) for entry in document.get("models", ())]
    classes = [
        {"class": code, "name": name}
        for code, name in zip(first["classes"], first["names"], strict=True)
    ]
    if "population_matrix" in first:
        yield stacked("Olofsson", ((owner, olofsson(e, e)) for owner, e in maps))
        yield stacked(
            "Olofsson by zone",
            ((o, olofsson(e, first)) for o, e in _within(maps, "units")),
        )
    ranked = document.get("leaderboard", {}).get("rows", ())
    kind = "model" if models else "map"
    yield _long("Leaderboard", (({kind: row["name"]}, row) for row in ranked), "scores")
    yield _long("Overall", maps, "overall")
    yield _by_class("Classes", [(o, {"per_class": e["per_class"]}) for o, e in maps], classes)
    yield _long(
        "Class intervals", [own for own in maps if own[1].get("intervals")], "per_class", classes
    )
    by_area = document.get("weight") == "area"
    yield from _matrices("Matrix", maps, by_area=by_area)
    tolerant = [(owner, own | own["tolerant"]) for owner, own in maps if "tolerant" in own]
    yield from _matrices("Tolerant matrix", tolerant, by_area=by_area)
    for prefix, parts in (("", maps), ("Model ", models)):
        yield _long(f"{prefix}differences".capitalize(), parts, "difference")
        yield _long(f"{prefix}class differences".capitalize(), parts, "class_difference", classes)
        yield _long(f"{prefix}spread".capitalize(), _within(parts, "levels"), "metrics")
        yield _long(
            f"{prefix}class spread".capitalize(), _within(parts, "levels"), "per_class", classes
        )
    yield _long("Models", models, "overall")
    yield _long("Model classes", models, "per_class", classes)
    yield _listed("Worst units", _within(maps, "levels"), "worst")
    for outcome in ("wins", "losses"):
        yield _listed(
            f"Largest {outcome}", [(o, e.get("where", {})) for o, e in maps], f"largest_{outcome}"
        )
    if covers := [{"name": name} for name in first.get("change", {}).get("names", ())]:
        yield _long("Change", [(o, e["change"]) for o, e in maps], "per_class", covers)
        yield _long(
            "Change by zone",
            ((o, e["change"]) for o, e in _within(maps, "units")),
            "per_class",
            covers,
        )
    yield from _of_units(maps, classes)
    points = (
        {**label, "threshold": threshold, "precision": precision, "recall": recall}
        for label, curve in zip(classes, first.get("curves", ()), strict=False)
        for threshold, precision, recall in zip(*curve.values(), strict=True)
    )
    yield DataTable.of_records("Curves", points)
    yield _listed("Strata", [({}, first)], "strata")
    noun = "points" if "population_matrix" in first else "pixels"
    if "pixels" in first:
        yield DataTable(f"Account of {noun}", ["reason", noun], first["pixels"].items())


def _of_units(maps: Parts, classes: Sequence[Record]) -> Iterator[DataTable]:
    if (first := next(_within(maps, "units"), None)) is None:
        return
    kind = "Tile" if "row" in first[1] else next(iter(place_of(first[1]))).capitalize()
    headers, class_headers = dict[str, None](), dict[str, None]()
    # The baseline has no differences, and a small zone no intervals. So gather every column first.
    for owner, entry in maps:
        for place, unit in islice(
            _within([(owner, entry)], "units"), None if "matrix" in first[1] else 1
        ):
            headers |= dict.fromkeys([*place, *dict(named_values(unit)[0])])
            class_headers |= dict.fromkeys(next(_class_records(place, unit, classes)))
    records = ({**owner, **dict(named_values(unit)[0])} for owner, unit in _within(maps, "units"))
    yield DataTable.of_records(f"{kind}s", records, list(headers))
    by_class = (own for part in _within(maps, "units") for own in _class_records(*part, classes))
    yield DataTable.of_records(f"{kind} classes", by_class, list(class_headers))
    yield _cells(
        f"{kind} matrices",
        ((o, _amounts(u)) for o, u in _within(maps, "units") if "matrix" in u),
        [*(c["name"] for c in classes), NO_CLASS],
        ("reference", "predicted"),
    )


def _of_change(document: Document) -> Iterator[DataTable]:
    steps = [({"from": step["from"], "to": step["to"]}, step) for step in document["transitions"]]
    first = steps[0][1]
    classes = [
        {"class": code, "name": name}
        for code, name in zip(first["classes"], first["names"], strict=True)
    ]
    yield _by_class(
        "Change", [(owner, {"per_class": step["per_class"]}) for owner, step in steps], classes
    )
    for unit, key in (("hectares", "area_ha"), ("pixels", "pixels"), ("proportions", None)):
        matrices = [
            (o, step[key] if key else _as_shares(step.get("area_ha", step["pixels"])))
            for o, step in steps
            if key is None or key in step
        ]
        yield stacked(
            f"Matrix in {unit}",
            ((o, with_totals("Before \\ After", first["names"], cells)) for o, cells in matrices),
        )
    zones = list(_within(steps, "units"))
    for name, parts in (("Totals", steps), ("Zones", zones)):
        yield DataTable.of_records(name, ({**owner, **part["overall"]} for owner, part in parts))
    yield _by_class(
        "Change by zone", [(o, {"per_class": unit["per_class"]}) for o, unit in zones], classes
    )
    amounts = (
        (o, {k: v for k, v in unit.items() if k in ("pixels", "area_ha")}) for o, unit in zones
    )
    yield _cells("Zone matrices", amounts, first["names"], ("before", "after"))
    yield DataTable.of_records(
        "Account of pixels", ({**o, **step["pixel_account"]} for o, step in steps)
    )


def _within(parts: Parts, key: str) -> Iterator[tuple[Record, Document]]:
    """The units or the levels of each part."""
    return (({**owner, **place_of(own)}, own) for owner, part in parts for own in part.get(key, ()))


def _listed(name: str, parts: Parts, key: str) -> DataTable:
    return DataTable.of_records(
        name, ({**o, **own} for o, part in parts for own in part.get(key, ()))
    )


def _long(name: str, parts: Parts, key: str, classes: Sequence[Record] | None = None) -> DataTable:
    """A row for each metric, or for each class's, with a column for each statistic."""

    def records(owner: Record, part: Document) -> Iterator[Record]:
        intervals = (part.get("intervals") or {}).get(key, {})
        for metric, value in part.get(key, {}).items():
            ends = intervals.get(metric, {})
            if classes is None:
                yield {**owner, "metric": metric, **_as_statistics(value), **ends}
            for k, label in enumerate(classes or ()):
                own = {statistic: values[k] for statistic, values in ends.items()}
                yield {**owner, **label, "metric": metric, **_as_statistics(value[k]), **own}

    return DataTable.of_records(name, (record for part in parts for record in records(*part)))


def _as_statistics(value: Any) -> Record:
    return value if isinstance(value, dict) else {"value": value}


def _by_class(name: str, parts: Parts, classes: Sequence[Record]) -> DataTable:
    """A row for each class, with a column for each metric."""
    return DataTable.of_records(
        name, (record for part in parts for record in _class_records(*part, classes))
    )


def _class_records(owner: Record, part: Document, classes: Sequence[Record]) -> Iterator[Record]:
    columns = dict(named_values(part)[1])
    for k, label in enumerate(classes):
        yield {**owner, **label, **{name: values[k] for name, values in columns.items()}}


def _amounts(part: Document) -> Document:
    """A part's matrices by their unit, each with a last column for what was given no class."""
    matrix, noun = part["matrix"], "points" if "population_matrix" in part else "pixels"
    amounts = {noun: np.column_stack([matrix["counts"], matrix["unclassified"]])}
    if "area_ha" in matrix:
        unclassified = matrix.get("unclassified_area_ha", matrix["unclassified"])
        amounts["area_ha"] = np.column_stack([matrix["area_ha"], unclassified])
    return amounts


def _as_shares(cells: Any) -> Any:
    return cells / cells.sum()


def _matrices(name: str, maps: Parts, *, by_area: bool) -> Iterator[DataTable]:
    by_unit: dict[str, list[tuple[Record, Rows]]] = {}
    entries = [(owner, entry) for owner, entry in maps if entry.get("matrix")]
    further = [NO_CLASS] * any(entry["matrix"]["unclassified"].any() for _, entry in entries)
    for owner, entry in entries:
        amounts = _amounts(entry)
        counted = amounts["area_ha"] if by_area else next(iter(amounts.values()))
        amounts["proportions"] = entry.get("population_matrix", _as_shares(counted))
        for unit, cells in amounts.items():
            shown = cells[:, : len(cells) + len(further)]
            rows = with_totals("Reference \\ Predicted", entry["names"], shown, further)
            by_unit.setdefault("hectares" if unit == "area_ha" else unit, []).append((owner, rows))
    return (stacked(f"{name} in {unit}", tables) for unit, tables in by_unit.items())


def _cells(name: str, parts: Parts, names: Sequence[str], axes: tuple[str, str]) -> DataTable:
    """A row for each cell that is not empty. Each part has its matrices by their unit."""
    records = (
        {**owner, axes[0]: names[row], axes[1]: names[col]}
        | {unit: cells[row, col] for unit, cells in amounts.items()}
        for owner, amounts in parts
        for row, col in np.argwhere(next(iter(amounts.values())))
    )
    return DataTable.of_records(name, records)
