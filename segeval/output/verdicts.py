"""What scores and differences say, in plain sentences."""

import math

import numpy as np

from segeval.output.choice import (
    difference_of,
    lead_metric,
    named,
    statistics_of,
    value_of,
)
from segeval.output.documents import Document
from segeval.output.sample_documents import is_only_a_range
from segeval.output.words import interval_title, number, p_value, phrase, rounded
from segeval.stats.chosen import ChosenMetric
from segeval.stats.jackknife import describe_blocks
from segeval.stats.proportions import MEANS
from segeval.stats.registry import HEADLINES, METRICS
from segeval.text import and_listing, listing, percent, plural

_MICE = ChosenMetric("mice")


def baseline_of(document: Document) -> str:
    return str(document.get("baseline_model", document["baseline"]))


def baseline_entry(document: Document) -> Document:
    entries: list[Document] = document["models" if "models" in document else "maps"]
    return next(entry for entry in entries if entry["name"] == baseline_of(document))


def challengers(document: Document) -> list[Document]:
    """The models that are compared with the baseline or, if there are no models, the maps."""
    entries = document["models" if "models" in document else "maps"]
    return [entry for entry in entries if "difference" in entry]


def _judgement(entry: Document, document: Document, metric: ChosenMetric) -> str:
    name, baseline, words = entry["name"], baseline_of(document), named(document, metric)
    gap = difference_of(entry, baseline_entry(document), metric)
    size, test = f"{words} {number(gap['value'], sign='+')}", f"(p {p_value(gap['p'])})"
    if math.isnan(gap["value"]):
        return f"{name} and {baseline} do not both have a value of {words}."
    if METRICS[metric.name].needs == "scores":
        return f"{name} differs from {baseline} by {size}, for which there is no test."
    if math.isnan(gap["p"]) and gap["thin"] and metric.name in MEANS and "leaderboard" in document:
        return f"{name} differs from {baseline} by {size}, a thin mean that only the ranking tests."
    if math.isnan(gap["p"]):
        evidence = "runs and " * ("runs" in entry) + document.get("sampling_unit", "block")
        return f"{name} differs from {baseline} by {size}, which these {evidence}s cannot test."
    if gap["p"] < 1 - document["confidence"]:
        word = "better" if gap["value"] * METRICS[metric.name].better > 0 else "worse"
        return f"{name} is {word} than {baseline}: {size} {test}."
    return f"{name} cannot be told apart from {baseline}: {size} {test}."


def explain_difference(entry: Document, document: Document) -> list[str]:
    """What the comparison of one map or model with the baseline says."""
    metric, base = lead_metric(document), baseline_entry(document)
    alpha, units = 1 - document["confidence"], f"{document.get('sampling_unit', 'block')}s"
    gain = difference_of(entry, base, metric)["value"] * METRICS[metric.name].better
    beside = [_MICE] if metric.position is not None and "metric" not in document else []
    if "population_matrix" in entry and metric == _MICE:  # which is what such studies quote
        beside.append(ChosenMetric("accuracy"))
    sentences = [_judgement(entry, document, each) for each in (metric, *beside)]
    gaps = {each: difference_of(entry, base, ChosenMetric(each))["value"] for each in HEADLINES}
    if against := [
        f"{phrase(each)} ({number(value, sign='+')})"
        for each, value in gaps.items()
        if value * gain < 0 and min(abs(value), abs(gain)) > 1e-12
    ]:
        word = "behind" if gain > 0 else "ahead"
        sentences.append(f"The metrics disagree: it is {word} in {and_listing(against)}.")
    if where := entry.get("where"):
        sentences.append(
            f"Of {describe_blocks(document)}, it is more accurate in {where['wins']:,} and less "
            f"in {where['losses']:,}."
        )
    classes = list(zip(document["maps"][0]["names"], entry["class_difference"]["iou"], strict=True))
    clear = [(label, gap) for label, gap in classes if gap["p"] < alpha and not gap["thin"]]
    for word, sign in (("higher", 1), ("lower", -1)):
        if names := [label for label, gap in clear if gap["value"] * sign > 0]:
            sentences.append(f"Its IoU is clearly {word} for {listing(names)}.")
    has_blocks = math.isfinite(entry["difference"]["accuracy"]["se"])
    if has_blocks and (thin := [label for label, gap in classes if gap["thin"]]):
        sentences.append(
            f"Its IoU is not tested for {listing(thin)}, where it rests on too few {units}."
        )
    return sentences


def _with_interval(entry: Document, metric: ChosenMetric) -> str:
    intervals = entry["intervals"]
    said = rounded(value_of(entry, metric), statistics_of(intervals, metric), 3)
    if is_only_a_range(entry, metric.name):
        return f"known only as {said.span()}"
    return f"{said.value} ({interval_title(intervals)} {said.span()})" if said.ends else said.value


def explain_accuracy(entry: Document, document: Document, scope: str) -> str:
    """Say how good one map is over `scope`, such as '900 scored pixels'."""
    overall, intervals = entry["overall"], entry["intervals"]
    sentences = [
        f"{entry['name']} is right on {percent(overall['accuracy'])} of {scope}, where always "
        f"predicting the largest class would score {percent(overall['majority_baseline'])}."
    ]
    if math.isfinite(mice := overall["mice"]):
        said = f"Its MICE is {_with_interval(entry, _MICE)}"
        guess = "a random guess with the right class shares"
        if mice > 0:
            sentences.append(f"{said}: it avoids {percent(mice)} of the errors of {guess}.")
        else:
            sentences.append(f"{said}: it is no better than {guess}.")
    if (lead := lead_metric(document)) not in (_MICE, ChosenMetric("accuracy")):
        sentences.append(f"Its {named(document, lead)} is {_with_interval(entry, lead)}.")
    per_class = entry["per_class"]
    iou = np.where(per_class["prevalence"] > 0, per_class["iou"], np.nan)
    if np.isfinite(iou).sum() > 1 and np.nanmin(iou) < np.nanmax(iou):
        worst = np.nanargmin(iou)
        recall, precision = (per_class[name][worst] for name in ("recall", "precision"))
        sentences.append(
            f"By IoU its weakest class is {entry['names'][worst]} ({number(iou[worst], 3)}), of "
            f"which it finds {percent(recall)}."
        )
        if precision < recall:
            sentences.append(f"Only {percent(precision)} of what it calls that class is right.")
        if intervals and intervals["per_class"]["iou"]["thin"][worst]:
            sentences.append(
                "That score is thin: the class, or its errors, lie in only a few places."
            )
    return " ".join(sentences)


def explain_scores(entry: Document) -> str:
    auprc, baseline = entry["per_class"]["auprc"], entry["per_class"]["baseline"]
    opening = f"Over {plural(entry['pixels']['scored'], 'scored pixel')}, {entry['name']} has"
    if not (defined := int(np.isfinite(auprc).sum())):
        return f"{opening} no AUPRC, as none of them is a positive."
    k = np.nanargmin(auprc)
    lowest = (
        f"{number(auprc[k], 3)} for class {entry['names'][k]}, where scores that say nothing "
        f"would get {number(baseline[k], 3)}."
    )
    if defined == 1:
        return f"{opening} an AUPRC of {lowest}"
    mean = number(entry["overall"]["mean_auprc"], 3)
    return f"{opening} a mean AUPRC of {mean}. The lowest is {lowest}"
