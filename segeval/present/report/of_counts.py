"""The report of counts: which sections it has, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import partial

from segeval.counts import Counts
from segeval.present import documents
from segeval.present.documents import Document
from segeval.present.plots.curves import curves_document
from segeval.present.plots.style import class_colours
from segeval.present.plots.subject import Subject
from segeval.present.report import accuracy, contrast, of_scores, origin, steadiness, tiles
from segeval.present.report.blocks import Aside, Block, Heading, Notes, Sections
from segeval.present.report.thumbnails import Photographer, worst
from segeval.present.words import explain_difference
from segeval.stats.comparison import compare
from segeval.stats.jackknife import Block as BlockSize
from segeval.stats.jackknife import Blocks, describe_blocks
from segeval.stats.levels import LEAST_SCORED
from segeval.stats.reproducibility import choose_levels, reproducibility
from segeval.stats.scored import Weight
from segeval.text import plural


@dataclass(frozen=True)
class Settings:
    """See `segeval.report` for the meaning of each."""

    baseline: str | None = None
    extents: tuple[int, ...] | None = None
    block: BlockSize | None = None
    confidence: float = 0.95
    weight: Weight = "pixels"
    min_gini: float | None = None
    min_scored: float = LEAST_SCORED
    seed: int = 0

    def changed(self) -> Document:
        return {
            f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default
        }


def sections(counts: Counts, settings: Settings, photograph: Photographer) -> Sections:
    weight, block, confidence = settings.weight, settings.block, settings.confidence
    evaluation = documents.evaluation(counts, weight=weight, block=block, confidence=confidence)
    steady = reproducibility(
        counts,
        extents=settings.extents,
        weight=weight,
        min_gini=settings.min_gini,
        min_scored=settings.min_scored,
        confidence=confidence,
        seed=settings.seed,
    )
    spread, entries = documents.spread(counts, steady, counts.grains), evaluation["maps"]
    ladder = choose_levels(counts, settings.extents)
    colours = class_colours(counts.classes, counts.legend.colours)
    scanned = bool(counts._runs)

    def each_map(blocks: Callable[[Subject], Iterable[Block]]) -> list[Block]:
        found: list[Block] = []
        for map, name in enumerate(counts.maps):
            subject = Subject(counts, map, weight, settings.min_gini, settings.min_scored)
            if own := list(blocks(subject)):
                found += [Heading(name), *own] if len(counts.maps) > 1 else own
        return found

    def curves(subject: Subject) -> Iterator[Block]:
        if scores := counts.scores.get(subject.name):
            known = dict(zip(counts.classes, colours, strict=True))
            entry = curves_document(scores)["maps"][0]
            yield of_scores.verdict(entry)
            yield from of_scores.curves(entry, class_colours(scores.classes, known))

    verdicts = [accuracy.verdict(entry, _scope(counts, weight)) for entry in entries]
    comparison: list[Block] = []
    if len(counts.maps) > 1:
        gaps = compare(counts, settings.baseline, block=block, confidence=confidence, weight=weight)
        compared = documents.differences(counts, gaps)
        verdicts += [
            " ".join(explain_difference(own, compared)) for own in contrast.challengers(compared)
        ]
        comparison += contrast.comparison(compared, colours)
    result: Sections = {
        "Verdict": [*verdicts, Notes(evaluation["notes"])],
        "Headline metrics": [accuracy.headlines(entries), _on_intervals(counts, settings)],
        "Classes": each_map(lambda own: accuracy.classes(entries[own.map], colours)),
        "Confusion matrix": each_map(lambda own: accuracy.matrix(entries[own.map], colours)),
    }
    if not scanned:
        result["Reproducibility"] = ["A matrix alone cannot say where its errors lie."]
    else:
        if len(counts.images) == 1:
            result["Tile map"] = each_map(lambda own: tiles.tile_map(own, ladder[0].extent))
        for units in ladder:
            if units.by == "zone" or (units.by == "image" and len(units) > 1):
                result[f"By {units.by}"] = each_map(partial(steadiness.unit_table, units=units))
        result["Reproducibility"] = each_map(
            lambda own: steadiness.spread(own, ladder, spread["maps"][own.map], spread)
        )
    result |= {"Comparison": comparison, "Precision-recall": each_map(curves)}
    if scanned:
        result[f"Worst {ladder[0].by}s"] = each_map(
            lambda own: worst(own, ladder[0], colours, photograph)
        )
        noun = "Pixels" if counts.grains[0] == 1 else "Blocks"
        result["Pixel account"] = [origin.account(counts.pixels, noun)]
    return result | {"Reproduce": list(origin.of_counts(counts, settings.changed()))}


def _scope(counts: Counts, weight: Weight) -> str:
    if not counts._runs:
        return f"the matrix's total of {counts.pixels['scored']:,.10g}"
    scored = plural(
        counts.pixels["scored"], f"scored {'pixel' if counts.grains[0] == 1 else 'block'}"
    )
    return f"the ground area of {scored}" if weight == "area" else scored


def _on_intervals(counts: Counts, settings: Settings) -> Aside:
    if not counts._runs:
        return Aside("A matrix alone gives no intervals.")
    blocks = Blocks.choose(counts, settings.block)
    facts = blocks.facts(settings.confidence)
    if not blocks.enough:
        return Aside(" ".join(["There are no intervals.", *blocks.notes()]))
    return Aside(
        f"Values are pooled over all scored pixels. Beneath each is its "
        f"{accuracy.interval_title(facts)}, from a jackknife over {describe_blocks(facts)}. "
        "It describes scenes like this one, as a scene has no sampling error of its own."
    )
