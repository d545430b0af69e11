"""Settling what a file of sample points means, before anything is estimated from it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from segeval.api.estimate_inputs import read_points
from segeval.doubts import Doubt, settle
from segeval.notes import Note
from segeval.options import filled
from segeval.options.sampling import EstimateOptions
from segeval.sampling.design_doubts import (
    drawn_doubt,
    merged_strata_doubt,
    other_map_doubts,
    unused_columns_doubt,
)
from segeval.sampling.label_doubts import gap_doubts, label_doubts, repeats_doubt
from segeval.sampling.readings import SampleReading
from segeval.sampling.strata import Design


def read_in_one_coding(
    predicted: Any, options: EstimateOptions, design: Design, notes: list[Note]
) -> SampleReading:
    """Read the points and the maps, and again for as long as a doubt changes what codes mean."""
    reading = read_points(predicted, options, design)
    chosen, said = settle(label_doubts(reading), as_is=options["as_is"])
    notes += said
    if not chosen:
        return reading
    return read_in_one_coding(
        predicted, filled(EstimateOptions, {**options, **chosen}), design, notes
    )


def settled(
    reading: SampleReading, notes: list[Note], *, passed_over: Collection[str], has_plots: bool
) -> SampleReading:
    """The reading to estimate from. Repeats come first, as the other doubts rest on the count.

    Args:
        passed_over: The options for which the user said that no column holds them.
        has_plots: Whether the user named the plots, within which rows may repeat at will.
    """
    as_is = reading.request.rules.options["as_is"]

    def settle_all(*doubts: Doubt | None) -> SampleReading:
        changes, said = settle(filter(None, doubts), as_is=as_is)
        notes.extend(said)
        return replace(reading, **changes) if changes else reading

    if not has_plots:
        reading = settle_all(repeats_doubt(reading))
    reading = settle_all(merged_strata_doubt(reading))
    return settle_all(
        unused_columns_doubt(reading, passed_over),
        *other_map_doubts(reading),
        drawn_doubt(reading),
        *gap_doubts(reading),
    )
