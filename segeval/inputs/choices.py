"""Scanning again for each reading of the input that a doubt chooses."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from segeval.doubts import Doubt, settle
from segeval.inputs.spec import Request
from segeval.notes import Note

_OF_A_SOURCE: dict[str, dict[str, Any]] = {
    "nodata_of": {"nodata": "none"},
    "values_of": {"values": "classes"},
}

Outcome = TypeVar("Outcome")


def until_settled(
    request: Request, attempt: Callable[[Request], tuple[Outcome, Iterable[Doubt]]]
) -> tuple[Outcome, list[Note]]:
    """The result of the first attempt that leaves no doubt, and the notes on what was chosen."""
    notes: list[Note] = []
    while True:
        result, doubts = attempt(request)
        options, said = settle(doubts, as_is=request.rules.options["as_is"], after=notes)
        notes += said
        if not options:
            return result, notes
        request = _with_choice(request, options)


def _with_choice(request: Request, choice: Mapping[str, Any]) -> Request:
    """The request as if the user had given this option too.

    One of `_OF_A_SOURCE` names a map, or None for the reference.
    """
    ((name, value),) = choice.items()
    recorded = dict(request.recorded)
    recorded["chosen"] = [*recorded.get("chosen", ()), name]
    if name not in _OF_A_SOURCE:
        return replace(
            request, rules=request.rules.choosing(**choice), recorded=recorded | {name: value}
        )
    options = _OF_A_SOURCE[name]
    if value is None:
        assert request.reference is not None
        recorded |= {f"reference_{option}": own for option, own in options.items()}
        return replace(request, reference=replace(request.reference, **options), recorded=recorded)
    maps = {**request.maps, value: replace(request.maps[value], **options)}
    own = recorded.get("for", {})
    recorded["for"] = own | {value: own.get(value, {}) | options}
    return replace(request, maps=maps, recorded=recorded)
