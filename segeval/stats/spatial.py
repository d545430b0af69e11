"""A record for each measure of where pixels lie. `docs/boundaries.md` defines their metrics.

All follow from sums by class, so they pool and resample as those of a confusion matrix do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.data import CountData
from segeval.model.legend import BACKGROUND_NAMES, folded
from segeval.model.spatial import IOU_UNIT, THRESHOLDS, at_threshold
from segeval.model.table import Table
from segeval.notes import Note
from segeval.stats.formulas import ratio
from segeval.stats.registry import METRICS, Metric

Sums = Mapping[str, Column]  # by class, after any leading axes
Cases = tuple[Floats, Floats]  # successes and failures


class Share(NamedTuple):
    """A metric from 0 to 1. Its interval is that of its successes among all its `cases`.

    Attributes:
        formula: Its value, if that is not simply this share.
    """

    title: str
    cases: Callable[[Sums], Cases]
    per_class: bool = True
    formula: Callable[[Sums], Floats] | None = None

    def value(self, sums: Sums) -> Floats:
        return self.formula(sums) if self.formula else _share(self.cases(sums))


class Count(NamedTuple):
    """A metric that is one of the sums. It is thin where the share that it `rests_on` is."""

    title: str
    sum: str
    rests_on: str
    better: int = 1

    def value(self, sums: Sums) -> Column:
        return sums[self.sum]


class OfImages(NamedTuple):
    """A metric that only whole images have. Their sum is divided by their number, `images`."""

    title: str
    sum: str
    is_length: bool = True

    def value(self, sums: Sums) -> Floats:
        return ratio(sums[self.sum], sums["images"])


class Measure(NamedTuple):
    """All that results need to know of a measure.

    Its options are in `options/measures.py`, and the module of its name in `measures/` counts its
    table. That table is saved, added up and regrouped like any other.

    Attributes:
        means: The title of each mean, and the class metric that it is over.
        headlines: The overall metrics that lead tables.
        of_classes: The class metrics that lead tables.
        compared: Those that a comparison shows.
        amounts: From one map's rows, and the column that weighs pixels, to tables whose amounts
            add up by their `reference` class.
        unweighted: What a note calls its scores, if ground area cannot weigh them.
        over_images: The class metrics of which the mean over images is given too.
        of_whole_images: Whether a part of an image has none of its metrics.
        apart: The class metrics that have a second table, as one would be too wide.
    """

    metrics: Mapping[str, Share | Count | OfImages]
    means: Mapping[str, tuple[str, str]]
    headlines: tuple[str, ...]
    of_classes: tuple[str, ...]
    compared: tuple[str, ...] = ()
    amounts: Callable[[Table, CountData, str], list[Table]] = lambda rows, data, weight: [rows]
    unweighted: str = ""
    over_images: tuple[str, ...] = ()
    of_whole_images: bool = False
    apart: tuple[str, ...] = ()


def _share(cases: Cases) -> Floats:
    successes, failures = cases
    return ratio(successes, successes + failures)


def _hits_and_errors(sums: Sums) -> Cases:
    return sums["tolerant_hits"], sums["tolerant_missed"] + sums["tolerant_false"]


def _tolerant_amounts(rows: Table, data: CountData, weight: str) -> list[Table]:
    is_right, pixels = rows["reference"] == rows["predicted"], rows[weight]
    amounts = {"tolerant_hits": pixels * is_right, "tolerant_missed": pixels * ~is_right}
    false = Table(rows.keys, {"tolerant_false": pixels}).with_keys(reference=rows["predicted"])
    return [Table(rows.keys, amounts), false.where(~is_right & (rows["predicted"] >= 0))]


_TOLERANCE = Measure(
    metrics={
        "tolerant_accuracy": Share(
            "tolerant accuracy",
            lambda sums: (sums["tolerant_hits"].sum(-1), sums["tolerant_missed"].sum(-1)),
            per_class=False,
        ),
        "tolerant_precision": Share(
            "tolerant precision", lambda sums: (sums["tolerant_hits"], sums["tolerant_false"])
        ),
        "tolerant_recall": Share(
            "tolerant recall", lambda sums: (sums["tolerant_hits"], sums["tolerant_missed"])
        ),
        "tolerant_iou": Share("tolerant IoU", _hits_and_errors),
        "tolerant_f1": Share(
            "tolerant F1", lambda sums: (2 * sums["tolerant_hits"], _hits_and_errors(sums)[1])
        ),
    },
    means={
        "tolerant_balanced_accuracy": ("tolerant balanced accuracy", "tolerant_recall"),
        "tolerant_mean_iou": ("tolerant mean IoU", "tolerant_iou"),
        "tolerant_mean_f1": ("tolerant mean F1", "tolerant_f1"),
    },
    headlines=("tolerant_accuracy",),
    of_classes=("tolerant_iou",),
    amounts=_tolerant_amounts,
)


def _bands(sums: Sums) -> Cases:
    """The IoU of the bands inside the two sides' outlines. Cheng et al. 2021."""
    both = sums["band_both"]
    return both, sums["band_reference"] + sums["band_predicted"] - 2 * both


