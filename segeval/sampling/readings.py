"""One way to read a sample, and the figures by which two such readings are compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from segeval.doubts import SAME_HEADLINE, Doubt, Headline, Reading
from segeval.errors import InputError
from segeval.formats.tables.design import STRATUM, WEIGHT
from segeval.formats.tables.points import Samples
from segeval.inputs.spec import Request
from segeval.sampling.interpreters import Agreement
from segeval.sampling.intervals import PointIntervals
from segeval.sampling.labelled import SampledMap
from segeval.sampling.strata import Design
from segeval.sampling.stratified_sample import StratifiedSample, Treatment, from_points


@dataclass(frozen=True)
class SampleReading:
    """The points, what the maps say of them, and the design that they are taken to have.

    Attributes:
        by_strata: The first map as it was read with a raster or polygons of strata.
        by_stored_classes: Likewise with its own classes, if a recoding merges them.
        agreement: That of the interpreters, if the labels are their majority's.
    """

    points: Samples
    maps: Sequence[SampledMap]
    by_strata: SampledMap | None
    request: Request
    design: Design
    by_stored_classes: SampledMap | None = None
    treatment: Treatment = field(default_factory=Treatment)
    agreement: Agreement | None = None

    @property
    def takes_classes_as_strata(self) -> bool:
        """Whether the strata are the first map's classes only because nothing says otherwise."""
        fields = self.points.fields.keys() & {STRATUM, WEIGHT}
        is_stated = self.by_strata or self.points.drawn or fields or self.design.sizes
        return self.design.kind == "stratified" and not is_stated

    @cached_property
    def sample(self) -> StratifiedSample:
        read = self.points, self.maps, self.by_strata
        return from_points(*read, self.request, self.design, self.treatment)

    @property
    def is_possible(self) -> bool:
        """Whether the points can be weighted in this way at all."""
        try:
            return bool(self.intervals)
        except InputError:
            return False

    @property
    def has_standard_errors(self) -> bool:
        return all(np.isfinite(own.standard_error("accuracy")) for own in self.intervals.values())

    @cached_property
    def intervals(self) -> dict[str, PointIntervals]:
        surveys = self.sample.surveys.items()
        return {name: PointIntervals.of(survey, 0.95, "adjusted") for name, survey in surveys}

    @property
    def headline(self) -> Headline:
        """Each map's accuracy."""
        return {
            _title("accuracy", name, self): float(own.whole.accuracy)
            for name, own in self.intervals.items()
        }

    def with_points(self, **changes: Any) -> SampleReading:
        return replace(self, points=replace(self.points, **changes))

    def with_fields(self, fields: Mapping[str, list[Any]]) -> SampleReading:
        return self.with_points(fields=self.points.fields | dict(fields))

    def treated(self, **changes: Any) -> SampleReading:
        return replace(self, treatment=self.treatment._replace(**changes))

    def with_design(self, **changes: Any) -> SampleReading:
        return replace(self, design=replace(self.design, **changes))


def doubt_between(
    kind: str,
    evidence: str,
    as_it_is: tuple[Reading, SampleReading],
    other: tuple[Reading, SampleReading | None],
) -> Doubt | None:
    """A doubt that quotes the first figure that the other reading moves, if it moves any.

    Nothing is known of a reading that cannot be worked out, so that may move any.
    """
    (usual, ours), (unusual, theirs) = as_it_is, other
    if theirs is None or not theirs.is_possible:
        return Doubt(kind, evidence, (unusual, replace(usual, headline=ours.headline)))
    for name, own, their, standard_error in _figures(ours, theirs):
        doubt = Doubt(kind, evidence, (replace(unusual, headline={name: their}),), {name: own})
        if replace(doubt, standard_error=standard_error).is_open:
            readings = (
                replace(unusual, headline={**theirs.headline, name: their}),
                replace(usual, headline={**ours.headline, name: own}),
            )
            return Doubt(kind, evidence, readings)
    return None


def _figures(
    ours: SampleReading, theirs: SampleReading
) -> Iterator[tuple[str, float, float, float]]:
    """The title of each figure, its value in both readings, and its standard error."""
    for map, own in ours.intervals.items():
        our, their = (each.estimate("accuracy") for each in (own, theirs.intervals[map]))
        se = float(np.nan_to_num(our.se))
        yield _title("accuracy", map, ours), float(our.value), float(their.value), se
        yield _title("standard error", map, ours), float(our.se), float(their.se), se
    both = [next(iter(each.intervals.values())) for each in (ours, theirs)]
    surveys = [each.weights.survey for each in both]
    if surveys[0].classes != surveys[1].classes:
        return
    hectares = list(filter(None, (survey.in_hectares() for survey in surveys)))
    if len(hectares) == len(both):
        unit, areas = "hectares", [own.areas(w) for own, w in zip(both, hectares, strict=True)]
    else:
        unit, areas = "percent", [100 * own.areas(own.weights) for own in both]
    for k, code in enumerate(surveys[0].classes):
        value, _, low, high, _ = areas[0][:, k]
        # The interval knows of errors that no point met. And areas this near count as the same.
        se = np.fmax((high - low) / 4, 4 * SAME_HEADLINE * value)
        yield f"{unit} of class {surveys[0].legend.name(code)}:", value, areas[1][0, k], se


def _title(figure: str, map: str, reading: SampleReading) -> str:
    return figure if len(reading.maps) == 1 else f"{map}'s {figure}"
