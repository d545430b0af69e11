"""What scores and differences say, in plain sentences."""

import math
from collections.abc import Iterator

import numpy as np

from segeval.output.words import (
    class_name,
    in_a_sentence,
    named,
    p_in_a_sentence,
    phrase_in,
    rounded_score,
    score_in_a_sentence,
    share_in_a_sentence,
)
from segeval.results import Entry, Result
from segeval.stats.proportions import MEANS
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric, has_foreground
from segeval.text import and_listing, listing, plural

_MICE, _ACCURACY = ChosenMetric("mice"), ChosenMetric("accuracy")
_MOST_NAMED = 6


def _evidence(result: Result) -> str:
    block = result.method.block
    return f"{result.sample.sampling_unit or (block if isinstance(block, str) else '') or 'block'}s"


def _few(names: list[str]) -> str:
    return and_listing(names) if len(names) <= _MOST_NAMED else listing(names, _MOST_NAMED)


def _judgement(entry: Entry, result: Result, metric: ChosenMetric) -> str:
    name, baseline, words = entry.name, result.base.name, named(result, metric)
    gap = entry.less(result.base, metric)
    size = f"{words} {in_a_sentence(metric.name, gap.value, sign='+')}"
    differs, test = f"{name} differs from {baseline}: {size}.", f"({p_in_a_sentence(gap.p)})"
    if math.isnan(gap.value):
        return f"{name} and {baseline} do not both have a value of {words}."
    if METRICS[metric.name].needs == "scores":
        return f"{differs} There is no test of that metric."
    if math.isnan(gap.p) and gap.thin and metric.name in MEANS and result.ranks:
        return (
            f"{differs} Some class lies in too few {_evidence(result)} to test that, so quote "
            "the ranking's test, which leaves such classes out."
        )
    if math.isnan(gap.p):
        evidence = f"runs and {_evidence(result)}" if entry.runs else _evidence(result)
        return f"{differs} These {evidence} cannot test that difference."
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
        f"{phrase_in(result, each)} ({in_a_sentence(each, value, sign='+')})"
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
    classes = [
        (class_name(result.classes, k), entry.less(base, ChosenMetric(result.overlap, k)))
        for k in range(len(result.classes.codes))
        if result.classes.codes[k] or not (result.of_volumes or result.of_instances)
    ]
    overlap = phrase_in(result, result.overlap)
    alpha = 1 - result.method.confidence
    clear = [(label, gap) for label, gap in classes if gap.p < alpha and not gap.thin]
    for word, sign in (("higher", 1), ("lower", -1)):
        if labels := [label for label, gap in clear if gap.value * sign > 0]:
            sentences.append(f"Its {overlap} is clearly {word} for {_few(labels)}.")
    has_blocks = math.isfinite(
        entry.less(base, ChosenMetric("mean_f1") if result.is_multilabel else _ACCURACY).se
    )
    if has_blocks and (thin := [label for label, gap in classes if gap.thin]):
        sentences.append(
            f"There are too few {_evidence(result)} to test its {overlap} for {_few(thin)}."
        )
    return sentences


def _with_interval(entry: Entry, metric: ChosenMetric) -> str:
    score = entry.scores[metric]
    if entry.is_only_a_range(metric.name):
        return f"known only to lie from {rounded_score(metric.name, score, 3).span()}"
    return score_in_a_sentence(metric.name, score, entry.method)


def explain_accuracy(entry: Entry, result: Result, scope: str) -> str:
    """Say how good one map is over `scope`, such as '900 scored pixels'."""
    accuracy, baseline = (
        share_in_a_sentence(entry.value(name)) for name in ("accuracy", "majority_baseline")
    )
    sentences = [
        f"{entry.name} is right on {accuracy} of {scope}, where always predicting the largest "
        f"class would score {baseline}."
    ]
    if result.of_volumes or result.is_multilabel:
        sentences = [f"{entry.name} is judged on {scope}."] if scope else []
    if result.of_instances and "objects_found" in entry.scores:
        found, missed, false = (
            int(entry.scores.per_class[f"objects_{kind}"].sum())
            for kind in ("found", "missed", "false")
        )
        sentences = [
            f"{entry.name} finds {found:,} of {plural(found + missed, 'object')}, and has "
            f"{plural(false, 'false one')}."
        ]
    lead = result.lead_metric
    if lead not in (_MICE, _ACCURACY):
        whose = "Its" if sentences else "The"
        sentences.append(f"{whose} {named(result, lead)} is {_with_interval(entry, lead)}.")
    # The background would be most of what MICE says of scans and of objects.
    is_told = lead == _MICE or not (result.of_volumes or result.of_instances)
    if math.isfinite(mice := entry.value(_MICE)) and is_told:
        said = f"Its MICE is {_with_interval(entry, _MICE)}"
        guess = "a random guess with the right class shares"
        if mice > 0:
            avoided = share_in_a_sentence(mice)
            sentences.append(f"{said}: it avoids {avoided} of the errors of {guess}.")
        else:
            sentences.append(f"{said}: it is no better than {guess}.")
    return " ".join([*sentences, *_weakest_class(entry, result)])


def _weakest_class(entry: Entry, result: Result) -> Iterator[str]:
    per_class, metric = entry.scores.per_class, "f1" if result.goes_by_dice else "iou"
    scores = np.where(per_class["prevalence"] > 0, per_class[metric], np.nan)
    if has_foreground(entry.classes.codes) and result.kind != "estimate":
        return
    if np.isfinite(scores).sum() < 2 or np.nanmin(scores) == np.nanmax(scores):
        return
    worst = int(np.nanargmin(scores))
    recall, precision = (per_class[name][worst] for name in ("recall", "precision"))
    yield (
        f"By {phrase_in(result, metric)} its weakest class is {entry.classes.names[worst]} "
        f"({in_a_sentence(metric, scores[worst], 3)}), of which it finds "
        f"{share_in_a_sentence(recall)}."
    )
    if precision < recall:
        yield f"Only {share_in_a_sentence(precision)} of what it calls that class is right."
    if entry.scores[ChosenMetric(metric, worst)].thin:
        where = "sample points" if result.kind == "estimate" else "places"
        yield f"Only a few {where} show that class or its errors, so that score is uncertain."


def explain_scores(entry: Entry) -> str:
    auprc, baseline = entry.scores.per_class["auprc"], entry.scores.per_class["baseline"]
    opening = f"Over {plural(entry.account['scored'], 'scored pixel')}, {entry.name} has"
    if not (defined := int(np.isfinite(auprc).sum())):
        return f"{opening} no AUPRC, as none of them is a positive."
    k = int(np.nanargmin(auprc))
    lowest = (
        f"{in_a_sentence('auprc', auprc[k], 3)} for class {entry.classes.names[k]}, where random "
        f"scores would get {in_a_sentence('auprc', baseline[k], 3)}."
    )
    if defined == 1:
        return f"{opening} an AUPRC of {lowest}"
    mean = in_a_sentence("auprc", entry.value("mean_auprc"), 3)
    return f"{opening} a mean AUPRC of {mean}. The lowest is {lowest}"
