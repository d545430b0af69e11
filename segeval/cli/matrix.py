from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import click

import segeval
from segeval.cli.flags import flags, given
from segeval.cli.outputs import analysis_of, check_outputs, emit, judged, write_files
from segeval.cli.verb import verb
from segeval.paths import split_member

_SAMPLE_OPTIONS = ("strata_sizes", "hectares_per_unit", "fpc", "confidence", "interval")


@verb(
    lead=("rows", "strata_sizes", "format"),
    examples=(
        "matrix.csv --rows predicted",
        "matrix.csv --rows predicted --strata-sizes 200000,150000 --hectares-per-unit 0.09",
    ),
)
@click.argument("table")
@flags("format", "metrics", "fail_if", "report", "tables", *_SAMPLE_OPTIONS, required=("rows",))
def matrix(table: str, rows: Literal["reference", "predicted"], **values: Any) -> None:
    """Give every metric of a typed confusion matrix.

    TABLE is text or a workbook, with a matrix or a list of pairs. With --strata-sizes it is a
    sample, stratified by predicted class, and sizes follow the table's order of predicted classes.
    """
    from segeval.formats.matrices.read import read_matrix
    from segeval.model.counts import matrix_data
    from segeval.results.of_datasets import dataset_result

    options = given(values, *_SAMPLE_OPTIONS)
    if options and "strata_sizes" not in options:
        raise click.UsageError(
            "--hectares-per-unit, --fpc, --confidence and --interval go with --strata-sizes."
        )
    check_outputs([table], values)
    typed = read_matrix(table, rows)
    data = matrix_data(typed.cells, rows, typed.codes, typed.names)
    data = replace(data.renamed(Path(split_member(table)[0]).stem), notes=tuple(typed.notes))
    counts = segeval.Counts(data)
    if isinstance(sizes := options.get("strata_sizes"), list):
        mapped = data.matrix().sum(axis=0)
        in_use = [code for code in typed.codes if mapped[data.classes.index(code)]]
        for codes in (in_use, typed.codes):  # in the table's order, which may not ascend
            if len(sizes) == len(codes):
                options["strata_sizes"] = dict(zip(codes, sizes, strict=True))
    if options:
        result = dataset_result(segeval.estimate(samples=counts, **options))
        result = result.with_choice(None, values["metrics"])
    else:
        result = analysis_of(counts, values).evaluation()
    result = write_files(judged(result, values), values, None if options else counts)
    emit(result, values["format"])
