"""Doubts about the points themselves: the coding of their labels, repeats, and gaps in the map."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.formats.legends.codes import as_number
from segeval.formats.tables.design import STRATUM, WEIGHT
from segeval.formats.tables.points import Samples
from segeval.inputs.spec import Source
from segeval.model.legend import covers_of
from segeval.model.markers import MASKED, OUTSIDE
from segeval.sampling.labelled import SampledMap, in_gap, reference_codes
from segeval.sampling.readings import SampleReading, doubt_between
from segeval.sampling.regions import ZONE
from segeval.sampling.strata import add_up
from segeval.stats.code_doubts import binary_doubt, miscoding_doubt, void_doubt
from segeval.stats.crosstab import IGNORED, NODATA, Crosstab, Label, Side
from segeval.stats.formulas import positions
from segeval.text import distinct, percent, plural

_MOST_TAGGED_LABELS = 0.01
_KIND, _ONE_ROW = "repeated points", "one row for each location"
_MOST_SCATTERED = 0.01


def label_doubts(reading: SampleReading) -> Iterator[Doubt]:
    """The options of a certain one are keywords, with which everything is read again."""
    request = reading.request
    if covers_of(reading.maps[0].legend):  # a change map checks each label against its own codes
        return
    labels = reference_codes(reading.points, reading.maps[0], request)
    if request.rules.options["binary"] and 0 not in labels:
        # Then `binary` has hidden how they are coded.
        as_typed = replace(request, rules=request.rules.choosing(binary=False))
        labels = reference_codes(reading.points, reading.maps[0], as_typed)
    for map, source in zip(reading.maps, request.maps.values(), strict=True):
        crosstab = _crosstab(reading, labels, map, source)
        may_be_binary = len(reading.maps) == 1 and not request.rules.options["binary"]
        doubts = [
            _tag_doubt(crosstab, map) if source.nodata is None else None,
            binary_doubt(crosstab) if may_be_binary else None,
            void_doubt(crosstab),
            _miscoding_doubt(crosstab, map, of_labels=_recodes_labels(reading, map)),
        ]
        if doubt := next((own for own in doubts if own and own.is_open), None):
            # Its scores are of points that are not weighted yet, and would mislead.
            readings = tuple(replace(own, headline={}) for own in doubt.readings)
            yield replace(doubt, readings=readings, headline={})


def _crosstab(
    reading: SampleReading, labels: Sequence[int | None], map: SampledMap, source: Source
) -> Crosstab:
    request, points = reading.request, reading.points
    assert request.reference is not None
    rows: list[Label] = [
        NODATA if code is None else IGNORED if code in map.legend.ignore else code
        for code in labels
    ]
    gaps = in_gap(map) | (map.markers == MASKED)
    columns: list[Label] = [
        code if code is not None else NODATA if is_gap else IGNORED
        for code, is_gap in zip(map.predicted, gaps, strict=True)
    ]
    row_labels, column_labels = distinct(rows), distinct(columns)
    cells = np.zeros((len(row_labels), len(column_labels)))
    np.add.at(cells, (positions(rows, row_labels), positions(columns, column_labels)), 1)
    is_map_recoded = source.recode is not None or source.threshold is not None
    among_several = map.name if len(reading.maps) > 1 else None
    return Crosstab(
        rows=row_labels,
        columns=column_labels,
        cells=cells,
        reference=Side(points.name, "reference", is_recoded=request.reference.recode is not None),
        predicted=Side(map.name, "predicted", among_several, is_map_recoded),
        legend=request.rules.legend,
        stored_names=map.legend.names,
    )


def _recodes_labels(reading: SampleReading, map: SampledMap) -> bool:
    """Typed codes are the likelier slip, unless the map is one of several or uses ignored codes."""
    cells = reading.points.fields["--field"]
    has_codes = any(as_number(cell) is not None for cell in cells)
    return has_codes and map is reading.maps[0] and not map.legend.ignore


def _miscoding_doubt(crosstab: Crosstab, map: SampledMap, *, of_labels: bool) -> Doubt | None:
    """With the two sides exchanged, it gives a recoding of the labels and not of the map."""
    doubt = miscoding_doubt(crosstab) and miscoding_doubt(_by_class_size(crosstab, map))
    if doubt is None or not of_labels:
        return doubt
    exchanged = replace(
        crosstab,
        rows=crosstab.columns,
        columns=crosstab.rows,
        cells=crosstab.cells.T,
        reference=crosstab.predicted,
        predicted=crosstab.reference,
    )
    return miscoding_doubt(exchanged) or doubt


def _by_class_size(crosstab: Crosstab, map: SampledMap) -> Crosstab:
    """As many points, spread as the map's classes are. A small class's errors then stay small."""
    if not (pixels := map.sizes.by_class()[0]):
        return crosstab
    points = crosstab.cells.sum(axis=0)
    is_class = np.array([label in pixels for label in crosstab.columns])
    shares = np.array([pixels.get(label, 0) for label in crosstab.columns]) / sum(pixels.values())
    weights = np.where(is_class, shares * points[is_class].sum() / points, 1)
    return replace(crosstab, cells=crosstab.cells * weights)


def _tag_doubt(crosstab: Crosstab, map: SampledMap) -> Doubt | None:
    """The labels use the code that the map's file tags as nodata."""
    tags = [int(tag) for tag in map.nodata_codes if tag is not None and tag in crosstab.rows]
    if not tags or crosstab.predicted.is_recoded:
        return None
    tag, side = tags[0], crosstab.predicted
    under = crosstab.under(crosstab.reference, tag)
    evidence = (
        f"{map.name} tags {tag} as nodata, and {crosstab.reference.file} has that label at "
        f"{plural(int(sum(under.values())), 'point')}."
    )
    as_class = Reading(f"{tag} is a class", side.flag("nodata", "none"))
    if len(map.sizes.by_class()[0]) == 1:
        # With no point on the tagged ground, the sample only checks the one class.
        chosen = replace(as_class, options={"predicted_nodata": "none"})
        doubt = Doubt("tagged class", evidence, (chosen,), is_certain=side.map is None)
        return doubt if NODATA in under else None
    scored = crosstab.codes(crosstab.reference)
    if scored.get(tag, 0) <= _MOST_TAGGED_LABELS * sum(scored.values()):
        return None
    unlabelled = Reading(f"{tag} marks points with no label", f"--ignore {tag}")
    never_mapped = Reading("it is a class that the map lacks", side.flag("nodata", tag))
    return Doubt("tagged class", evidence, (unlabelled, as_class, never_mapped))


