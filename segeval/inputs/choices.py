"""Scanning again under the readings that doubts have chosen, until none is left."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from segeval.doubts import Doubt, settle
from segeval.inputs.spec import Request
from segeval.notes import Note

Result = TypeVar("Result")


def until_settled(
    request: Request, attempt: Callable[[Request], tuple[Result, Iterable[Doubt]]]
) -> tuple[Result, list[Note]]:
    """The result of the first attempt that leaves no doubt, and the notes on what was chosen."""
    notes: list[Note] = []
    while True:
        result, doubts = attempt(request)
        options, said = settle(doubts, as_is=request.rules.as_is, after=notes)
        notes += said
        if not options:
            return result, notes
        request = _with_choice(request, options)


def _with_choice(request: Request, choice: Mapping[str, Any]) -> Request:
    """The request as if the user had given this option too. `nodata_of` names a map or None."""
    ((name, value),) = choice.items()
    recorded = dict(request.options)
    recorded["chosen"] = [*recorded.get("chosen", ()), name]
    if name != "nodata_of":
        rules = replace(request.rules, **choice)
        return replace(request, rules=rules, options=recorded | {name: value})
    if value is None:
        assert request.reference is not None
        reference = replace(request.reference, nodata="none")
        return replace(
            request, reference=reference, options=recorded | {"reference_nodata": "none"}
        )
    maps = {**request.maps, value: replace(request.maps[value], nodata="none")}
    own = recorded.get("for", {})
    recorded["for"] = own | {value: own.get(value, {}) | {"nodata": "none"}}
    return replace(request, maps=maps, options=recorded)
