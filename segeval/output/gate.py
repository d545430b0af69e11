"""`--fail-if`: limits that a result must keep."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.scores import ScoreData
from segeval.output.words import named, phrase, rounded
from segeval.results import Check, Result
from segeval.stats.gaps import Gap
from segeval.stats.scores import check_ranks, split_metric, split_metrics
from segeval.text import percent

_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# The last sign is the rule's, since a class's name may hold one too.
_RULE = re.compile(r"(.+)([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*")


class Rule(NamedTuple):
    text: str
    metric: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Rule":
        if not (found := _RULE.fullmatch(text.replace("−", "-"))):
            raise InputError(f"--fail-if takes METRIC<NUMBER in quotes, and not '{text}'.")
        split_metric(found[1])
        return cls(text, found[1], found[2], float(found[3]) / (100 if found[4] else 1))


def check_metrics(options: Mapping[str, Any]) -> None:
    """Refuse a name that is no metric's, before there is any result."""
    if options.get("metric") is not None:
        check_ranks(options["metric"])
    if isinstance(options.get("metrics"), str):
        split_metrics(options["metrics"])
    _rules(options)


def _rules(options: Mapping[str, Any]) -> list[Rule]:
    if (texts := options.get("fail_if")) is None:
        return []
    return list(map(Rule.parse, [texts] if isinstance(texts, str) else texts))


def with_gate(
    result: Result, options: Mapping[str, Any], data: CountData | ScoreData | None = None
) -> Result:
    """Test each map, or each model's mean. In a comparison, test it less the baseline.

    Raises:
        InputError: If the counts in `data`, or a sample, leave out what could decide the gate.
    """
    if not (rules := _rules(options)):
        return result
    gap = Gap.of(data, options) if data and not options.get("missing") else None
    checks, could_fail = _checks(result, rules, gap)
    result, passes = replace(result, checks=checks), not any(check.failed for check in checks)
    doubts = [gap.doubt(may_decide=passes and could_fail) if gap else None]
    if passes and result.kind == "estimate":
        doubts += _sample_doubts(result, are_gaps_dropped=options.get("missing") == "drop")
    return result.with_notes(settle(filter(None, doubts), as_is=bool(options.get("as_is"))).notes)


def _checks(whole: Result, rules: Sequence[Rule], gap: Gap | None) -> tuple[list[Check], bool]:
    """Each rule's outcome for each map or model, and whether filling the gap could fail one."""
    checks, could_fail = [], False
    for text, name, sign, limit in rules:
        result = whole.with_metric(name)
        base, metric = result.base if result.kind == "compare" else None, result.single_metric(name)
        least, most = gap.changes(metric, of_a_union=result is not whole) if gap else (0.0, 0.0)
        changes = (least - most, most - least) if base else (least, most)
        for entry in result.challengers if base else result.models_and_other_maps:
            value = entry.value(metric) - (base.value(metric) if base else 0)
            # Rounding must not decide a value that lies on the limit.
            failed = isnan(value) or _TESTS[sign](round(value, 12), round(limit, 12))
            could_fail |= any(_TESTS[sign](value + own, limit) for own in changes if own)
            checks.append(Check(text, entry.name, value, failed, base.name if base else None))
    return checks, could_fail


def _sample_doubts(result: Result, *, are_gaps_dropped: bool) -> Iterator[Doubt]:
    """Whether an estimate's gate may pass only because of what the sample leaves out."""
    entries = {entry.name: entry for entry in result.entries}
    for check in result.checks:
        entry, rule = entries[check.name], Rule.parse(check.rule)
        # A mask explains points beyond the map's frame, but not nodata within the mask.
        is_study_area = "masked" in entry.account and not entry.account["predicted_nodata"]
        if entry.uncovered and not (are_gaps_dropped or is_study_area):
            evidence = (
                f"{percent(entry.uncovered)} of the labelled points lie on nodata or outside "
                "the map, so --fail-if would judge only the rest."
            )
            flags = "--missing drop, or the study area as --mask"
            yield Doubt("gate", evidence, (Reading("that ground is no part of the study", flags),))
        metric = split_metric(rule.metric)[0]
        if entry.is_only_a_range(metric):
            score = entry.scores[metric]
            if score.low <= rule.limit <= score.high:
                evidence = (
                    f"The sample gives some mapped classes no score, so {entry.name}'s "
                    f"{phrase(metric)} is known only to lie from {rounded(score).span()}, "
                    f"which does not settle --fail-if '{rule.text}'."
                )
                reading = Reading("those classes do not matter", "them to --exclude-from-mean")
                yield Doubt("gate", evidence, (reading,))


def failures(result: Result) -> Iterator[str]:
    """A sentence for each check that failed. It names the class, as a code may be a wrong one."""
    for check in result.checks:
        if check.failed:
            own = result.with_metric(name := Rule.parse(check.rule).metric)
            metric = named(own, own.single_metric(name))
            value = np.format_float_positional(check.value, 6, fractional=False, trim="-")
            against = "" if check.baseline is None else f" less that of {check.baseline}"
            yield (
                f"Failed: {check.name} meets --fail-if '{check.rule}', as its {metric}{against} "
                f"is {'undefined' if isnan(check.value) else value}."
            )
