"""The report of estimates from a sample."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from segeval.model.table import Column
from segeval.output.blocks import Block, Folded, Sections, aside, prose
from segeval.output.choice import shown_class_metrics, with_choice
from segeval.output.documents import Document
from segeval.output.plots.areas import areas_chart, dataset_colours
from segeval.output.plots.matrix import matrix_chart
from segeval.output.report.parts import (
    Report,
    account_table,
    class_figures,
    each_of,
    exact_matrix,
    figure,
    note_blocks,
)
from segeval.output.report.provenance import reproduce_recorded
from segeval.output.sample_documents import estimates
from segeval.output.verdicts import challengers, explain_accuracy, explain_difference
from segeval.output.views import estimate as view
from segeval.output.views.comparison import against_baseline
from segeval.output.views.olofsson import olofsson_tables
from segeval.output.views.parts import class_table
from segeval.stats.registry import metric_names
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr


_AREAS = ("proportion", "mapped_area_ha", "area_ha")
_METHODS = {
    "adjusted": "Intervals follow the sampling design, and allow for errors that no point met.",
    "wald": "Each interval is the estimate ± z standard errors under the sampling design.",
}


def sample_report(result: xr.Dataset, **choice: Any) -> Report:
    document, colours = with_choice(estimates(result), **choice), dataset_colours(result)
    entries, sample = document["maps"], view.describe_sample(document)
    first, compared = entries[0], challengers(document)

    def areas(entry: Document) -> Iterator[Block]:
        yield figure("Estimated areas", areas_chart, entry, colours)
        yield class_table(entry, [m for m in _AREAS if m in entry["per_class"]], entry["present"])
        yield Folded("With standard errors", view.area_estimates(entry))

    def classes(entry: Document) -> Iterator[Block]:
        if metrics := shown_class_metrics(document, metric_names(per_class=True, group="main")):
            yield class_table(entry, metrics, entry["present"])
            yield Folded("With standard errors", view.accuracy_estimates(entry, document))
        yield from class_figures(entry, colours)

    def matrices(entry: Document) -> Iterator[Block]:
        for name, cells in _matrices(entry).items():
            yield figure(name, matrix_chart, cells, entry["names"], colours, name)
            yield exact_matrix("As numbers", entry, cells, len(entries))
        if "area_ha" in entry["matrix"]:
            yield exact_matrix("In hectares", entry, entry["matrix"]["area_ha"], len(entries))

    sections: Sections = {
        "Verdict": [
            *(
                prose(f"As estimated from {sample}, {explain_accuracy(own, document, 'the area')}")
                for own in entries
            ),
            *(prose(*explain_difference(entry, document)) for entry in compared),
            *note_blocks(document),
        ],
        "Headline metrics": [
            *each_of(
                entries, lambda own: view.overall_estimates(own, document, ["mean_f1", "kappa"])
            ),
            aside(_METHODS[first["intervals"]["interval"]]),
        ],
        "Tables to publish": each_of(entries, olofsson_tables),
        "Change": each_of(entries if "change" in first else [], view.change_estimates),
        "Areas": each_of(entries, areas),
        "Classes": each_of(entries, classes),
        "Confusion matrix": each_of(entries, matrices),
        "By zone": [block for entry in entries for block in view.zone_estimates(entry)],
        "Comparison": [block for entry in compared for block in against_baseline(entry, document)],
        "Sample": [view.strata_table(document), account_table(first["pixels"], "Points")],
        "Reproduce": list(reproduce_recorded("estimate", result.attrs)),
    }
    by_code = dict(zip(first["classes"], colours, strict=True))
    return Report(
        f"Estimates for {listing((entry['name'] for entry in entries), 3)}", sections, by_code
    )


def _matrices(entry: Document) -> dict[str, Column]:
    return {
        "Sample matrix, in points": entry["matrix"]["counts"],
        "Population matrix, in proportions": entry["population_matrix"],
    }
