"""What verbs do with a result: write its files, and print it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import segeval
from segeval.errors import InputError
from segeval.options import OptionError, changed, declared
from segeval.options.command import Files
from segeval.paths import is_file
from segeval.text import printable

if TYPE_CHECKING:
    from segeval.model.scores import ScoreData
    from segeval.notes import Note
    from segeval.results import Result
    from segeval.results.inspection import Inspection
    from segeval.results.of_counts import Analysis

Flags = Mapping[str, Any]  # the options of any verb, of which each has only some

_SOURCE_FLAGS = ("reference", "zones", "mask", "samples", "strata", "photos")
_GATE_FAILED = 3


def check_outputs(sources: Sequence[str], flags: Flags, maps: Sequence[str] = ("",)) -> None:
    """Refuse a bad output path or metric before the scan, not after it."""
    if any(flags.get(name) is not None for name in ("metric", "metrics", "fail_if")):
        from segeval.output.gate import check_metrics

        check_metrics(flags)
    if flags.get("layer") and flags.get("by") == "group":
        raise InputError("A layer holds zones, tiles or images. Groups have no outline.")
    if flags.get("photos") is not None:
        if not flags["report"]:
            raise OptionError("--photos are shown in the report, so they need --report.")
        from segeval.output.report.worst_units import list_photos

        list_photos(flags["photos"])
    files = *declared(Files), "output", "change_map", "trajectory_map"
    written = (flag for flag in files if flags.get(flag) is not None)
    if not (outputs := [(flag, path) for flag in written for path in _paths(flags, flag, maps)]):
        return
    from segeval.output.files import check_output
    from segeval.output.writers.sheets import check_tables_path
    from segeval.output.writers.vectors import check_layer_file

    inputs = [*sources, *_other_inputs(flags)]
    if len({os.path.realpath(path).casefold() for _, path in outputs}) < len(outputs):
        raise InputError("Each output needs a path of its own.")
    for flag, path in outputs:
        if flag == "layer":
            check_layer_file(path, inputs)
        elif flag == "tables":
            check_tables_path(path, inputs)
        elif flag == "error_map" and path.suffix.lower() not in (".tif", ".tiff"):
            check_output(path, "error_folder", inputs)
        else:
            check_output(path, "points" if flag == "output" else flag, inputs)


def _other_inputs(flags: Flags) -> list[str]:
    from segeval.model.provenance import TABLE_OPTIONS

    values = [*map(flags.get, TABLE_OPTIONS), *(v for _, (_, v) in flags.get("own_options") or ())]
    tables = [value for value in values if isinstance(value, str) and is_file(value)]
    return [*(flags.get("scores") or ()), *filter(None, map(flags.get, _SOURCE_FLAGS)), *tables]


def _paths(flags: Flags, flag: str, maps: Sequence[str]) -> list[Path]:
    """Where an output goes. Rasters are written for each map, under a name that is its own."""
    path = Path(flags[flag])
    if len(maps) == 1 or flag not in ("tile_map", "error_map"):
        return [path]
    tags: dict[str, str] = {}
    for name in maps:
        tag = re.sub(r"[^\w.-]+", "-", name)
        choices = chain([tag], (f"{tag}-{number}" for number in range(2, len(maps) + 2)))
        tag = next(choice for choice in choices if choice.casefold() not in tags)
        tags[tag.casefold()] = tag
    return [path.with_name(f"{path.stem}-{tag}{path.suffix}") for tag in tags.values()]


def write_files(
    result: Result, flags: Flags, counted: Analysis | ScoreData | None = None
) -> Result:
    """Write what the flags ask for, and return the result with any notes on that.

    The report and the layer of what is `counted` hold more than the result that is printed.
    """
    if not changed(Files, flags):
        return result
    from segeval.api.files import write_layer, write_report
    from segeval.output.writers.sheets import write_tables
    from segeval.results.of_counts import Analysis

    if isinstance(counted, Analysis):
        counts = segeval.Counts(counted.data)
        counted = counted.as_counted()
        if flags.get("save"):
            segeval.save(counts, flags["save"])
        for name, path in _by_map(flags, "tile_map", counts.maps):
            segeval.tile_map(counts, path, map=name, weight=flags["weight"])
        for name, path in _by_map(flags, "error_map", counts.maps):
            segeval.error_map(counts, path, map=name, progress=flags["progress"])
    elif counted is not None and flags["save"]:
        segeval.save(segeval.ScoreCounts(counted), flags["save"])
    if flags.get("layer"):
        subject = counted if isinstance(counted, Analysis) else result
        result = result.with_notes(write_layer(subject, flags["layer"]))
    if flags.get("tables"):
        write_tables(result, flags["tables"])
    if flags.get("report"):
        write_report(counted or result, flags["report"])
    return result


def _by_map(flags: Flags, flag: str, maps: Sequence[str]) -> Iterable[tuple[str, Path]]:
    return zip(maps, _paths(flags, flag, maps), strict=True) if flags.get(flag) else ()


def print_notes(notes: Iterable[Note | str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def emit(result: Result | Inspection, flags: Flags) -> None:
    """Print the result, and then its notes and any failures, where they will be seen."""
    from segeval.output.writers import write

    write(result, sys.stdout, flags)
    sys.stdout.flush()
    print_notes(result.notes)
    if not isinstance(result, tuple):
        stop_if_failed(result)


def stop_if_failed(result: Result) -> None:
    if any(check.failed for check in result.checks):
        from segeval.output.gate import failures

        for failure in failures(result):
            click.echo(printable(failure), err=True)
        raise click.exceptions.Exit(_GATE_FAILED)
