"""Saved runs in place of rasters, and the flags that still apply to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import segeval
from segeval.cli.flags import (
    EXECUTION,
    LEGEND,
    READING,
    SCORES,
    SPATIAL,
    UNITS,
    given,
)
from segeval.cli.outputs import Flags, print_notes
from segeval.errors import FileError, InputError, ignoring
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    from segeval.model.counts import Counts
    from segeval.model.data import CountData


def open_saved(sources: Sequence[str], flags: Flags, allowed: Sequence[str]) -> list[Any]:
    from segeval.storage.saved_run import is_saved_run

    for source in sources:
        if not (is_saved_run(source) or _is_broken_netcdf(source)):
            raise click.UsageError(
                f"Missing option '--reference'. Only saved runs need none, and {source} is not one."
            )
    # These two say only that a gate may pass over the run's gaps.
    allowed = [*allowed, "as_is", *(["missing"] if flags.get("missing") == "drop" else [])]
    if needless := given(flags, *READING, *UNITS, *SPATIAL, *SCORES).keys() - set(allowed):
        names = listing(map(as_flag, sorted(needless)))
        raise InputError(f"{sources[0]} is a saved run, and {names} would need the rasters.")
    if idle := given(flags, *EXECUTION):
        print_notes(
            [f"A saved run is not counted again, so {listing(map(as_flag, idle))} has no effect."]
        )
    return list(map(segeval.load, sources))


def _is_broken_netcdf(path: str) -> bool:
    """Whether it is named as a saved run but is no raster either, so that `load` should say why."""
    from segeval.formats.gdal.access import open_dataset

    try:
        with ignoring(UserWarning):
            open_dataset(path).close()
    except FileError:
        return path.lower().endswith(".nc")
    return False


def saved_counts(sources: Sequence[str], flags: Flags) -> Counts:
    from segeval.model.counts import data_of

    runs = open_saved(sources, flags, (*LEGEND, "tile", "group", *SPATIAL, *SCORES))
    for source, run in zip(sources, runs, strict=True):
        if not isinstance(run, segeval.Counts):
            raise InputError(f"{source} holds scores. It goes to segeval curves, or to --scores.")
        if flags["missing"] and "wrong" in data_of(run).option_values("missing"):
            raise InputError(
                f"{source} counts its gaps as errors, so --missing drop would need the rasters."
            )
        _check_was_measured(source, data_of(run), flags)
    if changes := given(flags, *LEGEND):
        from segeval.inputs.replay import with_options

        runs = [segeval.Counts(with_options(data_of(run), changes)) for run in runs]
    counts: Counts = runs[0]
    if len(runs) > 1:
        from segeval.inputs.map_names import name_maps

        counts = segeval.Counts.side_by_side(dict(zip(name_maps(sources), runs, strict=True)))
    if absent := set(flags.get("grains") or ()) - set(counts.grains):
        raise InputError(
            f"{sources[0]} has the grains {listing(counts.grains)}. Grain "
            f"{listing(sorted(absent))} would need the rasters."
        )
    if flags["group"]:
        from segeval.inputs.replay import with_groups

        counts = segeval.Counts(with_groups(data_of(counts), flags["group"]))
    if flags["tile"]:
        layout = data_of(counts).layout
        wanted, counted = layout.units("tile", flags["tile"]), layout.units("tile")
        counts = counts.merge_tiles(wanted.side // counted.side)
    return counts


def _check_was_measured(source: str, data: CountData, flags: Flags) -> None:
    """A spatial flag may stay on a saved run's line, if it asks for what the run has."""
    counted = data.spatial.options | data.widths
    if others := [as_flag(k) for k, v in given(flags, *SPATIAL).items() if counted.get(k) != v]:
        raise InputError(
            f"{source} was not counted with that {listing(others)}, which would need the rasters."
        )
