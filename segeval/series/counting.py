"""Scanning the dates of a change analysis, and summing up what was found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from segeval.arrays import Column
from segeval.checks.doubts import doubts_about
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.inputs.plan import ScanPlan
from segeval.measures.confusion import Crosstabs, Transitions
from segeval.measures.histories import Followed, Histories
from segeval.measures.rows import Rows, concat_rows, name_zones, suspect_class_notes
from segeval.measures.trajectories import TrajectorySizes
from segeval.model.levels import LegendLevel
from segeval.notes import Note
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.series.arrays import ChangeArrays, of_series, of_steps, steps_between
from segeval.series.dates import beyond_first_notes
from segeval.series.events import scored, sizes_by_date, steps_of
from segeval.series.ranking import Regions, rank_trajectories
from segeval.text import listing

_CUT_SHORT = Note(
    "few trajectories",
    "There are too many different trajectories to keep them all, so fewer of the largest are "
    "listed than usual.",
    "For a full list, group the classes with --legend-level.",
)


class CountedDates(NamedTuple):
    """All that the scan found.

    Attributes:
        steps: Rows whose `map` is a position among `steps_between`.
        followed: For the classes and for each level, what followed them and what it found. Two
            dates have none.
    """

    plan: ScanPlan
    steps: Rows
    followed: Mapping[LegendLevel | None, tuple[Histories, Followed]]
    notes: list[Note]

    def summed_up(self, level: LegendLevel | None, execution: Execution) -> ChangeArrays:
        """It may add to the `notes`, and scan again for a trajectory that was counted in part."""
        plan, dates = self.plan, list(self.plan.request.maps)
        rows, zones = name_zones(self.steps, plan)
        classes, regions = (
            tuple(sorted({*rows.classes, *plan.declared})),
            Regions(rows.zones, zones),
        )

        def labelled(own: Rows) -> Rows:
            own = own.relabelled(classes, own.zones)
            if level is None:
                return own
            return Rows(level.regrouped(own.table, classes), level.groups(classes), own.zones)

        rows = labelled(rows)
        variables = of_steps(rows, regions, len(dates))
        if self.followed:
            histories, found = self.followed[level]

            def recount(wanted: Column) -> TrajectorySizes:
                again: list[Followed]
                again, _ = run_scan(plan.scenes, [replace(histories, wanted=wanted)], execution)
                return again[0].trajectories

            ranked = rank_trajectories(found.trajectories, regions, recount)
            self.notes.extend([_CUT_SHORT] if ranked.is_cut_short else [])
            sizes = sizes_by_date(found.events, len(dates), is_binary=histories.is_binary)
            variables |= of_series(labelled(sizes), found.events, ranked, regions, len(dates))
        legend = level.legend if level else plan.legend_for(classes)
        arrays = ChangeArrays(dates, rows.classes, legend, regions.names, variables)
        steps = zip(arrays.steps, arrays.whole("pixels"), strict=True)
        if empty := [f"{start} to {end}" for (start, end), pixels in steps if not pixels.any()]:
            raise InputError(
                f"No pixel has a class at both dates of {listing(empty)}. "
                "Check that those cover the same ground, and --ignore, --mask and "
                "--predicted-nodata."
            )
        return arrays


def count_dates(
    plan: ScanPlan, levels: Sequence[LegendLevel], execution: Execution
) -> tuple[CountedDates, Iterator[Doubt]]:
    dates, rules = len(plan.request.maps), plan.request.rules
    steps, is_binary, followed = steps_between(dates), rules.options["binary"], {}
    if dates == 2:
        step = Transitions(None, earlier=0, later=1)
        (rows, *crosstabs), findings = run_scan(plan.scenes, [step, Crosstabs(step)], execution)
    else:
        most = execution.tuning.most_trajectories
        histories = [
            Histories(dates, is_binary, own, steps=steps, most=most) for own in (None, *levels)
        ]
        found, findings = run_scan(plan.scenes, histories, execution)
        followed = {own.level: (own, each) for own, each in zip(histories, found, strict=True)}
        by_step = steps_of(found[0].events, dates)
        crosstabs = [
            replace(own, table=own.table.summed("map", "reference", "predicted")) for own in by_step
        ]
        keyed = [replace(own, table=own.table.with_keys(map=n)) for n, own in enumerate(by_step)]
        rows = scored(concat_rows(keyed), is_binary=is_binary)
    findings.refuse_unknown_codes(rules.preset)
    pairs = [Pair.of(plan, step, own) for step, own in zip(steps, crosstabs, strict=True)]
    notes = [*plan.notes, *findings.notes(), *suspect_class_notes(plan, rows.classes)]
    notes += beyond_first_notes(plan)
    return CountedDates(plan, rows, followed, notes), doubts_about(plan, pairs)
