"""What class codes mean, in a map of classes or of changes between them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from segeval.errors import InputError
from segeval.text import listing

WHITES = (255, 65_535)  # the foreground of masks of 8 and of 16 bits

BACKGROUND_NAMES = ("background", "bg")

_TO = " to "


@dataclass(frozen=True)
class Legend:
    """Class names and colours by code, and the rules for scoring the classes.

    Attributes:
        names: The name of each class.
        colours: A colour for each code, as `#rrggbb`. They also give the classes of colour masks.
        ignore: Codes that are not classes. In the reference their pixels are left out, and in a
            prediction they are errors.
        exclude_from_mean: Classes that are scored, but are left out of every mean over classes.
        absent_as_zero: Whether a class that neither the reference nor the map has counts as 0 in
            the pooled mean IoU and mean F1, as in the scoring of ADE20K and LoveDA.
        unions: The codes of each set of classes that is also scored together, by its name.
        tolerances: Each class's tolerance for surface Dice, by its code. `distances` uses them.
        levels: For each level's name, the broader class that each code belongs to. `legend_level`
            chooses among them.
    """

    names: Mapping[int, str] = field(default_factory=dict)
    colours: Mapping[int, str] = field(default_factory=dict)
    ignore: frozenset[int] = frozenset()
    exclude_from_mean: frozenset[int] = frozenset()
    absent_as_zero: bool = False
    unions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    tolerances: Mapping[int, float] = field(default_factory=dict)
    levels: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for codes in ("ignore", "exclude_from_mean"):
            object.__setattr__(self, codes, frozenset(map(int, getattr(self, codes))))
        unions = {name: tuple(sorted({*map(int, own)})) for name, own in self.unions.items()}
        object.__setattr__(self, "unions", unions)

    @property
    def classes(self) -> tuple[int, ...]:
        """The codes that are classes, ascending."""
        return tuple(sorted(self.names.keys() - self.ignore))

    def name(self, code: int) -> str:
        """The class's name, or failing that its code."""
        return self.names.get(code) or str(code)


def merge_legends(first: Legend, second: Legend, classes: Iterable[int]) -> Legend:
    """One legend for the sum of two counts, which must mean the same by each code."""
    if first == second:
        return first
    for code in first.names.keys() & second.names.keys():
        if folded(first.names[code]) != folded(second.names[code]):
            raise InputError(
                f"Cannot add these counts: code {code} is '{first.names[code]}' in one and "
                f"'{second.names[code]}' in the other. Count both with the same legend."
            )
    # A preset may gain codes for no class. That matters only if either count has them as classes.
    is_one_preset = first.names and first.names == second.names and first.ignore and second.ignore
    if is_one_preset and (first.ignore ^ second.ignore).isdisjoint(classes):
        first, second = (
            replace(each, ignore=first.ignore | second.ignore) for each in (first, second)
        )
    if list(first.unions.items()) != list(second.unions.items()):  # rows go by their order
        raise InputError(
            "Cannot add these counts: they differ in their unions. Count both with the same "
            "--union."
        )
    for rule in ("ignore", "exclude_from_mean", "absent_as_zero", "tolerances"):
        if getattr(first, rule) != getattr(second, rule):
            raise InputError(
                f"Cannot add these counts: they differ in {rule}. Count both with the same legend "
                "and options."
            )
    names, colours = {**second.names, **first.names}, {**second.colours, **first.colours}
    # A column in which the two differ can group no sum.
    levels = {**second.levels, **first.levels}
    levels = {name: own for name, own in levels.items() if second.levels.get(name, own) == own}
    return replace(first, names=names, colours=colours, levels=levels)


def check_unions(unions: Mapping[str, Sequence[int]], legend: Legend, *, is_binary: bool) -> None:
    classes = (0, 1) if is_binary else legend.classes
    for name, codes in unions.items():
        if odd := [c for c in codes if c in legend.ignore or (classes and c not in classes)]:
            raise InputError(
                f"The union '{name}' has {listing(odd)}, which is no class here. Remove it from "
                "the union."
            )


def folded(name: str) -> str:
    """A class name without the case and spacing that people vary."""
    return " ".join(name.replace("_", " ").casefold().split())


def code_for_name(names: Mapping[int, str], name: str) -> int | None:
    """The one code that has this name, whatever its case and spacing."""
    codes = [code for code, known in names.items() if folded(known) == folded(name)]
    return codes[0] if len(codes) == 1 else None


def legend_to_json(legend: Legend) -> dict[str, Any]:
    return {
        "names": sorted(legend.names.items()),
        "colours": sorted(legend.colours.items()),
        "ignore": sorted(legend.ignore),
        "exclude_from_mean": sorted(legend.exclude_from_mean),
        "absent_as_zero": legend.absent_as_zero,
        **({"unions": dict(legend.unions)} if legend.unions else {}),
        **({"tolerances": sorted(legend.tolerances.items())} if legend.tolerances else {}),
    }


def legend_from_json(data: Mapping[str, Any]) -> Legend:
    by_code = {key: dict(data.get(key, ())) for key in ("names", "colours", "tolerances")}
    return Legend(**{**data, **by_code})


def hex_colour(channels: Iterable[float]) -> str:
    red, green, blue, *_ = (round(channel) for channel in channels)
    return f"#{red:02x}{green:02x}{blue:02x}"


def class_position(classes: tuple[int, ...], legend: Legend, label: int | str) -> int:
    names = {code: legend.name(code) for code in classes}
    code = code_for_name(names, label) if isinstance(label, str) else label
    if code is None or code not in classes:
        raise InputError(f"No one class is {label!r}. The classes are {listing(names.values())}.")
    return classes.index(code)


def transition_name(before: object, after: object) -> str:
    return f"{before}{_TO}{after}"


def transition_names(covers: Sequence[str]) -> list[str]:
    """As in 'Forest to Cropland'. Of K covers, the i-th becoming the j-th has the code K·i + j."""
    return [transition_name(before, after) for before in covers for after in covers]


def covers_of(legend: Legend) -> list[str]:
    """The classes of cover, if the legend has just their transitions. Otherwise none."""
    size = math.isqrt(len(legend.names))
    unchanged = (legend.names.get((size + 1) * k, "") for k in range(size))
    covers = [name[: (len(name) - len(_TO)) // 2] for name in unchanged]
    is_complete = size > 1 and dict(enumerate(transition_names(covers))) == dict(legend.names)
    return covers if is_complete else []
