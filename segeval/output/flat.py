"""A result's numbers under flat names, such as `mice_low`, for CSV, sheets and layers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.results import Entry
from segeval.stats.reproducibility.analysis import LevelDeviations, LevelSpread
from segeval.stats.scores import Scores

Part = Entry | LevelSpread | LevelDeviations  # what has a place and scores


class Number(NamedTuple):
    """One number, or one for each class.

    Attributes:
        metric: The metric that it is a statistic of, if any.
        is_value: Whether it is a score or a difference itself, and not its uncertainty.
    """

    name: str
    value: Column | float
    metric: str | None = None
    is_value: bool = True


def numbers(part: Part, *, per_class: bool) -> Iterator[Number]:
    """The overall numbers of an entry or a level, or else those of its classes."""
    if not per_class:
        yield from (Number(name, own) for name, own in _facts(part).items() if own is not None)
    found = list(of_scores(part.scores, per_class=per_class))
    if isinstance(part, Entry) and part.has_intervals:  # the values are what most readers want
        found.sort(key=lambda number: not number.is_value)
    yield from found
    if isinstance(part, Entry) and part.differences:
        yield from of_scores(part.differences, "_difference", per_class=per_class)


def by_name(part: Part, *, per_class: bool) -> dict[str, Column | float]:
    return {number.name: number.value for number in numbers(part, per_class=per_class)}


def of_scores(scores: Scores[object], suffix: str = "", *, per_class: bool) -> Iterator[Number]:
    for metric in scores.per_class if per_class else scores.overall:
        for statistic, value in scores.statistics(metric).items():
            if statistic == "value":
                yield Number(f"{metric}{suffix}", value, metric)
            else:
                own = np.asarray(value, int) if statistic == "thin" else value  # 1 or 0
                yield Number(f"{metric}{suffix}_{statistic}", own, metric, is_value=False)


def _facts(part: Part) -> Mapping[str, float | None]:
    """The amounts that the scores rest on."""
    if isinstance(part, Entry):
        account = {f"pixels_{reason}": pixels for reason, pixels in part.account.items()}
        return {"scored": part.scored, "coverage": part.coverage, **account}
    facts: dict[str, float] = {"units": part.units, "used": part.used}
    if isinstance(part, LevelSpread):
        facts["min_gini"] = part.min_gini
        facts |= {f"left_out_{reason}": units for reason, units in part.left_out.items()}
        facts["left_out_error_share"] = part.left_out_errors.share
    return facts
