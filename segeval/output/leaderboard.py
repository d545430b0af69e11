"""The leaderboard of a result with several maps or models, as a part of its document."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from segeval.model.data import CountData
from segeval.output.choice import lead_metric, shown_class_metrics, shown_metrics, value_of
from segeval.output.documents import Document
from segeval.stats.block_intervals import Jackknife
from segeval.stats.chosen import ChosenMetric, has_foreground
from segeval.stats.leaderboard import rare_classes, standings
from segeval.stats.models import Model
from segeval.stats.proportions import MEANS
from segeval.stats.registry import HEADLINES, METRICS
from segeval.text import distinct

MOST_CLASSES_UNASKED = 40


def with_leaderboard(document: Document, data: CountData, settings: Mapping[str, Any]) -> Document:
    """Rank the models or else the maps. `settings` are those of `segeval.evaluate`'s intervals."""
    runs = {model["name"]: model["runs"] for model in document.get("models", ())}
    runs = runs or {name: [name] for name in data.maps}
    if len(runs) < 2:
        return {key: item for key, item in document.items() if key != "leaderboard"}
    positions = [list(map(data.maps.index, own)) for own in runs.values()]
    every = _columns(document)
    by_map = np.array([[value_of(entry, m) for entry in document["maps"]] for m in every])
    values = np.column_stack([by_map[:, own].mean(axis=1) for own in positions])
    shown = [n for n in range(len(every)) if n == 0 or np.isfinite(values[n]).any()]
    columns = [every[n] for n in shown]

    jackknife = Jackknife.of(data, **{k: v for k, v in settings.items() if k != "prevalence"})
    can_test = jackknife.blocks.enough and "prevalence" not in settings
    models = [Model.of(jackknife, own) for own in positions if can_test]
    table = standings(columns, values[shown], models)
    labels, names = [metric.label(data.classes) for metric in columns], list(runs)
    rows = [
        {
            "name": names[n],
            "scores": {k: own[n]._asdict() for k, own in zip(labels, table, strict=True)},
        }
        for n in np.argsort(-values[0] * METRICS[columns[0].name].better, kind="stable")
    ]
    rare = list(compress(data.classes, rare_classes(models[0]))) if models else []
    board = {"metric": labels[0], **jackknife.facts, "rare_classes": rare, "rows": rows}
    return document | {"leaderboard": board}


def class_metrics(document: Document) -> list[str]:
    """The metrics that have a column for each class."""
    classes, lead = document["maps"][0]["classes"], lead_metric(document)
    if "metrics" in document:
        return shown_class_metrics(document, ())
    if has_foreground(classes) or len(classes) > MOST_CLASSES_UNASKED:
        return []
    return [MEANS.get(lead.name, "iou") if lead.position is None else lead.name]


def _columns(document: Document) -> tuple[ChosenMetric, ...]:
    positions = range(len(document["maps"][0]["classes"]))
    by_class = (ChosenMetric(name, k) for name in class_metrics(document) for k in positions)
    return distinct([lead_metric(document), *shown_metrics(document, HEADLINES), *by_class])
