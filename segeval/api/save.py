"""`segeval.save`."""

from collections.abc import Sequence

from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.provenance import Run, input_paths
from segeval.model.score_counts import ScoreCounts, score_data_of
from segeval.model.score_data import ScoreData
from segeval.output.files import write_output
from segeval.paths import StrPath
from segeval.storage.saved_run import to_bytes


def save(counts: Counts | ScoreCounts, path: StrPath) -> None:
    """Write counts or score counts as NetCDF, whole or not at all, and never over an input."""
    data: CountData | ScoreData
    runs: Sequence[Run]
    if isinstance(counts, Counts):
        runs = (data := data_of(counts, allow_empty=True)).all_runs
    elif isinstance(counts, ScoreCounts):
        runs = (data := score_data_of(counts)).runs
    else:
        raise InputError(f"Only Counts and ScoreCounts can be saved, not {type(counts).__name__}.")
    with write_output(path, "save", input_paths(runs)) as draft:
        draft.write_bytes(to_bytes(data, path))
