"""Adding batches of masks, of which only some showed that 255 and 1 are the same class."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from segeval.errors import InputError
from segeval.model.table import used

if TYPE_CHECKING:
    from segeval.model.data import CountData

WHITES = (255, 65_535)  # the foreground of masks of 8 and of 16 bits
_CODES_OF_MASKS = {0, 1, *WHITES}
_SETTLING = ("binary", "as_is", "ignore", "legend")  # options by which the user says what 255 is


def in_one_coding(first: CountData, second: CountData) -> tuple[CountData, CountData]:
    """The two counts as they would be if their images had been counted together."""
    classes = {*first.classes, *second.classes}
    if not classes <= _CODES_OF_MASKS:
        return first, second
    chosen = [_is_chosen(first), _is_chosen(second)]
    is_mixed = 1 in classes and not classes.isdisjoint(WHITES)
    if all(chosen) or not (any(chosen) or is_mixed):
        return first, second
    unsure = [data for data in (first, second) if not _is_chosen(data)]
    if any(data.option_values(name) != {None} for data in unsure for name in _SETTLING):
        return first, second
    if any(1 in data.classes and not set(WHITES).isdisjoint(data.classes) for data in unsure):
        is_one_class = False  # and joining their rows at every step of a loop would be slow
    else:
        whites = {side for data in unsure for side in _sides_with(data, WHITES)}
        ones = {side for data in unsure for side in _sides_with(data, (1,))}
        is_one_class = whites.isdisjoint(ones) and len(ones) < 2
    if is_one_class:
        return _as_binary(first), _as_binary(second)
    if any(chosen):
        raise InputError(
            "Some of these masks have 255 where others have 1. If 255 marks unlabelled pixels, "
            "count with ignore=255. If both mark the one class, count with binary=True."
        )
    return first, second


def _as_binary(data: CountData) -> CountData:
    if _is_chosen(data):
        return data
    parts = tuple(
        part._replace(classes=tuple(min(code, 1) for code in part.classes)) for part in data.parts
    )
    classes = tuple(sorted({min(code, 1) for code in data.classes}))
    return replace(data, classes=classes, parts=parts).with_options(binary=True, chosen=["binary"])


def _is_chosen(data: CountData) -> bool:
    return any("binary" in run.options.get("chosen", ()) for run in data.runs)


def _sides_with(data: CountData, codes: tuple[int, ...]) -> list[str]:
    keys = data.table.keys
    return [s for s in ("reference", "predicted") if set(codes) & set(used(data.classes, keys[s]))]
