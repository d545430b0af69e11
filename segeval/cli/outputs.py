"""What verbs do with a result: write its files, and print it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import segeval
from segeval.cli.flags import CHOICE, OUTPUTS, given
from segeval.errors import InputError
from segeval.output.writers import write
from segeval.paths import is_file
from segeval.text import printable

if TYPE_CHECKING:
    from segeval.model.counts import Counts
    from segeval.model.data import CountData
    from segeval.model.scores import ScoreData
    from segeval.results import Result
    from segeval.results.inspection import Inspection
    from segeval.results.of_counts import Analysis
Flags = dict[str, Any]
_SOURCE_FLAGS = ("reference", "zones", "mask", "samples", "strata", "photos")
_GATE_FAILED = 3


def show_progress() -> bool:
    return sys.stderr.isatty()


def check_outputs(sources: Sequence[str], flags: Flags, maps: Sequence[str] = ("",)) -> None:
    """Refuse a bad output path or metric before the scan, not after it."""
    _check_metrics(flags)
    if flags.get("photos") is not None:
        if not flags["report"]:
            raise click.UsageError("--photos are shown in the report, so they need --report.")
        from segeval.inputs.photos import list_photos

        list_photos(flags["photos"])
    outputs = [
        (flag, path)
        for flag in given(flags, *OUTPUTS, "output", "change_map")
        for path in _paths(flags, flag, maps)
    ]
    if not outputs:
        return
    from segeval.model.provenance import TABLE_OPTIONS
    from segeval.output.files import check_output
    from segeval.output.writers.sheets import check_tables_path
    from segeval.output.writers.vectors import check_layer_file

    values = [
        *given(flags, *TABLE_OPTIONS).values(),
        *(value for _, (_, value) in flags.get("for", ())),
    ]
    tables = [value for value in values if isinstance(value, str) and is_file(value)]
    inputs = [*sources, *flags.get("scores", ()), *given(flags, *_SOURCE_FLAGS).values(), *tables]
    if len({os.path.realpath(path).casefold() for _, path in outputs}) < len(outputs):
        raise InputError("Each output needs a path of its own.")
    for flag, path in outputs:
        if flag == "layer":
            check_layer_file(path, inputs)
        elif flag == "tables":
            check_tables_path(path, inputs)
        else:
            is_folder = flag == "error_map" and path.suffix.lower() not in (".tif", ".tiff")
            check_output(
                path,
                "error_folder" if is_folder else "points" if flag == "output" else flag,
                inputs,
            )


def _check_metrics(flags: Flags) -> None:
    if not given(flags, *CHOICE, "fail_if"):
        return
    from segeval.output.gate import Rule
    from segeval.stats.chosen import check_ranks, split_metrics

    if flags.get("metric") is not None:
        check_ranks(flags["metric"])
    if flags.get("metrics") is not None:
        split_metrics(flags["metrics"])
    for rule in flags.get("fail_if", ()):
        Rule.parse(rule)


def judged(result: Result, flags: Flags, data: CountData | ScoreData | None = None) -> Result:
    """The result under `--fail-if`."""
    if not flags.get("fail_if"):
        return result
    from segeval.model.data import CountData
    from segeval.output.gate import with_gate
    from segeval.stats.gaps import Gap
    from segeval.stats.tallies import weight_for

    is_saved = not (flags.get("reference") or flags.get("pairs"))
    gap = Gap(data.pixels, data.runs, is_saved) if data and not flags.get("missing") else None
    if gap and isinstance(data, CountData) and not flags.get("prevalence"):
        gap = replace(gap, data=data, weight=weight_for(data, flags.get("weight")))
    return with_gate(result, flags["fail_if"], gap, as_is=bool(flags.get("as_is")))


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


def analysis_of(counts: Counts, flags: Flags) -> Analysis:
    from segeval.model.counts import data_of
    from segeval.results.of_counts import Analysis

    return Analysis.of(data_of(counts), given(flags, *flags))


def write_files(result: Result, flags: Flags, counts: Counts | None = None) -> Result:
    """Return the result with any notes on the files."""
    if not given(flags, *OUTPUTS):
        return result
    from segeval.api.files import write_layer, write_report, write_tables

    subject = analysis_of(counts, flags | {"prevalence": None}) if counts else result
    if counts and flags.get("save"):
        segeval.save(counts, flags["save"])
    if flags.get("layer"):
        result = result.with_notes(write_layer(subject, flags["layer"]))
    if flags.get("tables"):
        write_tables(result, flags["tables"])
    settings = {"tile_map": given(flags, "weight"), "error_map": {"progress": show_progress()}}
    for flag in given(flags, *settings):
        assert counts is not None
        for name, path in zip(counts.maps, _paths(flags, flag, counts.maps), strict=True):
            getattr(segeval, flag)(counts, path, map=name, **settings[flag])
    if flags.get("report"):
        write_report(subject, flags["report"])
    return result


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def emit(result: Result | Inspection, form: str) -> None:
    """Print the result, and then its notes and any failures, where they will be seen."""
    write(form, result, sys.stdout)
    sys.stdout.flush()
    print_notes(result.notes)
    if not isinstance(result, tuple) and any(check.failed for check in result.checks):
        from segeval.output.gate import failures

        for failure in failures(result):
            click.echo(printable(failure), err=True)
        raise click.exceptions.Exit(_GATE_FAILED)
