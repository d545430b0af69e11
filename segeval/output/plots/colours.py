"""The colours of classes and of marks, which must all be told apart."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np

from segeval.arrays import Column, Floats
from segeval.results import Classes

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
WRONG, RIGHT, NO_CLASS_COLOUR = "#ff00c8", "#dedede", "#3d3d3d"
_LEAST_CONTRAST = 0.1  # the distance in Oklab at which small patches of colour are told apart


def series_colour(position: int) -> str:
    return _own_colours((), position + 1)[position] if position >= len(SERIES) else SERIES[position]


def colours_of(classes: Classes) -> list[str]:
    """Each class's colour as ``#rrggbb``: the legend's, unless an earlier class has that too."""
    return list(_class_colours(tuple(classes.colours.get(code, "") for code in classes.codes)))


@lru_cache(maxsize=16)
def _class_colours(given: tuple[str, ...]) -> list[str]:
    colours = list(map(_as_hex, given))
    colours = [own if own not in colours[:k] else "" for k, own in enumerate(colours)]
    spare = iter(_own_colours(tuple(filter(None, colours)), colours.count("")))
    return [own or next(spare) for own in colours]


def _as_hex(colour: str) -> str:
    if re.fullmatch("(#[0-9a-f]{6})?", str(colour)):  # which saves importing matplotlib
        return colour
    from matplotlib.colors import is_color_like, to_hex

    return to_hex(colour) if is_color_like(colour) else ""


def _own_colours(taken: tuple[str, ...], count: int) -> list[str]:
    wanted = [*SERIES, *[WRONG] * count][:count]  # `WRONG` is taken, so each gets a new colour
    return told_from([*taken, WRONG, RIGHT, NO_CLASS_COLOUR, "#ffffff"], wanted)


def told_from(taken: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The wanted colours. One that is too like another gives way to the least like any."""
    choices, places = _choices()
    others, found = _oklab(taken), []
    gaps = np.linalg.norm(places[:, None] - others, axis=2).min(axis=1, initial=1)
    for colour, place in zip(wanted, _oklab(wanted), strict=True):
        gap = np.linalg.norm(others - place, axis=1).min(initial=1)
        best = gaps.argmax()
        is_clear = gap >= min(_LEAST_CONTRAST, gaps[best] / 2) and gap > 0
        found.append(colour if is_clear else choices[best])
        others = np.vstack([others, place if is_clear else places[best]])
        gaps = np.minimum(gaps, np.linalg.norm(places - others[-1], axis=1))
    return found


@cache
def _choices() -> tuple[list[str], Floats]:
    """Colours that are neither garish nor nearly black, and their places in Oklab."""
    levels = product(range(26, 243, 18), repeat=3)
    colours = [f"#{bytes(rgb).hex()}" for rgb in levels if max(rgb) > 100]
    return colours, _oklab(colours)


def as_bytes(colours: Sequence[str]) -> Column:
    """The red, green and blue of each ``#rrggbb``."""
    return np.frombuffer(bytes.fromhex("".join(colours).replace("#", "")), np.uint8).reshape(-1, 3)


def _oklab(colours: Sequence[str]) -> Floats:
    """Björn Ottosson's colour space, in which distance is close to what the eye sees."""
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    axes = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    light = (as_bytes(colours) / 255) ** 2.2
    return np.asarray(np.cbrt(light @ np.transpose(cones)) @ np.transpose(axes))
