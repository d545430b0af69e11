"""Notes on scores that look wrong, or that could mislead. All are found from the counts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segeval.doubts import settle
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.markers import NO_ZONE
from segeval.model.provenance import IN_MEMORY
from segeval.notes import Note
from segeval.options.analysis import Weight
from segeval.stats.code_doubts import code_doubt
from segeval.stats.crosstab import Crosstab, are_few_scans
from segeval.stats.curves import notes_by_unit
from segeval.stats.formulas import Formulas, in_mean
from segeval.stats.metrics import Prevalence, ScoredRows
from segeval.stats.spatial import MEASURE, background_notes
from segeval.text import and_listing, as_flag, listing, plural


def diagnose(data: CountData, weight: Weight) -> list[Note]:
    check_codes(data)
    notes = []
    # A scan of files under --as-is has noted its own doubts, on more evidence than the counts.
    is_noted = any(
        run.options.get("as_is") and run.inputs["reference"] != IN_MEMORY for run in data.runs
    )
    for map, name in enumerate(data.maps):
        whole = ScoredRows.of(data, map, weight=weight).whole()
        doubt = None if is_noted or data.is_multilabel else code_doubt(Crosstab.of(data, map))
        of_classes = [doubt.as_note()] if doubt else _class_notes(data, whole)
        for note in (*of_classes, *(() if data.is_multilabel else paradox(whole))):
            notes.append(note._replace(scope=name) if len(data.maps) > 1 else note)
    if whole.gini == 0 and not data.is_multilabel:
        text = "The reference has only one class, so MICE and the class ICEs are undefined."
        notes.append(Note("one class", text))
    background = {0} if data.layout.has_volumes or data.is_multilabel else set()
    if absent := sorted(data.legend.exclude_from_mean - set(data.classes) - background):
        text = (
            f"--exclude-from-mean names {listing(absent)}, which no scored pixel has. Check the "
            "code."
        )
        notes.append(Note("excluded class absent", text))
    in_unions = {code for codes in data.legend.unions.values() for code in codes}
    if absent := sorted(in_unions - set(data.classes)):
        notes.append(
            Note(
                "union absent",
                f"A union includes the class {listing(absent)}, which no scored pixel has.",
            )
        )
    return notes + background_notes(data) + unweighted_notes(data, weight)


def check_codes(data: CountData) -> None:
    """Raise for a doubt about the codes of arrays, now that all their batches are in."""
    if not data.needs_check or data.is_multilabel:
        return
    is_few = are_few_scans(data.layout.images)
    for map in range(len(data.maps)):
        crosstab = replace(Crosstab.of(data, map), may_be_untrained=True, is_few_scans=is_few)
        settle(filter(None, [code_doubt(crosstab)]), as_is=False)


def unweighted_notes(data: CountData, weight: Weight) -> list[Note]:
    """Say which scores count pixels or objects while the others go by ground area."""
    counted = list(filter(None, (MEASURE[name].unweighted for name in data.spatial.measures)))
    if data.scores:
        counted.append("AUPRC")
    if not (counted and weight == "area"):
        return []
    return [
        Note(
            "unweighted",
            f"Pixels are weighted by their ground area in every metric but {and_listing(counted)}.",
        )
    ]


def rescaling_notes(data: CountData, prevalence: Prevalence | None) -> list[Note]:
    """Say which spatial measures cannot follow other class shares."""
    if prevalence is None or not data.spatial.measures:
        return []
    flags = listing(map(as_flag, data.spatial.measures))
    text = f"The metrics of {flags} have no meaning with --prevalence."
    return [Note("unweighted", text, "They are left out.")]


def paradox(whole: Formulas) -> Iterator[Note]:
    """Warn when always predicting the largest class would be as accurate."""
    accuracy, baseline = float(whole.accuracy), float(whole.majority_baseline)
    if accuracy <= baseline + 1e-14 and whole.error_rate != 0:
        text = (
            f"Accuracy, {accuracy:.2%}, does not beat the majority baseline: always predicting the "
            f"largest class scores {baseline:.2%}."
        )
        lesson = "This is the accuracy paradox, so judge by balanced accuracy and the class ICEs."
        yield Note("accuracy paradox", text, lesson if accuracy >= 0.5 else "")


def unit_notes(data: CountData, units: Units, prevalence: Prevalence | None) -> Iterator[Note]:
    if units.by == "zone":
        yield from no_zone_notes(data)
    yield from notes_by_unit(data, units)
    if isinstance(prevalence, str):
        yield from _unequal_class_notes(data, units)


def no_zone_notes(data: CountData) -> Iterator[Note]:
    if not data.layout.zones:
        return
    rows = ScoredRows.of(data).rows
    if pixels := rows["count"][rows["zone"] == NO_ZONE].sum().item():
        text = (
            f"{plural(pixels, 'scored pixel')} in no zone count only in the scores of the whole "
            "map."
        )
        yield Note("in no zone", text)


def _class_notes(data: CountData, whole: Formulas) -> Iterator[Note]:
    names, reference, predicted = np.array(data.names), whole.tally.reference, whole.tally.predicted
    if (never := (reference > 0) & (predicted == 0)).any():
        yield Note(
            "never predicted",
            f"Never predicted, and so without a precision: {listing(names[never])}. A mean "
            "of the classes' precisions leaves them out, so it may look too good.",
        )
    wanted = in_mean(data.classes, data.legend)
    if (extra := wanted & ~np.asarray(whole.in_mean) & (predicted > 0)).any():
        text = f"Means over classes leave out {listing(names[extra])}, which the reference lacks."
        yield Note("only predicted", text, "To count such a class as 0, list it in a --legend.")
    absent = (reference + predicted == 0) & whole.in_mean
    if data.legend.absent_as_zero and absent.any():
        present = Formulas(whole.tally, whole.in_mean)
        yield Note(
            "absent classes",
            f"{plural(int(absent.sum()), 'class')} that neither the reference nor the map has "
            "count as 0 in the pooled mean IoU and mean F1, as in this benchmark's own scoring: "
            f"{listing(names[absent])}. Without them the mean IoU is "
            f"{float(present.mean_iou):.4f}.",
        )


def _unequal_class_notes(data: CountData, units: Units) -> Iterator[Note]:
    """A unit with fewer classes has larger equal shares, and so a higher baseline."""
    rows = ScoredRows.of(data).rows
    at, unit = units.assign(rows)
    pairs = np.unique(np.stack([unit, rows["reference"][at]])[:, unit >= 0], axis=1)
    _, classes = np.unique(pairs[0], return_counts=True)
    if lacking := int((classes < len(np.unique(pairs[1]))).sum()):
        text = (
            f"--prevalence equal gives equal shares to the classes that each {units.by} has, and "
            f"some class is absent from {plural(lacking, units.by)}. Their scores cannot be "
            "compared with the others."
        )
        yield Note(
            "unequal classes",
            text,
            "To leave those scores undefined, give --prevalence a share for each class.",
        )
