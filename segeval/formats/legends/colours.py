"""Colours as people type them."""

import re
from contextlib import suppress

from segeval.errors import InputError
from segeval.model.legend import hex_colour


def parse_colour(text: str) -> str:
    """A colour as #rrggbb, from hex digits, three numbers or a name."""
    if digits := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})(?:ff)?", text.lower()):
        return f"#{digits[1]}"
    from PIL import ImageColor  # it is slow to import, and most legends need only the above

    spelling = re.sub(r"^(?:rgb)?\W?(\d+)\W+(\d+)\W+(\d+)\W?$", r"rgb(\1,\2,\3)", text.lower())
    with suppress(ValueError):
        channels = ImageColor.getrgb(spelling.replace(" ", ""))
        if max(channels) < 256:
            return hex_colour(channels)
    raise InputError(f"'{text}' is not a colour. Write #rrggbb, or three numbers from 0 to 255.")


def is_colour(cell: str) -> bool:
    """Whether a cell can be nothing but a colour."""
    is_spelt = re.fullmatch(
        r"(#|0x)[0-9a-f]{6}(ff)?|(rgb)?\W?\d{1,3}([,; ]+\d{1,3}){2}\W?", cell.lower()
    )
    return bool(is_spelt or re.fullmatch(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{6}", cell.lower()))
