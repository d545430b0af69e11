"""Legends, from presets, tables, side-car files or Python values."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from segeval.errors import InputError
from segeval.formats.legends.codes import parse_code
from segeval.formats.legends.colours import parse_colour
from segeval.formats.legends.recodings import PRESETS
from segeval.formats.legends.sidecars import is_sidecar, read_sidecar
from segeval.formats.tables.sheets import read_table
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.paths import StrPath, is_file
from segeval.text import listing

LegendSource = StrPath | Mapping[int, str] | Legend


@dataclass(frozen=True)
class Preset:
    """A legend, with what its benchmark prescribes for the files.

    Attributes:
        masked_as: A class whose code exports also write where they have no data.
        training_coding: The built-in coding that models are trained in, if it is another.
    """

    legend: Legend
    name: str = ""
    predicted_recode: str | None = None
    reference_glob: str | None = None
    masked_as: int | None = None
    training_coding: str | None = None


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.csv"))


def load_legend(source: LegendSource, notes: list[Note] | None = None) -> Preset:
    if isinstance(source, Legend):
        colours = {parse_code(code): parse_colour(text) for code, text in source.colours.items()}
        names = load_legend(source.names).legend.names
        return Preset(replace(source, names=names, colours=colours))
    if isinstance(source, Mapping):
        return Preset(Legend({parse_code(code): str(name) for code, name in source.items()}))
    if not isinstance(source, str | os.PathLike):
        raise InputError("A legend is a preset's name, a file, or a dict of names by code.")
    if isinstance(source, str) and source.lower() in preset_names():
        return _preset(source.lower())
    if not is_file(source):
        raise InputError(
            f"The legend '{source}' is neither a file nor one of {listing(preset_names(), 99)}."
        )
    notes = [] if notes is None else notes
    if is_sidecar(Path(source)):
        legend = read_sidecar(Path(source), notes)
    else:
        legend = _from_table(source, notes)
    if not legend.classes:
        raise InputError(f"{source} names no class.")
    return Preset(legend)


def retired_codes() -> dict[str, dict[int, int]]:
    """For each product whose later releases merged classes, the new code of each old one."""
    products = {name: rules["retired"] for name, rules in _rules().items() if "retired" in rules}
    return {name: {int(old): new for old, new in own.items()} for name, own in products.items()}


@cache
def _rules() -> dict[str, Any]:
    import tomllib

    return tomllib.loads((PRESETS / "rules.toml").read_text("utf-8"))


@cache
def _preset(name: str) -> Preset:
    rules = {key: value for key, value in _rules().get(name, {}).items() if key != "retired"}
    legend = _from_table(PRESETS / f"{name}.csv", [])
    return Preset(replace(legend, absent_as_zero=rules.pop("absent_as_zero", False)), name, **rules)


def _from_table(path: StrPath, notes: list[Note]) -> Legend:
    from segeval.formats.legends.table import legend_from_table

    return read_table(path, legend_from_table, notes)