def repeats_doubt(reading: SampleReading) -> Doubt | None:
    """The same place on several rows, as when each interpreter has a row. A place counts once.

    That suits draws with replacement too, since their distinct units are a sample without
    replacement. If the doubt is certain, its first reading has the `points` as they should count.
    """
    points = reading.points
    if not (groups := _rows_by_place(points)):
        return None
    labels = reference_codes(points, reading.maps[0], reading.request)
    answers = list(zip(labels, *(map.predicted for map in reading.maps), strict=True))
    ranked = [_by_votes(rows, answers) for rows in groups]
    once = _with_one_row(reading, groups, [rows[0] for rows in ranked])
    repeats = sum(map(len, groups)) - len(groups)
    evidence = (
        f"In {points.name}, the location of an earlier row is repeated {plural(repeats, 'time')}."
    )
    meaning = "each location counts once"
    if disputed := [min(rows) for rows in ranked if len(rows) > 1]:
        evidence += f" The rows disagree at point {points.named(disputed)}."
        meaning += ", with its commonest label"
        agreed = f"{_ONE_ROW}, with the label that you decide on"
        doubt = doubt_between(
            _KIND,
            evidence,
            (Reading("the commonest label is right, or in a tie the first", agreed), once),
            (
                Reading("the rarest label is right", f"{_ONE_ROW}, with that label"),
                _with_one_row(reading, groups, [rows[-1] for rows in ranked]),
            ),
        )
        if doubt:
            return replace(doubt, readings=doubt.readings[::-1], headline={})
    if WEIGHT in points.fields and (doubt := _weights_doubt(reading, once, groups, evidence)):
        return doubt
    chosen = Reading(meaning, _ONE_ROW, options={"points": once.points})
    every_row = Reading("every row should count as a point of its own", "--as-is")
    return Doubt(_KIND, evidence, (chosen, every_row), is_certain=True)


