"""One sample that is labelled for several dates. Its points keep the strata of their draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.model.data import stack_along
from segeval.model.markers import PREDICTED_NODATA
from segeval.notes import Note
from segeval.sampling.frames import OTHER_STRATA, Frame
from segeval.sampling.labelled import SampledMap
from segeval.sampling.stratified_sample import PointColumns
from segeval.text import distinct, listing, plural

if TYPE_CHECKING:
    import xarray as xr

_OF_A_DATE = ("status", "weight", "reference", "predicted")
_COUNTS = ("points", "stratum_size", "stratum_samples", "sample_matrix", "tolerant_sample_matrix")
_MOST_DATES_NOTED_APART = 3


def frame_of_a_later_date(first: Frame, by_first: SampledMap | None) -> Frame:
    """`by_first` is the later map as it was read with the first for its zones."""
    classes_in: Sequence[tuple[Any, int]] = ()
    if by_first and by_first.zones:
        # The points tell which stratum each of those zones is, whatever it is called there.
        pairs = Counter(zip(by_first.zones, first.strata, strict=True))
        stratum_of = dict(pair for pair, _ in reversed(pairs.most_common()))
        found = ((stratum_of.get(zone), code) for zone, code in by_first.sizes.pixels)
        classes_in = distinct(pair for pair in found if pair[0] is not None)
    return replace(first, classes_in=classes_in, is_first_map=False)


def within_frame(map: SampledMap, frame: Frame) -> SampledMap:
    """A point that has no stratum cannot have been drawn, so it counts at no date."""
    is_lost = np.array([stratum is None for stratum in frame.strata]) & (map.markers >= 0)
    predicted = [None if lost else code for code, lost in zip(map.predicted, is_lost, strict=True)]
    return replace(
        map, predicted=predicted, markers=np.where(is_lost, PREDICTED_NODATA, map.markers)
    )


def column_doubts(
    columns: Mapping[str, str], years: Sequence[int] | None, of_columns: Sequence[int] | None
) -> Iterator[Doubt]:
    """`columns` go by their dates. Both may have years in their names, which should then agree."""
    if not (years and of_columns):
        return
    for (date, column), ours, theirs in zip(columns.items(), years, of_columns, strict=True):
        if ours != theirs:
            evidence = (
                f"The map {date} would be scored against the labels in the column '{column}', "
                "whose name has another year."
            )
            reading = Reading(
                "the names give the right years", "the columns to --field in the order of the maps"
            )
            yield Doubt("columns of dates", evidence, (reading,))
            return


def along_dates(by_date: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Each date's estimates along `map`. They have the same classes."""
    parts = [own.assign(coverage=own.attrs["coverage"]) for own in by_date.values()]
    names = dict(
        zip(map(str, parts[0]["label"].values), parts[0]["name"].values.tolist(), strict=True)
    )
    if any(set(own["stratum"].values.tolist()) <= set(names.values()) for own in parts):
        # Drawn points record their strata by code, and only their own map's date names those.
        strata = ([names.get(code, code) for code in own["stratum"].values] for own in parts)
        parts = [own.assign_coords(stratum=named) for own, named in zip(parts, strata, strict=True)]
    zeros = {f"{name}{end}": 0 for name in _COUNTS for end in ("", "_whole")}
    zeros |= {str(name): False for name, own in parts[0].items() if own.dtype == bool}
    for dim in filter(parts[0].dims.__contains__, ("stratum", "reason", "zone")):
        labels = list(distinct(label for own in parts for label in own[dim].values.tolist()))
        parts = [own.reindex({dim: labels}, fill_value=zeros) for own in parts]
    dataset = stack_along("map", list(by_date), parts)
    return dataset.assign_attrs(dates=list(by_date), coverage=float(dataset["coverage"].min()))


def points_by_date(by_date: Sequence[PointColumns]) -> dict[str, Any]:
    """The first date's columns, of which those that differ are by date and then by point."""
    columns: list[Mapping[str, Any]] = list(by_date)
    stacked = {name: np.vstack([own[name] for own in columns]) for name in _OF_A_DATE}
    strata = zip(*(own["stratum"] for own in columns), strict=True)
    known = [next((own for own in row if own is not None), None) for row in strata]
    return {**columns[0], **stacked, "stratum": known}


def notes_by_date(by_date: Mapping[str, Sequence[Note]]) -> Iterator[Note]:
    """Each note once, with the dates that it holds for. Of many of one kind, the first stands."""
    dates_of: dict[str, dict[Note, list[str]]] = {}
    for date, notes in by_date.items():
        for note in distinct(notes):
            dates_of.setdefault(note.kind, {}).setdefault(note, []).append(date)
    # Points that were drawn on one date are bound to have other strata than the rest.
    if sum(map(len, dates_of.get(OTHER_STRATA, {}).values())) < len(by_date):
        dates_of.pop(OTHER_STRATA, None)
    for alike in dates_of.values():
        are_many = len(distinct(map(tuple, alike.values()))) > _MOST_DATES_NOTED_APART
        for note, dates in alike.items():
            scope = [] if len(dates) == len(by_date) else [listing(dates)]
            if are_many:
                others = {date for own in alike.values() for date in own} - set(dates)
                scope = [f"{listing(dates)} (and similarly at {plural(len(others), 'other date')})"]
            yield note._replace(scope=", ".join(filter(None, [*scope, note.scope])))
            if are_many:
                break
