"""The counts that an analysis starts from: those of a new scan, or ones that are already made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import segeval
from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.layout import Layout
from segeval.model.scores import ScoreCounts
from segeval.model.spatial import Spatial
from segeval.notes import Note
from segeval.options import OptionError, changed, declared, filled
from segeval.options.analysis import ScoringOptions
from segeval.options.measures import SPATIAL_OPTIONS
from segeval.options.reading import CountOptions, Running, ScoreBands, has_rasters
from segeval.paths import is_file, is_path
from segeval.text import as_flag, listing

_OF_A_LEGEND = ("legend", "ignore", "exclude_from_mean", "union")


def check_units(options: Mapping[str, object]) -> None:
    """Refuse before the scan what would be refused after it."""
    for name in ("by", "block"):
        for unit, needed in (("zone", "zones"), ("group", "group")):
            if options.get(name) == unit and options[needed] is None:
                raise OptionError(f"{as_flag(name)} {unit} needs {as_flag(needed)}.")


def scanned(predicted: Any, options: ScoringOptions) -> Counts:
    """Count the maps as the analysis needs them."""
    check_units(options)
    if options["prevalence"] is not None:
        Spatial.of(options).refuse("--prevalence")
    check_levels(options)
    own = filled(CountOptions, options)
    if isinstance(extents := options["extents"], Sequence):
        own["tile"] = own["tile"] or min(extents)
        for extent in extents:
            Layout((), own["tile"]).units("tile", extent)
    if isinstance(own["grains"], Sequence):  # the matrix and the account are of native pixels
        own["grains"] = [1, *own["grains"]]
    return segeval.count(predicted=predicted, **own)


def check_levels(options: Mapping[str, Any]) -> None:
    """Refuse a column that the legend lacks before the scan, and not after it."""
    if options["legend_level"] is None:
        return
    from segeval.formats.legends.levels import level_columns
    from segeval.formats.legends.load import load_legend

    level_columns(load_legend(options["legend"] or {}).legend, options["legend_level"])


def refuse_scan_options(
    source: str, given: Mapping[str, object], allowed: Sequence[str] = ()
) -> list[Note]:
    """Refuse what would need the pixels again, and note what only says how to count."""
    # These two say only that a gate may pass over the run's gaps.
    harmless = ["as_is", *(["missing"] if given.get("missing") == "drop" else [])]
    if needless := given.keys() - {*allowed, *harmless, *declared(Running)}:
        names = listing(map(as_flag, sorted(needless)))
        what = "a saved run" if is_file(source) else "already counted"
        raise InputError(
            f"{source} is {what}, and {names} would need the rasters. Drop that, or give the "
            "rasters again."
        )
    idle = listing(as_flag(name) for name in ("workers", "scheduler") if name in given)
    text = f"A saved run is not counted again, so {idle} has no effect."
    return [Note("no effect", text)] if idle else []


def as_if_scanned(
    runs: Sequence[tuple[str, Counts]], options: ScoringOptions
) -> tuple[Counts, list[Note]]:
    """Counts that are already made, each after its source, under the options that still apply."""
    from segeval.inputs.names import name_maps
    from segeval.inputs.records import with_groups, with_options

    given, sources = changed(CountOptions, options), [source for source, _ in runs]
    allowed = (*_OF_A_LEGEND, "tile", "group", "grains", *SPATIAL_OPTIONS)
    notes = refuse_scan_options(sources[0], given, allowed)
    for source, run in runs:
        _check_was_counted(source, data_of(run), given)
    every = [run for _, run in runs]
    if changes := {name: given[name] for name in _OF_A_LEGEND if name in given}:
        every = [Counts(with_options(data_of(run), changes)) for run in every]
    counts = every[0]
    if len(every) > 1:
        counts = Counts.side_by_side(dict(zip(name_maps(sources), every, strict=True)))
    if absent := set(given.get("grains", ())) - set(counts.grains):
        raise InputError(
            f"{sources[0]} has the grains {listing(counts.grains)}. Grain "
            f"{listing(sorted(absent))} would need the rasters. Count them again with those "
            "--grains."
        )
    if "group" in given:
        counts = Counts(with_groups(data_of(counts), given["group"]))
    if "tile" in given:
        layout = data_of(counts).layout
        wanted, counted = layout.units("tile", given["tile"]), layout.units("tile")
        counts = counts.merge_tiles(wanted.side // counted.side)
    return counts, notes


def _check_was_counted(source: str, data: CountData, given: Mapping[str, object]) -> None:
    """A spatial option may stay on a saved run's line, if it asks for what the run has."""
    if "missing" in given and "wrong" in data.option_values("missing"):
        raise InputError(
            f"{source} counts its gaps as errors, so --missing drop would need the rasters. Count "
            "them again with it."
        )
    counted = data.spatial.options | data.widths
    counted |= {"object_iou": data.spatial.object_iou} if "objects" in counted else {}
    if others := [as_flag(k) for k in SPATIAL_OPTIONS if k in given and counted.get(k) != given[k]]:
        raise InputError(
            f"{source} was not counted with that {listing(others)}, which would need the rasters. "
            "Count them again with it."
        )


def with_scores(counts: Counts, options: ScoringOptions) -> Counts:
    """The counts with each map's `scores` beside them, which are counted unless they are so."""
    sources, has_bands = options["scores"], bool(changed(ScoreBands, options))
    if sources is None:
        if has_bands:
            raise OptionError(
                "--positive, --classes and --logits go with --scores. Give that too, or drop them."
            )
        return counts
    data_of(counts).spatial.refuse("--scores", ["multilabel"])
    if isinstance(sources, Mapping) and sources.keys() == set(counts.maps):
        sources = [sources[name] for name in counts.maps]
    elif not isinstance(sources, list | tuple):
        sources = [sources]
    if len(sources) != len(counts.maps):
        raise OptionError(
            f"Give --scores once for each map, in this order: {listing(counts.maps)}."
        )
    from segeval.api.count_scores import scores_beside

    known = list(map(_counted_scores, sources))
    if has_bands and all(known):
        raise InputError(
            f"--positive, --classes and --logits cannot change {sources[0]}, whose scores are "
            "already counted. Drop them."
        )
    for name, source, scores in zip(counts.maps, sources, known, strict=True):
        if scores is None and not has_rasters(options):
            raise InputError(
                "Beside a saved run, --scores takes a file from segeval curves --save, "
                "or in Python the result of count_scores."
            )
        scores = scores or scores_beside(data_of(counts), source, options)
        counts = counts.with_scores(scores, map=name)
    return counts


def _counted_scores(source: object) -> ScoreCounts | None:
    from segeval.saved_run import is_saved_run

    if isinstance(source, ScoreCounts):
        return source
    if not (is_path(source) and is_saved_run(source)):
        return None
    if not isinstance(scores := segeval.load(source), ScoreCounts):
        raise InputError(f"{source} holds no scores. Save them with segeval curves --save.")
    return scores
