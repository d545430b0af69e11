from typing import Any

import click

from segeval.cli.flags import CHOICE, REPORT_SETTINGS, SCAN, SCORES, TESTING, flags, given
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import print_notes, write_files
from segeval.cli.verb import verb
from segeval.notes import as_texts


@verb(
    lead=("report", "reference", "legend", "ignore", "metric", "photos"),
    examples=(
        "map.tif --reference ref.tif --legend legend.csv --output report.html",
        "old.nc new.nc --metric mean_iou --output report.html",
    ),
)
@click.argument("predicted", nargs=-1)
@click.option("--output", "report", metavar="FILE.html", required=True, help="The report to write.")
@flags("reference", "model", "grains", "save", "tables", "layer", "error_map", "tile_map", *SCAN)
@flags("scores", *SCORES, *REPORT_SETTINGS)
def report(predicted: tuple[str, ...], **values: Any) -> None:
    """Write one HTML file with every result.

    PREDICTED are rasters or folders of masks, or saved runs.
    """
    from segeval.api.tables import document_of
    from segeval.model.counts import data_of
    from segeval.output.leaderboard import with_leaderboard
    from segeval.output.model_documents import with_models
    from segeval.stats.evaluation import pooled_evaluation
    from segeval.stats.models import find_runs, model_notes
    from segeval.stats.reproducibility.analysis import seed_notes

    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    data, document = data_of(counts), dict[str, Any](notes=[])
    if values["tables"] or values["layer"]:
        testing, by = given(values, *TESTING), "zone" if counts.zones else None
        maps_only = {} if values["models"] else given(values, "baseline")
        maps_only |= given(values, *CHOICE)
        document, _ = document_of(counts, testing | maps_only | {"by": by})
        if values["models"]:
            document = with_models(document, counts, values["models"], testing)
            document = with_leaderboard(document, data, testing)
    write_files(counts, values, document)
    notes = pooled_evaluation(data, **given(values, "weight")).notes
    notes += model_notes(data, find_runs(data, values["models"])) if values["models"] else ()
    print_notes(
        as_texts([*notes, *seed_notes(**given(values, "seed", "interval")), *document["notes"]])
    )
