"""`--fail-if`: limits that a result must keep."""

import operator
import re
from collections.abc import Iterable
from math import isnan
from typing import NamedTuple

import numpy as np

from segeval.doubts import settle
from segeval.errors import InputError
from segeval.notes import as_texts
from segeval.output.choice import check_present, named, parse, value_of
from segeval.output.documents import Document
from segeval.output.verdicts import baseline_entry, challengers
from segeval.stats.chosen import ChosenMetric, split_metric
from segeval.stats.gaps import Gap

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


def with_gate(
    document: Document,
    rules: Iterable[str],
    *,
    of_differences: bool,
    gap: Gap | None = None,
    as_is: bool = False,
) -> Document:
    """Test each map, or each model's mean. With `of_differences`, test it less the baseline.

    Raises:
        InputError: If there is a `gap` that is large, or that could have let a map pass.
    """
    base = baseline_entry(document) if of_differences else None
    models = document.get("models", [])
    in_models = {run for model in models for run in model["runs"]}
    alone = [entry for entry in document["maps"] if entry["name"] not in in_models]
    checks, could_fail = [], False
    for text, name, sign, limit in map(Rule.parse, rules):
        check_present(document, metric := _metric_of(document, name))
        least, most = gap.changes(metric) if gap else (0.0, 0.0)
        changes = (least - most, most - least) if base else (least, most)
        for entry in challengers(document) if base else [*models, *alone]:
            value = value_of(entry, metric) - (value_of(base, metric) if base else 0)
            # Rounding must not decide a value that lies on the limit.
            failed = isnan(value) or _TESTS[sign](round(value, 12), round(limit, 12))
            could_fail |= any(_TESTS[sign](value + own, limit) for own in changes if own)
            checks.append(
                {"rule": text, "name": entry["name"], "value": value, "failed": failed}
                | ({"baseline": base["name"]} if base else {})
            )
    passes = not any(check["failed"] for check in checks)
    doubt = gap.doubt(may_decide=passes and could_fail) if gap else None
    _, notes = settle(filter(None, [doubt]), as_is=as_is)
    return document | {"fail_if": checks, "notes": [*document["notes"], *as_texts(notes)]}


def explain_failure(check: Document, document: Document) -> str:
    """It names the class, since a code may not be the one that the user had in mind."""
    metric = named(document, _metric_of(document, Rule.parse(check["rule"]).metric))
    value = np.format_float_positional(check["value"], 6, fractional=False, trim="-")
    against = f" less that of {check['baseline']}" if "baseline" in check else ""
    said = "undefined" if isnan(check["value"]) else value
    return (
        f"Failed: {check['name']} meets --fail-if '{check['rule']}', as its {metric}{against} "
        f"is {said}."
    )


def _metric_of(document: Document, name: str) -> ChosenMetric:
    first = document["maps"][0]
    return parse(document, name).of_one_class(first["classes"], first["names"])
