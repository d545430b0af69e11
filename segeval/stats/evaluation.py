"""All that `segeval evaluate` says of counts, as plain arrays. It needs no xarray."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from segeval.model.data import CountData
from segeval.model.layout import SUBSETS, By, Units
from segeval.notes import Note, as_texts
from segeval.stats.block_intervals import Jackknife
from segeval.stats.by_subset import Subsets
from segeval.stats.curves import curve_notes
from segeval.stats.diagnosis import diagnose, rescaling_notes, unit_notes
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.metrics import measure, over_images
from segeval.stats.proportions import Interval
from segeval.stats.ranking import Ranking
from segeval.stats.registry import MetricValues
from segeval.stats.tallies import Prevalence, Weight, weight_for


class MapEvaluation(NamedTuple):
    pooled: MetricValues
    intervals: MetricValues | None  # along `STATISTICS`
    by_unit: MetricValues | None
    unit_intervals: MetricValues | None = None  # along zone or group, and `STATISTICS`


class Evaluation(NamedTuple):
    """Each map's results, the units that they are by, and the blocks behind their intervals."""

    data: CountData
    weight: Weight
    maps: list[MapEvaluation]
    units: Units | None
    blocks: dict[str, Any]
    notes: list[Note]
    why_no_intervals: str = ""
    unit_blocks: Sequence[dict[str, Any] | None] = ()


def pooled_evaluation(
    data: CountData, weight: Weight | None = None, prevalence: Prevalence | None = None
) -> Evaluation:
    """Only the pooled metrics and the notes, with which every result starts."""
    weight = weight_for(data, weight)
    pooled = partial(measure, data, weight=weight, prevalence=prevalence)
    maps = [MapEvaluation(pooled(map), None, None) for map in range(len(data.maps))]
    notes = [*data.all_notes, *diagnose(data, weight)]
    notes += rescaling_notes(data, prevalence)
    for scores in data.scores.values():
        notes += curve_notes(scores, Ranking.of(scores).values())
    if (grain := data.grains[0]) != 1:
        text = f"These counts are of blocks of {grain} × {grain} pixels, not of pixels."
        notes.append(Note("coarse grain", text))
    return Evaluation(data, weight, maps, None, {}, notes)


def evaluate(
    data: CountData,
    by: By | None = None,
    *,
    weight: Weight | None = None,
    prevalence: Prevalence | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    interval: Interval = "adjusted",
) -> Evaluation:
    """The arguments are those of `segeval.metrics` and `segeval.intervals`."""
    units = None if by is None else data.layout.units(by)
    weight = weight_for(data, weight)
    jackknife = Jackknife.of(data, block, confidence, weight, interval)
    blocks, result = jackknife.blocks, pooled_evaluation(data, weight, prevalence)
    subsets = Subsets.of(jackknife, by, block) if by in SUBSETS and prevalence is None else None
    for map, (pooled, intervals, by_unit, _) in enumerate(result.maps):
        if blocks.enough and prevalence is None:
            intervals = jackknife.intervals(map).values()
        if units is not None:
            by_unit = measure(data, map, 0, units, weight=weight, prevalence=prevalence)
            pooled.overall.update(over_images(by_unit) if by == "image" else {})
        within = subsets.intervals(map, 0) if subsets and any(subsets.jackknives) else None
        result.maps[map] = MapEvaluation(pooled, intervals, by_unit, within)
    notes = [*result.notes, *(unit_notes(data, units, prevalence) if units else ())]
    notes += subsets.notes() if subsets and blocks.enough and block != by else ()
    # A scene in a few files would have had intervals as one file, so that deserves a note too.
    is_in_files = sum(image.grid.crs is not None for image in data.layout.images) > 1
    were_asked_for = block is not None or confidence != 0.95 or interval != "adjusted"
    if prevalence is None and (were_asked_for or is_in_files or blocks.enough):
        notes += jackknife.notes()
    why_no_intervals = "" if blocks.enough else "".join(as_texts(blocks.notes()))
    if prevalence is not None:
        why_no_intervals = "There are no intervals at other class shares."
        text = (
            "The metrics are rescaled to the class shares of --prevalence. The matrix is as "
            "counted, and there are no intervals and no AUPRC."
        )
        notes.append(Note("rescaled", text))
    return result._replace(
        units=units,
        blocks=jackknife.facts,
        notes=notes,
        why_no_intervals=why_no_intervals,
        unit_blocks=[own.facts if own else None for own in subsets.jackknives] if subsets else (),
    )
