"""Doubts about whether the points' labels are in the map's codes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.formats.legends.codes import as_number
from segeval.inputs.spec import Source
from segeval.model.legend import covers_of
from segeval.model.markers import MASKED
from segeval.sampling.account import in_gap
from segeval.sampling.labelled import SampledMap
from segeval.sampling.readings import SampleReading
from segeval.sampling.stratified_sample import reference_codes
from segeval.stats.code_doubts import binary_doubt, void_doubt
from segeval.stats.crosstab import IGNORED, NODATA, Crosstab, Label, Side
from segeval.stats.miscoding import miscoding_doubt
from segeval.text import distinct, plural

_MOST_TAGGED_LABELS = 0.01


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
    pairs = Counter(zip(rows, columns, strict=True))
    row_labels, column_labels = distinct(rows), distinct(columns)
    is_map_recoded = source.recode is not None or source.threshold is not None
    among_several = map.name if len(reading.maps) > 1 else None
    return Crosstab(
        rows=row_labels,
        columns=column_labels,
        cells=np.array([[pairs[r, c] for c in column_labels] for r in row_labels], float),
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
    unlabelled = Reading("it marks points with no label", f"--ignore {tag}")
    never_mapped = Reading("it is a class that the map lacks", side.flag("nodata", tag))
    return Doubt("tagged class", evidence, (unlabelled, as_class, never_mapped))
