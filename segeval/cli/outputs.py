"""What verbs do with a result: write its files, and print it."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import segeval
from segeval.cli.flags import CHOICE, OUTPUTS, REPORT_SETTINGS, TESTING, given
from segeval.errors import InputError, SegevalWarning
from segeval.output.writers import write
from segeval.paths import is_file
from segeval.text import distinct, printable

if TYPE_CHECKING:
    import xarray as xr

    from segeval.model.counts import Counts
    from segeval.model.data import CountData
    from segeval.model.score_data import ScoreData
    from segeval.output.blocks import Block
    from segeval.output.documents import Document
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


def judged(
    document: Document,
    flags: Flags,
    data: CountData | ScoreData | None = None,
    *,
    of_differences: bool = False,
) -> Document:
    """The document under `--metric`, `--metrics` and `--fail-if`."""
    from segeval.output.choice import with_choice

    document = with_choice(document, **given(flags, *CHOICE))
    if not flags.get("fail_if"):
        return document
    from segeval.model.data import CountData
    from segeval.output.gate import with_gate
    from segeval.stats.gaps import Gap
    from segeval.stats.tallies import weight_for

    is_saved = not (flags.get("reference") or flags.get("pairs"))
    gap = Gap(data.pixels, data.runs, is_saved) if data and not flags.get("missing") else None
    if gap and isinstance(data, CountData) and not flags.get("prevalence"):
        gap = replace(gap, data=data, weight=weight_for(data, flags.get("weight")))
    return with_gate(
        document,
        flags["fail_if"],
        of_differences=of_differences,
        gap=gap,
        as_is=bool(flags.get("as_is")),
    )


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


def write_files(counts: Counts, flags: Flags, document: Document) -> None:
    """The `document` is what the tables hold. It gains any notes on the files."""
    if flags.get("save"):
        segeval.save(counts, flags["save"])
    if flags.get("layer"):
        _write_layer(counts, flags["layer"], document, given(flags, "by", *TESTING))
    if flags.get("tables"):
        from segeval.model.counts import data_of
        from segeval.model.provenance import input_paths

        write_tables(document, flags["tables"], input_paths(data_of(counts).all_runs))
    settings = {"tile_map": given(flags, "weight"), "error_map": {"progress": show_progress()}}
    for flag in given(flags, *settings):
        for name, path in zip(counts.maps, _paths(flags, flag, counts.maps), strict=True):
            getattr(segeval, flag)(counts, path, map=name, **settings[flag])
    if flags.get("report"):
        segeval.report(counts, flags["report"], **given(flags, *REPORT_SETTINGS, "models"))


def write_dataset(result: xr.Dataset, flags: Flags, document: Document) -> None:
    """Write the files of an estimate, a sample's plan, a change analysis or a typed matrix."""
    if flags.get("layer"):
        _write_layer(result, flags["layer"], document, {})
    if flags.get("tables"):
        segeval.tables(result, flags["tables"])
    if flags.get("report"):
        segeval.report(result, flags["report"], **given(flags, *CHOICE))


def _write_layer(result: Any, path: str, document: Document, settings: Flags) -> None:
    if isinstance(result, segeval.Counts) and document.get("baseline") in result.maps:
        settings = settings | {"baseline": document["baseline"]}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SegevalWarning)
        segeval.layer(result, path, **settings)
    document["notes"] += distinct(str(w.message) for w in caught if w.category is SegevalWarning)


def write_tables(document: Document, path: str, sources: Iterable[str]) -> None:
    from segeval.output.tables.of_results import result_tables
    from segeval.output.writers import sheets

    sheets.write_tables(result_tables(document), path, sources)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def emit(document: Document, form: str, layout: Callable[[Document], Iterable[Block]]) -> None:
    """Print the result, and then its notes and any failures, where they will be seen."""
    write(form, document, layout(document), sys.stdout)
    sys.stdout.flush()
    print_notes(document["notes"])
    if failed := [check for check in document.get("fail_if", ()) if check["failed"]]:
        from segeval.output.gate import explain_failure

        for check in failed:
            click.echo(printable(explain_failure(check, document)), err=True)
        raise click.exceptions.Exit(_GATE_FAILED)