def _rows_by_place(points: Samples) -> list[list[int]]:
    """The rows of each place that has several. In another stratum or zone it is another point."""
    others = [points.fields[option] for option in (STRATUM, ZONE) if option in points.fields]
    rows: dict[Hashable, list[int]] = {}
    for row in np.flatnonzero(np.bincount(points.places)[points.places] > 1).tolist():
        rows.setdefault((points.places[row], *(own[row] for own in others)), []).append(row)
    return [own for own in rows.values() if len(own) > 1]


def _by_votes(rows: list[int], answers: Sequence[tuple[int | None, ...]]) -> list[int]:
    """The first row with each answer, the commonest first. A row with no label has no vote."""
    labelled = [row for row in rows if answers[row][0] is not None] or rows[:1]
    first_row = {answers[row]: row for row in reversed(labelled)}
    votes = Counter(answers[row] for row in labelled)
    return [first_row[answer] for answer, _ in votes.most_common()]


def _with_one_row(
    reading: SampleReading, groups: list[list[int]], kept: list[int]
) -> SampleReading:
    repeated = frozenset(row for rows in groups for row in rows) - set(kept)
    once = reading.with_points(repeated=repeated)
    is_shared = WEIGHT in once.points.fields and _covers_map(reading, once.points.fields[WEIGHT])
    return _with_summed_weights(once, groups) if is_shared else once


def _covers_map(reading: SampleReading, weights: Sequence[float]) -> bool:
    return any(add_up(np.array(weights), own) for own in reading.maps[0].sizes.by_class())


def _with_summed_weights(reading: SampleReading, groups: list[list[int]]) -> SampleReading:
    weights = np.array(reading.points.fields[WEIGHT])
    for rows in groups:
        weights[rows] = weights[rows].sum()
    return reading.with_fields({WEIGHT: weights.tolist()})


def _weights_doubt(
    reading: SampleReading, once: SampleReading, groups: list[list[int]], evidence: str
) -> Doubt | None:
    """A repeated row may copy its place's weight, or carry a part of it. The map's size tells."""
    weights = enumerate(once.points.fields[WEIGHT])
    if _covers_map(reading, [own for row, own in weights if row not in once.points.repeated]):
        return None
    return doubt_between(
        _KIND,
        evidence,
        (Reading("each row has the whole weight of its location", _ONE_ROW), once),
        (
            Reading("each row has a part of that weight", f"{_ONE_ROW}, with the weights added up"),
            _with_summed_weights(once, groups),
        ),
    )


def gap_doubts(reading: SampleReading) -> Iterator[Doubt]:
    """Labelled points for which a map has no class. Leaving out the hard ones would flatter it.

    A solid gap is a clip or a cloud, and raises none: the estimates are of the rest.
    """
    if reading.design.missing:
        return
    columns = reading.sample.points
    is_lost = np.isin(columns["status"], ("outside", "predicted_nodata"))
    is_labelled = is_lost | (columns["status"] == "scored")
    for map in reading.maps:
        is_blank = is_lost & in_gap(map) & (map.markers != OUTSIDE)
        share, weights = is_blank.sum() / is_labelled.sum(), columns["weight"]
        # Points off the map have weights only if the map does not size the strata.
        share = max(share, np.nansum(weights[is_blank]) / np.nansum(weights[is_labelled]))
        if not map.has_scattered_gaps or share <= _MOST_SCATTERED:
            continue
        evidence = (
            f"{map.name} has no class at {plural(int(is_blank.sum()), 'labelled point')}, or "
            f"{percent(share)} of the sample, in small gaps that are scattered over the map "
            f"({reading.points.named(np.flatnonzero(is_blank))}). A map that leaves out its hard "
            "ground would score too well."
        )
        as_class = (
            "--predicted-nodata none" if map.sizes.pixels else "those points a class of their own"
        )
        readings = (
            Reading("that ground is no part of the study", "--missing drop", reading.headline),
            Reading("the gaps are errors", as_class),
        )
        yield Doubt("scattered gaps", evidence, readings)