def _edges(sums: Sums, *sides: str) -> Cases:
    """The edge pixels of these sides that are matched, and those that are not."""
    matched, every = (
        np.sum([sums[f"{kind}_{side}"] for side in sides], axis=0) for kind in ("matched", "edge")
    )
    return matched, every - matched


def _both_edges(sums: Sums) -> Cases:
    """Surface Dice, as MONAI has it."""
    return _edges(sums, "reference", "predicted")


def _boundary_f1(sums: Sums) -> Floats:
    """Csurka et al. 2013. It is 0 for a class whose edges nowhere match, or lack a side."""
    precision, recall = _share(_edges(sums, "predicted")), _share(_edges(sums, "reference"))
    harmonic = ratio(2 * precision * recall, precision + recall)
    return np.where(_share(_both_edges(sums)) == 0, 0.0, harmonic)


_OF_EDGES = {
    "boundary_iou": Share("Boundary IoU", _bands),
    "boundary_precision": Share("boundary precision", lambda sums: _edges(sums, "predicted")),
    "boundary_recall": Share("boundary recall", lambda sums: _edges(sums, "reference")),
    "boundary_f1": Share("boundary F1", _both_edges, formula=_boundary_f1),
    "surface_dice": Share("surface Dice", _both_edges),
}
_BOUNDARY = Measure(
    metrics=_OF_EDGES,
    means={f"mean_{name}": (f"mean {own.title}", name) for name, own in _OF_EDGES.items()},
    headlines=("mean_boundary_iou", "mean_boundary_f1"),
    of_classes=("boundary_iou", "surface_dice"),
    compared=("boundary_iou",),
    unweighted="boundary scores",
    over_images=("boundary_f1",),
)


def _panoptic_quality(sums: Sums) -> Cases:
    """Σ IoU of the matches / (found + missed/2 + false/2). Kirillov et al. 2019."""
    overlap = (sums["iou_high"] + sums["iou_low"] / IOU_UNIT) / IOU_UNIT
    return overlap, np.maximum(sums["found"] + (sums["missed"] + sums["false"]) / 2 - overlap, 0)


def _without_background(rows: Table, data: CountData, weight: str) -> list[Table]:
    is_left_out = np.append(np.isin(data.classes, background_classes(data)), True)  # for a union
    return [rows.where(~is_left_out[rows["reference"]])]


def matches_by_threshold(sums: Sums) -> tuple[Column, Column, Column]:
    """The objects that are found, missed and false, along a first axis of `THRESHOLDS`."""
    found, false = (
        np.array([sums[at_threshold(kind, own)] for own in THRESHOLDS])
        for kind in ("found", "false")
    )
    return found, sums["found"] + sums["missed"] - found, false


def _over_thresholds(sums: Sums) -> Cases:
    found, missed, false = matches_by_threshold(sums)
    return found.mean(axis=0), (missed + false).mean(axis=0)


def _mean_object_accuracy(sums: Sums) -> Floats:
    """What benchmarks of cells call average precision. Caicedo et al. 2019."""
    found, missed, false = matches_by_threshold(sums)
    return np.asarray(_share((found, missed + false)).mean(axis=0))


def _object_amounts(rows: Table, data: CountData, weight: str) -> list[Table]:
    """What segeval 0.2.0 did not count is unknown."""
    later = [
        "split",
        "merged",
        *(at_threshold(kind, own) for kind in ("found", "false") for own in THRESHOLDS),
    ]
    unknown = {name: np.full(len(rows), np.nan) for name in later if name not in rows.amounts}
    return _without_background(Table(rows.keys, rows.amounts | unknown), data, weight)


_OBJECTS = Measure(
    metrics={
        "objects_found": Count("objects found", "found", "object_f1"),
        "objects_missed": Count("objects missed", "missed", "object_f1", better=-1),
        "objects_false": Count("objects false", "false", "object_f1", better=-1),
        "object_precision": Share("object precision", lambda sums: (sums["found"], sums["false"])),
        "object_recall": Share("object recall", lambda sums: (sums["found"], sums["missed"])),
        "object_f1": Share(
            "object F1", lambda sums: (2 * sums["found"], sums["missed"] + sums["false"])
        ),
        "panoptic_quality": Share("panoptic quality", _panoptic_quality),
        "object_accuracy": Share(
            "object accuracy", lambda sums: (sums["found"], sums["missed"] + sums["false"])
        ),
        "object_accuracy_50_95": Share(
            "object accuracy 50-95", _over_thresholds, formula=_mean_object_accuracy
        ),
        "objects_split": Count("objects split", "split", "object_f1", better=-1),
        "objects_merged": Count("objects merged", "merged", "object_f1", better=-1),
    },
    means={
        "mean_object_f1": ("mean object F1", "object_f1"),
        "mean_panoptic_quality": ("mean panoptic quality", "panoptic_quality"),
        "mean_object_accuracy": ("mean object accuracy", "object_accuracy"),
        "mean_object_accuracy_50_95": ("mean object accuracy 50-95", "object_accuracy_50_95"),
    },
    headlines=("mean_panoptic_quality",),
    of_classes=("object_f1", "panoptic_quality"),
    compared=("panoptic_quality",),
    amounts=_object_amounts,
    unweighted="object scores",
    apart=("object_accuracy", "object_accuracy_50_95", "objects_split", "objects_merged"),
)

