"""What a sample of a change map says of change as a whole, and of each cover's gain and loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats.legends.codes import as_number, is_no_label, split_label
from segeval.formats.tables.points import Samples
from segeval.model.legend import Legend, covers_of, folded, transition_name
from segeval.notes import Note
from segeval.sampling.plot_intervals import intervals_of
from segeval.sampling.plots import as_label
from segeval.sampling.point_intervals import PointIntervals
from segeval.stats.proportions import around
from segeval.stats.registry import MetricValues
from segeval.text import listing

BEFORE = "--before-field"


def with_transitions(samples: Samples, legend: Legend) -> Samples:
    """The points with their labels at two dates made into one, if they have two."""
    covers = covers_of(legend)
    if BEFORE not in samples.fields:
        given = {folded(str(own)) for own in samples.fields["--field"] if as_number(own) is None}
        if plain := [cover for cover in covers if folded(cover) in given]:
            raise InputError(
                f"On a change map a label is a transition, such as "
                f"'{transition_name(plain[0], covers[-1])}', and {samples.name} has "
                f"'{plain[0]}'. Name the column of labels at the earlier date with {BEFORE}."
            )
        return samples
    if not covers:
        raise InputError(f"{BEFORE} needs a change map, with the .aux.xml that names its classes.")
    dates = zip(samples.fields[BEFORE], samples.fields["--field"], strict=True)
    names = [
        None if any(map(is_no_label, own)) else transition_name(*map(as_label, own))
        for own in dates
    ]
    codes = {folded(name): code for code, name in legend.names.items()}
    if unknown := [at for at, name in enumerate(names) if name and folded(name) not in codes]:
        raise InputError(
            f"A label at each date must be one of {listing(covers, 12)}, and is not for point "
            f"{samples.named(unknown)}."
        )
    labels = [None if name is None else codes[folded(name)] for name in names]
    return replace(samples, fields=samples.fields | {"--field": labels})


def check_transitions(
    samples: Samples, reference: Sequence[int | None], legend: Legend, *, is_drawn_here: bool
) -> Iterator[Note]:
    """Raise if a label on a change map is no transition. A code means one only on its own map."""
    if not covers_of(legend):
        return
    known = {None, *legend.names, *legend.ignore}
    names = set(map(folded, legend.names.values()))
    # A label such as '2 to 99' would otherwise pass for the code 2 with a name.
    texts = (folded(str(label)) for label in samples.fields["--field"])
    are_misread = [text not in names and split_label(text)[1].startswith("to ") for text in texts]
    if unknown := [at for at, code in enumerate(reference) if code not in known or are_misread[at]]:
        raise InputError(
            f"This change map's codes run from 0 to {len(legend.names) - 1}, and point "
            f"{samples.named(unknown)} names none of them. --ignore leaves a code out."
        )
    has_codes = any(as_number(label) is not None for label in samples.fields["--field"])
    if has_codes and samples.drawn and not is_drawn_here and BEFORE not in samples.fields:
        text = "the labels are codes, which hold only for a change map of the very same classes."
        remedy = f"If they were drawn from one of other classes, label by name or with {BEFORE}."
        yield Note("codes of another map", text, remedy, scope=samples.name)


def change_estimates(transitions: PointIntervals) -> MetricValues:
    """Each along `STATISTICS`. Those for each class are for each cover."""
    survey = transitions.weights.survey
    covers = len(covers_of(survey.legend))
    before, after = np.divmod(survey.classes, covers)
    unit = "" if survey.strata.hectares is None else "_ha"
    changed, gained, lost = (
        _regrouped(transitions, np.where(before == after, size, group), size + 1)
        for group, size in ((0, 1), (after, covers), (before, covers))
    )
    overall = {
        "change_precision": np.array(changed.estimate("precision"), float)[:, 0],
        "change_recall": np.array(changed.estimate("recall"), float)[:, 0],
        f"change_area{unit}": _areas(changed)[:, 0],
    }
    gain, loss = _areas(gained), _areas(lost)
    # A point that one cover gains another loses, so their variances cannot be added.
    weights, reference = survey.in_hectares() or survey.in_units(), survey.cells["reference"]
    signs = (1.0 * (after == k) - (before == k) for k in range(covers))
    se = np.array([weights.standard_error(sign[reference] * weights.extent) for sign in signs])
    net, reach = gain[0] - loss[0], np.array([transitions.quantile("accuracy") * se] * 2)
    if transitions.interval == "adjusted":
        reach = np.maximum(reach, np.hypot(gain[2:4] - gain[0], loss[3:1:-1] - loss[0]))
    net = np.array([net, se, *around(net, reach), np.maximum(gain[4], loss[4])])
    return MetricValues(overall, {f"gain{unit}": gain, f"loss{unit}": loss, f"net{unit}": net})


def _regrouped(intervals: PointIntervals, group: Column, groups: int) -> PointIntervals:
    """The same sample with each class in a group."""
    survey = intervals.weights.survey
    sides = {side: group[survey.cells[side]] for side in ("reference", "predicted")}
    merged = replace(
        survey,
        cells=survey.cells.with_keys(**sides),
        strata=replace(survey.strata, are_map_classes=False),
        classes=tuple(range(groups)),
        legend=Legend(),
        not_classes=(),
        scanned=[group[label] for label in survey.scanned],
        also_mapped=[(group[label], stratum) for label, stratum in survey.also_mapped],
    )
    return intervals_of(merged, intervals.confidence, intervals.interval)


def _areas(intervals: PointIntervals) -> Floats:
    """Those of all groups but the last, which is no change."""
    survey = intervals.weights.survey
    return intervals.areas(survey.in_hectares() or survey.in_units())[:, :-1]
