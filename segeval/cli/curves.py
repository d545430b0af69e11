from typing import Any

import click

import segeval
from segeval.cli.flags import SCAN, SCORES, SPATIAL, flags, keywords
from segeval.cli.inputs import check_units, is_live, map_arguments, with_own_options
from segeval.cli.outputs import check_outputs, emit, judged, show_progress
from segeval.cli.saved_runs import open_saved
from segeval.cli.verb import verb
from segeval.errors import InputError

_ONLY_FOR_CLASSES = ("predicted_recode", "predicted_threshold", *SPATIAL[1:])
_OPTIONS = (*SCORES, *(name for name in SCAN if name not in _ONLY_FOR_CLASSES))
_MISSING = {"type": click.Choice(["drop"]), "help": "Leave out the pixels that have no scores."}


@verb(
    lead=("reference", "positive", "logits", "ignore", "report"),
    examples=("probabilities.tif --reference ref.tif --positive 5",),
)
@click.argument("source", metavar="SCORES", required=False)
@flags(
    "reference", "by", "format", "fail_if", "save", "report", "tables", *_OPTIONS, missing=_MISSING
)
def curves(source: str | None, **values: Any) -> None:
    """Give precision-recall curves, AUPRC and the best thresholds.

    SCORES is a raster or folder with one band for a positive class or a band for each class, or
    a run that this verb saved.
    """
    from segeval.api.files import write_tables
    from segeval.model.scores import score_data_of
    from segeval.results.of_counts import curves_result

    if not (sources := [source] if source else []) and not values["pairs"]:
        raise click.UsageError("Missing argument 'SCORES'.")
    check_outputs([] if values["pairs"] else sources, values)
    if is_live(values):
        check_units(values)
        maps = with_own_options(list(map_arguments(sources, values).values()), values)
        options = keywords(values, "reference", *_OPTIONS)
        scores = segeval.count_scores(scores=maps, progress=show_progress(), **options)
    else:
        (saved,) = open_saved(sources, values, ())
        found = [saved] if isinstance(saved, segeval.ScoreCounts) else list(saved.scores.values())
        if len(found) != 1:
            raise InputError(
                f"{source} holds scores for {len(found)} maps, and this verb takes one."
            )
        (scores,) = found
    data = score_data_of(scores)
    result = judged(curves_result(data, values["by"]), values, data)
    if values["save"]:
        segeval.save(scores, values["save"])
    if values["report"]:
        segeval.report(scores, values["report"])
    if values["tables"]:
        write_tables(result, values["tables"])
    emit(result, values["format"])
