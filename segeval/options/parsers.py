"""From the text of a flag to its value. Each raises ValueError, which click reports."""

import re
from collections.abc import Callable, Iterable

from segeval.options import OptionError
from segeval.paths import is_file


def whole_numbers(text: str) -> list[int]:
    numbers = [int(item) for item in text.split(",")]
    if min(numbers) < 1:
        raise ValueError("each must be at least 1")
    return numbers


def _amounts(text: str) -> list[float] | dict[str, float]:
    """'1,2,3', or 'a=1,b=2'."""
    items = [item.rpartition("=") for item in text.split(",")]
    if not any(equals for _, equals, _ in items):
        return [float(amount) for _, _, amount in items]
    named = {key.strip(): float(amount) for key, _, amount in items}
    if "" in named or len(named) < len(items):
        raise ValueError("name each amount once, as in 1=0.3,2=0.7")
    return named


def sizes(text: str) -> list[float] | dict[str, float] | str:
    return text if is_file(text) or re.search(r"\.[a-zA-Z]{3,4}(:|$)", text) else _amounts(text)


def numbers(text: str) -> list[float]:
    return list(map(float, text.split(",")))


def named_pattern(text: str) -> tuple[str, str]:
    name, _, pattern = text.partition("=")
    if not (name and pattern):
        raise ValueError(f"'{text}' is not NAME=GLOB, as in unet='runs/unet_*'")
    return name, pattern


def shares(text: str) -> str | dict[int | str, float]:
    if text == "equal":
        return text
    if isinstance(given := _amounts(text), list):
        raise ValueError("write equal, or a share for each class as in 1=0.3,2=0.7")
    return {
        int(key) if key.lstrip("+-").isdecimal() else key: share for key, share in given.items()
    }


def one_share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def by_class(text: str) -> dict[str, float]:
    """'Forest=0.9,2=75%'."""
    items = [item.rpartition("=") for item in text.split(",")]
    named = {key.strip(): one_share(share.strip()) for key, _, share in items}
    if "" in named or len(named) < len(items):
        raise ValueError("name each class once, as in Forest=0.9,2=0.75")
    return named


def share_or_by_class(text: str) -> float | dict[str, float]:
    return by_class(text) if "=" in text else one_share(text)


def bands(text: str) -> list[int] | str:
    return text if text == "all" else whole_numbers(text)


def number_or(*words: str) -> Callable[[str], int | str]:
    def parse(text: str) -> int | str:
        if text not in words and not (text.isdecimal() and int(text)):
            raise ValueError(f"'{text}' is neither a whole number from 1 nor {' or '.join(words)}")
        return text if text in words else int(text)

    return parse


def numbers_or(*words: str) -> Callable[[str], str | dict[str, int]]:
    """One of these words, or '3=500,Forest=100'."""

    def parse(text: str) -> str | dict[str, int]:
        if text in words:
            return text
        if "=" not in text:
            raise ValueError(f"write {', '.join(words)}, or numbers such as 3=500,15=100")
        named = by_class(text)
        if "%" in text or any(number % 1 for number in named.values()):
            raise ValueError("write a whole number for each, as in 3=500,15=100")
        return {key: int(number) for key, number in named.items()}

    return parse


def names(flag: str, given: str | Iterable[str]) -> list[str]:
    """The columns in a list, or in text with commas."""
    listed = [own.strip() for own in given.split(",")] if isinstance(given, str) else list(given)
    if not all(listed) or len(set(listed)) < len(listed):
        raise OptionError(f"{flag} must name each of its columns once.")
    return listed
