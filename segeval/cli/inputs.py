"""From a verb's arguments to maps and models, and to their counts or those of saved runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import segeval
from segeval.cli.outputs import Flags, check_outputs, print_notes
from segeval.errors import FileError, InputError, ignoring
from segeval.options import OptionError, changed, filled
from segeval.options.analysis import ScoringOptions
from segeval.options.reading import ScoreOptions, has_rasters
from segeval.text import listing

if TYPE_CHECKING:
    from segeval.inputs.spec import Source
    from segeval.model.counts import Counts
    from segeval.model.scores import ScoreCounts


def get_counts(sources: Sequence[str], options: ScoringOptions, flags: Flags) -> Counts:
    """Scan the rasters, or open the saved runs that stand in for them."""
    from segeval.api.counts_of import as_if_scanned, scanned, with_scores

    if has_rasters(options):
        from segeval.scan.tasks import tuned

        maps = map_arguments(sources, flags)
        check_outputs([] if options["pairs"] else sources, flags, list(maps))
        with tuned(keeps_checksums=bool(flags["save"])):  # other counts end with this command
            counts = scanned(with_own_options(list(maps.values()), flags), options)
    else:
        runs = []
        for source, run in zip(sources, _open_saved(sources, flags), strict=True):
            if not isinstance(run, segeval.Counts):
                raise InputError(
                    f"{source} holds scores. It goes to segeval curves, or to --scores."
                )
            runs.append((source, run))
        counts, notes = as_if_scanned(runs, options)
        print_notes(notes)
        asked = {1, *(flags["grains"] or counts.grains)}
        if (flags["report"] or flags["save"]) and not asked.issuperset(counts.grains):
            print_notes([f"A report or a new saved run keeps the grains {listing(counts.grains)}."])
        check_outputs(sources, flags, counts.maps)
    return with_scores(counts, options)


def get_scores(sources: Sequence[str], flags: Flags) -> ScoreCounts:
    """The same for one model's scores."""
    from segeval.api.counts_of import check_units, refuse_scan_options

    check_outputs([] if flags["pairs"] else sources, flags)
    if has_rasters(flags):
        check_units(flags)
        maps = with_own_options(list(map_arguments(sources, flags).values()), flags)
        return segeval.count_scores(scores=maps, **filled(ScoreOptions, flags))
    (saved,) = _open_saved(sources, flags)
    print_notes(refuse_scan_options(sources[0], changed(ScoreOptions, flags)))
    found = [saved] if isinstance(saved, segeval.ScoreCounts) else list(saved.scores.values())
    if len(found) != 1:
        raise InputError(
            f"{sources[0]} holds scores for {len(found)} maps, and this verb takes one."
        )
    return found[0]


def _open_saved(sources: Sequence[str], flags: Flags) -> list[Counts | ScoreCounts]:
    from segeval.saved_run import is_saved_run

    for source in sources:
        if not (is_saved_run(source) or _is_broken_netcdf(source)):
            raise OptionError(
                f"Missing option '--reference'. Only saved runs need none, and {source} is not one."
            )
    if flags["own_options"]:
        raise InputError(f"{sources[0]} is a saved run, and --for would need the rasters.")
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


def map_arguments(sources: Sequence[str], flags: Flags) -> dict[str, str]:
    """What stands for each map, by its name: a path or, with `--pairs`, that name itself."""
    if flags.get("pairs"):
        from segeval.formats.tables.pairs import read_pairs

        return {name: name for name in sources or read_pairs(flags["pairs"], []).maps}
    from segeval.inputs.names import name_maps

    return name_maps(sources)


def maps_and_models(
    sources: Sequence[str], flags: Flags
) -> tuple[list[str], dict[str, list[str]] | None]:
    """The maps, with any that `--model` finds on disk, and the runs of each model."""
    from segeval.inputs.names import find_maps, name_maps
    from segeval.saved_run import is_saved_run

    if not (sources or flags["models"] or flags["pairs"]):
        raise OptionError("Missing argument. Give maps, saved runs, --pairs or --model.")
    are_saved = not has_rasters(flags)
    maps, known = list(sources), {os.path.abspath(source): source for source in sources}
    models: dict[str, list[str]] = {}
    for name, pattern in flags["models"] or ():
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
    named = map_arguments(paths, flags) if flags["own_options"] else {}
    for map, (key, value) in flags["own_options"] or ():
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
            raise OptionError(f"--for {map} must name exactly one map. The maps are {maps}.")
        if key in own[found[0]]:
            raise OptionError(f"--for {map} has {key} twice.")
        own[found[0]][key] = value
    return [segeval.Source(path, **own[path]) for path in paths]
