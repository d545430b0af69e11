"""REFERENCE PREDICTED: gval's cross-tabulation, on Dask's threads."""

import sys

import gval  # noqa: F401 (it registers the accessor)
import rioxarray

from benchmarks.peers.answers import print_answer

if __name__ == "__main__":
    reference, predicted = (
        rioxarray.open_rasterio(path, mask_and_scale=True, chunks="auto") for path in sys.argv[1:]
    )
    predicted, reference = predicted.gval.homogenize(reference)
    table = predicted.gval.compute_agreement_map(reference).gval.compute_crosstab().dropna()
    print_answer(
        {
            (int(row.benchmark_values), int(row.candidate_values)): int(row.counts)
            for row in table.itertuples()
        }
    )
