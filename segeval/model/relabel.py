"""Counts under another legend, without going back to the pixels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from segeval.errors import InputError
from segeval.model.data import CountData, Part
from segeval.model.legend import Legend
from segeval.model.markers import IGNORED, UNCLASSIFIED
from segeval.model.table import used
from segeval.notes import Note
from segeval.text import listing


def with_legend(data: CountData, given: Legend, options: Mapping[str, Any]) -> CountData:
    """Apply a legend's names and rules on top of the counts' own, and record these options."""
    table, old = data.table, data.legend
    counted = used(data.classes, table["reference"], table["predicted"])
    ignored = np.array([*(code in given.ignore for code in data.classes), False])
    dropped, missed = (ignored[np.maximum(table[side], -1)] for side in ("reference", "predicted"))
    _check_needs_no_pixels(data, given, is_counted=bool((dropped | missed).any()))
    notes = list(data.notes)
    if given.ignore - old.ignore and (data.pixels["outside"] or data.pixels["predicted_nodata"]):
        text = (
            "The run does not know the reference's class where a prediction is missing, so such "
            "pixels stay listed as missing even if their class is now ignored. No metric differs."
        )
        notes.append(Note("account of a saved run", text))
    table = table.with_keys(
        reference=np.where(dropped, IGNORED, table["reference"]),
        predicted=np.where(dropped, IGNORED, np.where(missed, UNCLASSIFIED, table["predicted"])),
    )
    seen = used(data.classes, table["reference"], table["predicted"])
    if given.names and (unknown := sorted(set(seen) - set(given.classes))):
        raise InputError(f"The saved run has the codes {listing(unknown)}, which the legend lacks.")
    declared = given.classes or set(data.classes) - set(counted)
    legend = replace(
        given if given.names else old,
        colours={**old.colours, **given.colours},
        ignore=old.ignore | given.ignore,
        exclude_from_mean=old.exclude_from_mean | given.exclude_from_mean,
    )
    rules = {"ignore": sorted(legend.ignore), "exclude_from_mean": sorted(legend.exclude_from_mean)}
    changes = {name: rules.get(name, value) for name, value in options.items()}
    return replace(
        data,
        classes=tuple(sorted({*seen, *declared} - legend.ignore)),
        legend=legend,
        notes=tuple(notes),
        scores={
            name: scores.under(legend, renamed=bool(given.names))
            for name, scores in data.scores.items()
        },
        layout=data.layout.without_checksums() if dropped.any() else data.layout,
        parts=(Part(table, data.classes, data.maps, data.layout, data.spatial_tables),),
    ).with_options(**changes)


def _check_needs_no_pixels(data: CountData, given: Legend, *, is_counted: bool) -> None:
    """Raise unless the counts hold all that a scan with this legend would find."""
    added = given.ignore - data.legend.ignore
    thresholds = data.option_values("reference_threshold")
    thresholds |= {
        run.map_option(map, "threshold") for run in data.runs for map in run.inputs["predicted"]
    }
    # --binary keeps code 0 apart, and a threshold keeps none.
    merged = added if thresholds - {None} else added - {0}
    hidden_by = {
        "scores or coarser grains": is_counted and (data.grains != (1,) or data.scores),
        "--binary or a threshold": merged and True in data.option_values("binary"),
        "--erode, --tolerance, --boundary or --objects": data.spatial.options
        and (is_counted or (added and data.spatial.erode)),
        "--align majority": added and {"majority", "auto"} & data.option_values("align"),
    }
    for cause, applies in hidden_by.items():
        if applies:
            raise InputError(f"In a run with {cause}, ignoring a class needs the rasters.")
    by_flag = {code for run in data.runs for code in run.options.get("ignore", ())}
    restored = data.legend.ignore.intersection(given.classes) - by_flag
    if restored and (data.pixels["ignored"] or (data.table["predicted"] == UNCLASSIFIED).any()):
        raise InputError(
            f"The run ignored {listing(sorted(restored))}, so scoring that as a class needs the "
            "rasters."
        )
