"""The sets of flags that verbs share, and how a verb takes them."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from segeval.cli.flag_table import FLAGS, PER_SOURCE, Flag
from segeval.text import as_flag

Command = TypeVar("Command", bound=Callable[..., Any])

BY_ZONE = {"type": click.Choice(["zone"]), "help": "Give each zone apart, as --zones implies."}
LEGEND = ("legend", "ignore", "exclude_from_mean")
_SOURCES = [f"{side}_{name}" for name in PER_SOURCE for side in ("reference", "predicted")]
READING = (
    *(*LEGEND, "binary", *_SOURCES, "for", "mask", "palette", "missing", "align"),
    *("allow_unpaired", "resize", "channel_axis", "field", "background", "as_is"),
)
UNITS = ("pairs", "group", "zones", "zone_field", "tile")
SCORES = ("positive", "classes", "logits")
EXECUTION = ("workers", "scheduler")
OUTPUTS = ("save", "report", "tables", "layer", "error_map", "tile_map")
ONE_MAP = (
    "legend",
    "ignore",
    "binary",
    "mask",
    "palette",
    "as_is",
    *(f"predicted_{name}" for name in ("recode", "nodata", "band", "glob")),
)
SPATIAL = (
    "erode",
    "tolerance",
    "boundary",
    "boundary_width",
    "boundary_tolerance",
    "objects",
    "min_object",
)
SCAN = (*READING, *UNITS, *SPATIAL, *EXECUTION)
TESTING = ("weight", "block", "confidence", "interval")
CHOICE = ("metric", "metrics")
REPORT_SETTINGS = (
    "baseline",
    "extents",
    *TESTING,
    "min_gini",
    "min_scored",
    *CHOICE,
    "photos",
)


def flags(
    *names: str, required: tuple[str, ...] = (), **changed: Flag
) -> Callable[[Command], Command]:
    """`changed` has what is different about some of these flags on this verb."""

    def decorate(command: Command) -> Command:
        for name in reversed((*required, *names)):
            command = click.option(
                as_flag(name), required=name in required, **FLAGS[name] | changed.get(name, {})
            )(command)
        return command

    return decorate


def keywords(values: dict[str, Any], *names: str) -> dict[str, Any]:
    """The flags that were set, as keyword arguments. `--for` goes with the maps instead."""
    return given(values, *(name for name in names if name != "for"))


def given(values: dict[str, Any], *names: str) -> dict[str, Any]:
    """The flags among these that were set, so that the library's own defaults apply to the rest."""
    chosen = ((name, values.get(name)) for name in names)
    return {name: v for name, v in chosen if v is not None and v is not False and v != ()}
