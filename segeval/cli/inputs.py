"""How verbs get their counts: from a scan, or from a saved run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

import segeval
from segeval.cli.flags import (
    SCAN,
    SCORES,
    given,
    keywords,
)
from segeval.cli.outputs import Flags, check_outputs, show_progress
from segeval.cli.saved_runs import saved_counts
from segeval.errors import InputError
from segeval.text import listing

if TYPE_CHECKING:
    from segeval.inputs.spec import Source
    from segeval.model.counts import Counts


def is_live(flags: Flags) -> bool:
    """Whether there are rasters to scan."""
    return flags["reference"] is not None or flags["pairs"] is not None


def get_counts(sources: Sequence[str], flags: Flags) -> Counts:
    """Scan the rasters, or open the saved runs that stand in for them."""
    if not is_live(flags):
        counts = saved_counts(sources, flags)
        check_outputs(sources, flags, counts.maps)
    else:
        maps = map_arguments(sources, flags)
        check_outputs([] if flags["pairs"] else sources, flags, list(maps))
        check_units(flags)
        _check_spatial(flags)
        options = keywords(flags, "reference", *SCAN)
        if extents := flags.get("extents"):
            from segeval.model.layout import Layout

            for extent in extents:
                Layout((), options.setdefault("tile", min(extents))).units("tile", extent)
        # Native pixels are always counted, since the matrix and the pixel account are of them.
        grains = [1, *(flags.get("grains") or ())]
        counts = segeval.count(
            predicted=with_own_options(list(maps.values()), flags),
            grains=grains,
            progress=show_progress(),
            **options,
        )
    if flags["models"]:
        from segeval.model.counts import data_of
        from segeval.stats.models import find_runs

        find_runs(data_of(counts), flags["models"])  # to refuse before any file is written
    return _with_scores(counts, flags)


def map_arguments(sources: Sequence[str], flags: Flags) -> dict[str, str]:
    """What stands for each map, by its name: a path or, with `--pairs`, that name itself."""
    if flags.get("pairs"):
        from segeval.formats.tables.pairs import read_pairs

        return {name: name for name in sources or read_pairs(flags["pairs"], []).maps}
    from segeval.inputs.names import name_maps

    return name_maps(sources)


def check_units(flags: Flags) -> None:
    for flag in ("by", "block"):
        for unit, needed in (("zone", "zones"), ("group", "group")):
            if flags.get(flag) == unit and flags[needed] is None:
                raise click.UsageError(f"--{flag} {unit} needs --{needed}.")


def _check_spatial(flags: Flags) -> None:
    """Refuse before the scan what other class shares would leave out after it."""
    from segeval.model.spatial import Spatial

    if flags.get("prevalence"):
        Spatial.of(flags).refuse("--prevalence")


def maps_and_models(
    sources: Sequence[str], flags: Flags
) -> tuple[list[str], dict[str, list[str]] | None]:
    """The maps, with any that `--model` finds on disk, and the runs of each model."""
    from segeval.inputs.names import find_maps, name_maps
    from segeval.storage.saved_run import is_saved_run

    if not (sources or flags["model"] or flags["pairs"]):
        raise click.UsageError("Missing argument. Give maps, saved runs, --pairs or --model.")
    are_saved = not is_live(flags)
    maps, known = list(sources), {os.path.abspath(source): source for source in sources}
    models: dict[str, list[str]] = {}
    for name, pattern in flags["model"]:
        paths = [] if flags["pairs"] else find_maps(pattern)
        paths = [own for path in paths for own in _maps_within(path, sources) or [path]]
        paths = list(filter(is_saved_run, paths)) if are_saved else paths
        if not (paths or sources or flags["pairs"]):
            raise InputError(f"No file or folder matches '{pattern}', of --model {name}.")
        maps += [path for path in paths if os.path.abspath(path) not in known]
        runs = [known.setdefault(os.path.abspath(path), path) for path in paths]
        models.setdefault(name, []).extend(runs or [pattern])  # which may match the maps' names
    if are_saved and len(maps) > 1:  # then the maps are named after their saved runs
        names = {path: name for name, path in name_maps(maps).items()}
        models = {name: [names.get(run, run) for run in runs] for name, runs in models.items()}
    return maps, models or None


def _maps_within(folder: str, maps: Sequence[str]) -> list[str]:
    """A run's folder stands for its predictions, if those were given as a map."""
    return [
        map
        for map in maps
        if PurePath(os.path.abspath(map)).is_relative_to(os.path.abspath(folder))
    ]


def with_own_options(paths: Sequence[str], flags: Flags) -> list[Source]:
    """Each map with what `--for` gives it. A map goes by its name, a part of that, or its path."""
    own: dict[str, dict[str, Any]] = {path: {} for path in paths}
    named = map_arguments(paths, flags) if flags["for"] else {}
    for map, (key, value) in flags["for"]:
        by_path = [
            path
            for path in paths
            if PurePath(map) in (PurePath(path), PurePath(PurePath(path).name))
            or os.path.abspath(map) == os.path.abspath(path)
        ]
        exact = [path for path in by_path if PurePath(path) == PurePath(map)]
        by_part = [path for name, path in named.items() if map in name.split("/")]
        if len(found := exact or ([named[map]] if map in named else by_path or by_part)) != 1:
            maps = listing(named, 40)
            raise click.UsageError(f"--for {map} names no one map. The maps are {maps}.")
        if key in own[found[0]]:
            raise click.UsageError(f"--for {map} has {key} twice.")
        own[found[0]][key] = value
    return [segeval.Source(path, **own[path]) for path in paths]


def _with_scores(counts: Counts, flags: Flags) -> Counts:
    sources = flags.get("scores", ())
    if not sources:
        if given(flags, *SCORES):
            raise click.UsageError("--positive, --classes and --logits go with --scores.")
        return counts
    if len(sources) != len(counts.maps):
        raise click.UsageError(
            f"Give --scores once for each map, in this order: {listing(counts.maps)}."
        )
    from segeval.api.count_scores import scores_beside
    from segeval.model.counts import data_of
    from segeval.storage.saved_run import is_saved_run

    options = keywords(flags, "reference", *SCAN, *SCORES) | {"progress": show_progress()}
    for name, source in zip(counts.maps, sources, strict=True):
        if is_saved_run(source):
            if given(flags, *SCORES) and all(map(is_saved_run, sources)):
                raise InputError(f"--positive, --classes and --logits cannot change {source}.")
            scores = segeval.load(source)
            if not isinstance(scores, segeval.ScoreCounts):
                raise InputError(f"{source} holds no scores. Save them with segeval curves --save.")
        elif not is_live(flags):
            raise InputError(
                "Beside a saved run, --scores takes a file from segeval curves --save."
            )
        else:
            scores = scores_beside(data_of(counts), source, options)
        counts = counts.with_scores(scores, map=name)
    return counts
