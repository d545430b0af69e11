"""Notes on counts that must stay true when the counts are added or narrowed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from segeval.errors import InputError
from segeval.model.growing import extended_by_new
from segeval.model.markers import labelled_pixels
from segeval.model.table import used
from segeval.notes import Note
from segeval.text import listing, percent, plural

if TYPE_CHECKING:
    from segeval.model.data import CountData
    from segeval.model.spatial import Spatial

_CUT_AT_UNSCORED = Note(
    "cut at unscored pixels",
    "These boundaries or objects were counted by segeval 0.2.0, in which pixels that are not "
    "scored made edges and cut objects. Their scores may be far off.",
    "Count the rasters again.",
)


def missing_notes(pixels: Mapping[str, int], of_scores: bool = False) -> Iterator[Note]:
    """Warn when over 1% of the labelled pixels go unscored for want of a prediction."""
    labelled = labelled_pixels(pixels)
    remedy = "" if of_scores else "--missing wrong counts them as misses."
    for reason, state in (
        ("outside", "lie outside the prediction"),
        ("predicted_nodata", "are nodata in the prediction"),
    ):
        if pixels[reason] > 0.01 * labelled:
            share = percent(pixels[reason] / labelled)
            amount = f"{plural(pixels[reason], 'labelled pixel')} ({share})"
            yield Note(reason, f"{amount} {state}, and are left out.", remedy)


def sum_notes(first: Sequence[Note], second: Sequence[Note]) -> Sequence[Note]:
    """The notes of two counts that are added. Those that count pixels add up too."""
    if not any(note.pixels for note in second):
        return extended_by_new(first, second)
    pixels: dict[Note, int] = {}
    for note in (*first, *second):
        key = note._replace(pixels=0)
        pixels[key] = pixels.get(key, 0) + note.pixels
    return tuple(note._replace(pixels=total) for note, total in pixels.items())


def eroded_kind(code: int) -> str:
    """The kind of the note that erosion has left nothing of this class."""
    return f"class {code} eroded away"


def notes_of(data: CountData) -> list[Note]:
    """The notes that were recorded, then those that follow from the counts and their scores."""
    pixels, present = data.pixels, used(data.classes, data.rows().keys["reference"])
    # A class that erosion took from one batch may remain in another.
    outdated = set(map(eroded_kind, present if data.spatial.erode else ()))
    notes = [note for note in data.notes if note.kind not in outdated]
    notes += missing_notes(pixels)
    if pixels["scored"]:
        notes += _threshold_notes(data)
    if data.spatial.cut_at_unscored:
        notes.append(_CUT_AT_UNSCORED)
    for name, scores in data.scores.items():
        notes += scores.all_notes
        if unscored := sorted(set(scores.classes) - set(data.classes)):
            text = f"Classes {listing(unscored)} have scores but no scored pixels."
            notes.append(Note("scores without a class", text))
        if 1 in data.grains and scores.pixels["scored"] != pixels["scored"]:
            text = (
                f"AUPRC rests on {plural(scores.pixels['scored'], 'pixel')} that have scores, "
                f"and the other metrics of {name} on {pixels['scored']:,}."
            )
            notes.append(Note("scores on other pixels", text))
    return notes


def _threshold_notes(data: CountData) -> Iterator[Note]:
    """A threshold that suits one map may be above every value of another."""
    for map, name in enumerate(data.maps):
        thresholds = {run.map_option(name, "threshold") for run in data.runs_of(name)}
        for threshold in thresholds - {None}:
            if 1 not in used(data.classes, data.rows(map).keys["predicted"]):
                text = f"No pixel of {name} reaches its threshold, {threshold:g}, so it is all 0."
                remedy = f"--for {name} threshold=VALUE gives it its own."
                yield Note("high threshold", text, remedy if len(data.maps) > 1 else "")


def spatial_of_sum(ours: CountData, theirs: CountData) -> Spatial:
    """What a sum has measured. The rules for unscored pixels differ only where there are some."""
    if ours.spatial.cut_at_unscored == theirs.spatial.cut_at_unscored:
        return ours.spatial
    cut, other = (ours, theirs) if ours.spatial.cut_at_unscored else (theirs, ours)
    if other.has_unscored:
        raise InputError(
            "Cannot add these counts: one is from segeval 0.2.0, which measured boundaries and "
            "objects by other rules where pixels are not scored. Count its rasters again."
        )
    return cut.spatial


def notes_on_adding(ours: CountData, theirs: CountData) -> Iterator[Note]:
    """Warn of a sum of what may be different things."""
    runs = (*ours.runs[:1], *theirs.runs[:1])
    if ours.maps != theirs.maps and len(ours.maps) == len(theirs.maps) == 1:
        same_place = len(runs) == 2 and runs[0].inputs["reference"] == runs[1].inputs["reference"]
        if same_place or any(run.has_named_maps for run in runs):
            (first,), (second,) = ours.maps, theirs.maps
            text = f"The maps {first} and {second} were pooled as one, named {first}."
            yield Note("pooled maps", text, "To keep them apart, count them together.")
    if len(runs) < 2 or runs[0].options == runs[1].options:
        return
    for option, value in (("binary", True), ("missing", "wrong")):
        stated = [run.options for run in runs if option not in run.options.get("chosen", ())]
        if len({options.get(option) == value for options in stated}) > 1:
            yield Note("other rules", f"Counts with and without --{option} were added together.")
