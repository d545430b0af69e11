"""Small pieces of English that messages share."""

import re
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def listing(items: Iterable[object], most: int = 6) -> str:
    """'a, b, c and 4 more'."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words)


def and_listing(items: Iterable[object]) -> str:
    """'a, b and c'."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def plural(number: float, noun: str) -> str:
    """'1 pixel', '2,048 classes'."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def percent(share: float) -> str:
    """A share as a percentage that never rounds to none or to all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.1%}"


def printable(text: object) -> str:
    """Spell out control characters, which could steer a terminal or break XML."""
    if (text := str(text)).isprintable():
        return text
    controls = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
    return re.sub(controls, lambda found: repr(found[0])[1:-1], text)


def distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    """The items in their order, each only once."""
    return tuple(dict.fromkeys(items))


def as_flag(name: str) -> str:
    """The flag that stands for a keyword argument."""
    return f"--{name.replace('_', '-')}"
