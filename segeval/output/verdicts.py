"""What scores and differences say, in plain sentences."""

import math

import numpy as np

from segeval.output.words import interval_title, named, number, p_value, phrase_in, rounded
from segeval.results import Entry, Result
from segeval.stats.proportions import MEANS
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric
from segeval.text import and_listing, listing, percent, plural

_MICE, _ACCURACY = ChosenMetric("mice"), ChosenMetric("accuracy")


def _evidence(result: Result) -> str:
    return f"{result.sample.sampling_unit or 'block'}s"


def _judgement(entry: Entry, result: Result, metric: ChosenMetric) -> str:
    name, baseline, words = entry.name, result.base.name, named(result, metric)
    gap = entry.less(result.base, metric)
    size, test = f"{words} {number(gap.value, sign='+')}", f"(p {p_value(gap.p)})"
    if math.isnan(gap.value):
        return f"{name} and {baseline} do not both have a value of {words}."
    if METRICS[metric.name].needs == "scores":
        return f"{name} differs from {baseline} by {size}, for which there is no test."
    if math.isnan(gap.p) and gap.thin and metric.name in MEANS and result.ranks:
        return f"{name} differs from {baseline} by {size}, a thin mean that only the ranking tests."
    if math.isnan(gap.p):
        evidence = f"runs and {_evidence(result)}" if entry.runs else _evidence(result)
        return f"{name} differs from {baseline} by {size}, which these {evidence} cannot test."
    if gap.p < 1 - result.method.confidence:
        word = "better" if gap.value * METRICS[metric.name].better > 0 else "worse"
        return f"{name} is {word} than {baseline}: {size} {test}."
    return f"{name} cannot be told apart from {baseline}: {size} {test}."


def explain_difference(entry: Entry, result: Result) -> list[str]:
    """What the comparison of one map or model with the baseline says."""
    metric, base = result.lead_metric, result.base
    gain = entry.less(base, metric).value * METRICS[metric.name].better
    beside = (
        [_MICE]
        if metric.position is not None and result.metric is None and not result.is_multilabel
        else []
    )
    if result.kind == "estimate" and metric == _MICE:  # accuracy is what such studies quote
        beside.append(_ACCURACY)
    sentences = [_judgement(entry, result, each) for each in (metric, *beside)]
    gaps = {each: entry.less(base, each).value for each in result.headlines}
    if against := [
        f"{phrase_in(result, each)} ({number(value, sign='+')})"
        for each, value in gaps.items()
        if value * METRICS[each].better * gain < 0 and min(abs(value), abs(gain)) > 1e-12
    ]:
        word = "behind" if gain > 0 else "ahead"
        sentences.append(f"The metrics disagree: it is {word} in {and_listing(against)}.")
    if entry.wins:
        sentences.append(
            f"Of {result.method.describe_blocks()}, it is more accurate in {entry.wins.wins:,} "
            f"and less in {entry.wins.losses:,}."
        )
    names = enumerate(result.classes.names)
    classes = [
        (name, entry.less(base, ChosenMetric(result.overlap, k)))
        for k, name in names
        if result.classes.codes[k] or not (result.of_volumes or result.of_instances)
    ]
    overlap = phrase_in(result, result.overlap)
    alpha = 1 - result.method.confidence
    clear = [(label, gap) for label, gap in classes if gap.p < alpha and not gap.thin]
    for word, sign in (("higher", 1), ("lower", -1)):
        if labels := [label for label, gap in clear if gap.value * sign > 0]:
            sentences.append(f"Its {overlap} is clearly {word} for {listing(labels)}.")
    has_blocks = math.isfinite(
        entry.less(base, ChosenMetric("mean_f1") if result.is_multilabel else _ACCURACY).se
    )
    if has_blocks and (thin := [label for label, gap in classes if gap.thin]):
        sentences.append(
            f"Its {overlap} is not tested for {listing(thin)}, where it rests on too few "
            f"{_evidence(result)}."
        )
    return sentences


def _with_interval(entry: Entry, metric: ChosenMetric) -> str:
    said = rounded(entry.scores[metric], 3)
    if entry.is_only_a_range(metric.name):
        return f"known only as {said.span()}"
    if not said.ends:
        return said.value
    return f"{said.value} ({interval_title(entry.method)} {said.span()})"


def explain_accuracy(entry: Entry, result: Result, scope: str) -> str:
    """Say how good one map is over `scope`, such as '900 scored pixels'."""
    sentences = [
        f"{entry.name} is right on {percent(entry.value('accuracy'))} of {scope}, where always "
        f"predicting the largest class would score {percent(entry.value('majority_baseline'))}."
    ]
    if result.of_volumes or result.is_multilabel:
        sentences = [f"{entry.name} is judged on {scope}."]
    if result.of_instances and "objects_found" in entry.scores:
        found, missed, false = (
            int(entry.scores.per_class[f"objects_{kind}"].sum())
            for kind in ("found", "missed", "false")
        )
        sentences = [
            f"{entry.name} finds {found:,} of {plural(found + missed, 'object')}, and has "
            f"{plural(false, 'false one')}."
        ]
    if math.isfinite(mice := entry.value(_MICE)):
        said = f"Its MICE is {_with_interval(entry, _MICE)}"
        guess = "a random guess with the right class shares"
        if mice > 0:
            sentences.append(f"{said}: it avoids {percent(mice)} of the errors of {guess}.")
        else:
            sentences.append(f"{said}: it is no better than {guess}.")
    if (lead := result.lead_metric) not in (_MICE, _ACCURACY):
        sentences.append(f"Its {named(result, lead)} is {_with_interval(entry, lead)}.")
    per_class = entry.scores.per_class
    iou = np.where(per_class["prevalence"] > 0, per_class["iou"], np.nan)
    if np.isfinite(iou).sum() > 1 and np.nanmin(iou) < np.nanmax(iou):
        worst = int(np.nanargmin(iou))
        recall, precision = (per_class[name][worst] for name in ("recall", "precision"))
        sentences.append(
            f"By IoU its weakest class is {entry.classes.names[worst]} "
            f"({number(iou[worst], 3)}), of which it finds {percent(recall)}."
        )
        if precision < recall:
            sentences.append(f"Only {percent(precision)} of what it calls that class is right.")
        if entry.scores[ChosenMetric("iou", worst)].thin:
            sentences.append(
                "That score is thin: the class, or its errors, lie in only a few places."
            )
    return " ".join(sentences)


def explain_scores(entry: Entry) -> str:
    auprc, baseline = entry.scores.per_class["auprc"], entry.scores.per_class["baseline"]
    opening = f"Over {plural(entry.account['scored'], 'scored pixel')}, {entry.name} has"
    if not (defined := int(np.isfinite(auprc).sum())):
        return f"{opening} no AUPRC, as none of them is a positive."
    k = int(np.nanargmin(auprc))
    lowest = (
        f"{number(auprc[k], 3)} for class {entry.classes.names[k]}, where scores that say nothing "
        f"would get {number(baseline[k], 3)}."
    )
    if defined == 1:
        return f"{opening} an AUPRC of {lowest}"
    mean = number(entry.value("mean_auprc"), 3)
    return f"{opening} a mean AUPRC of {mean}. The lowest is {lowest}"