_OF_DISTANCES = {
    "hausdorff": OfImages("Hausdorff", "hausdorff"),
    "hd95": OfImages("HD95", "hd95"),
    "hd95_pooled": OfImages("pooled HD95", "hd95_pooled"),
    "assd": OfImages("ASSD", "assd"),
    "surface_dice": OfImages("surface Dice", "surface_dice", is_length=False),
}
_DISTANCES = Measure(
    metrics={**_OF_DISTANCES, "one_sided": Count("one side only", "one_sided", "hd95", better=-1)},
    means={f"mean_{name}": (f"mean {own.title}", name) for name, own in _OF_DISTANCES.items()},
    headlines=("mean_hd95", "mean_surface_dice"),
    of_classes=("hd95", "surface_dice"),
    compared=("hd95", "surface_dice"),
    amounts=_without_background,
    unweighted="distances",
    of_whole_images=True,
)


def _by_side(rows: Table, data: CountData, weight: str) -> list[Table]:
    rows = rows.where(rows["reference"] >= 0)
    sides = {"hits": rows["sides"] == 3, "truth": rows["sides"] != 2, "guess": rows["sides"] != 1}
    return [Table(rows.keys, {name: rows[weight] * own for name, own in sides.items()})]


MEASURE = {
    "tolerance": _TOLERANCE,
    "boundary": _BOUNDARY,
    "objects": _OBJECTS,
    "distances": _DISTANCES,
    "multilabel": Measure({}, {}, (), (), amounts=_by_side),  # its sums stand for the tally
}

# A metric that two measures give is the first one's here.
SPATIAL_METRICS = {
    name: own for each in reversed(MEASURE.values()) for name, own in each.metrics.items()
}
SHARES = {name: own for name, own in SPATIAL_METRICS.items() if isinstance(own, Share)}
SPATIAL_MEANS = {name: over for own in MEASURE.values() for name, (_, over) in own.means.items()}


def _enter_metrics(needs: str, measure: Measure) -> None:
    found = {}
    for name, own in measure.metrics.items():
        if isinstance(own, Count):
            found[name] = Metric(own.title, True, (0, np.inf), better=own.better, unit="count")
        elif isinstance(own, OfImages) and own.is_length:
            found[name] = Metric(own.title, True, (0, np.inf), better=-1, unit="length")
        else:
            found[name] = Metric(own.title, not isinstance(own, Share) or own.per_class)
    for name, (title, over) in measure.means.items():
        found[name] = found[over]._replace(title=title, per_class=False)
    for name, facts in found.items():
        earlier = METRICS.get(name)
        METRICS[name] = (
            earlier._replace(also_from=needs) if earlier else facts._replace(needs=needs)
        )


for _name, _measure in MEASURE.items():
    _enter_metrics(_name, _measure)


def needs_a_matrix(metric: str) -> bool:
    """Whether it takes more than each class against the rest."""
    facts = METRICS[metric]
    is_mean = metric.startswith("mean_") or metric in ("balanced_accuracy", "weighted_iou")
    return facts.needs == "confusion" and (facts.pairwise or not (facts.per_class or is_mean))


def background_classes(data: CountData) -> list[int]:
    """The codes of the ground between objects, which has none of its own.

    It is what the legend or `--background` says. Failing that it is 0, in binary masks or where 0
    has no name. But a land-cover map, which has a CRS, may well number its classes from 0.
    """
    if data.are_unions:
        return []
    given = data.option_values("background")
    if data.layout.has_volumes or data.spatial.of_instances:
        return [code for code in data.classes if code == 0 or code in given]
    names = zip(data.classes, map(folded, data.names), strict=True)
    if found := [code for code, name in names if name in BACKGROUND_NAMES or code in given]:
        return found
    is_plain_mask = data.legend.name(0) == "0" and not any(i.grid.crs for i in data.layout.images)
    is_binary = len({0, *data.reference_classes, *data.legend.names}) <= 2
    return [0] if 0 in data.classes and (is_binary or is_plain_mask) else []


def background_notes(data: CountData) -> list[Note]:
    """Say what was taken for the background, unless its name says so."""
    lacks = [name for name in ("objects", "distances") if name in data.spatial.measures]
    found = (
        background_classes(data)
        if lacks and not (data.layout.has_volumes or data.spatial.of_instances)
        else []
    )
    if found != [0] or folded(data.legend.name(0)) in BACKGROUND_NAMES:
        return []
    lacking = " or ".join(lacks)
    text = (
        f"Class {data.legend.name(0)} is taken to be the background, so no {lacking} are measured "
        "for it."
    )
    remedy = "If it is a class like the others, name it in a --legend."
    return [Note("background", text, remedy if len(data.classes) > 2 else "")]
