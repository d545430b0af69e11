"""When estimates from a sample are no ground for a `--fail-if` gate."""

from collections.abc import Iterator

from segeval.doubts import Doubt, Reading
from segeval.output.documents import Document
from segeval.output.gate import Rule
from segeval.output.sample_documents import is_only_a_range
from segeval.output.words import phrase, rounded
from segeval.stats.chosen import split_metric
from segeval.text import percent


def gate_doubts(document: Document, *, are_gaps_dropped: bool) -> Iterator[Doubt]:
    """Whether the gate may pass only because of what the sample leaves out."""
    checks, entries = document.get("fail_if", ()), {own["name"]: own for own in document["maps"]}
    if any(check["failed"] for check in checks):
        return
    for check in checks:
        entry, rule = entries[check["name"]], Rule.parse(check["rule"])
        # A mask explains points beyond the map's frame, but not nodata within the mask.
        is_study_area = "masked" in entry["pixels"] and not entry["pixels"]["predicted_nodata"]
        if entry["coverage"] < 1 and not (are_gaps_dropped or is_study_area):
            evidence = (
                f"{percent(1 - entry['coverage'])} of the labelled points lie on nodata or outside "
                "the map, so --fail-if would judge only the rest."
            )
            flags = "--missing drop, or the study area as --mask"
            yield Doubt("gate", evidence, (Reading("that ground is no part of the study", flags),))
        metric = split_metric(rule.metric)[0]
        if is_only_a_range(entry, metric):
            ends = entry["intervals"]["overall"][metric]
            if ends["low"] <= rule.limit <= ends["high"]:
                evidence = (
                    f"The sample gives some mapped classes no score, so {entry['name']}'s "
                    f"{phrase(metric)} is known only as {rounded(check['value'], ends).span()}, "
                    f"which does not settle --fail-if '{rule.text}'."
                )
                reading = Reading("those classes do not matter", "them to --exclude-from-mean")
                yield Doubt("gate", evidence, (reading,))
