"""The intervals of a sample, against published designs and a version that tries every stratum."""

import numpy as np
import pytest
from scipy import stats

import segeval
from segeval import Counts, estimate
from tests.helpers import UTM, tif

# Olofsson et al. 2014, table 8, with the map in rows.
SAMPLE = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
SIZES = np.array([200_000, 150_000, 3_200_000, 6_450_000])


def of_matrix(sample, sizes, **options):
    return estimate(
        samples=Counts.from_matrix(sample, rows="predicted"), strata_sizes=list(sizes), **options
    )


def test_olofssons_example():
    result = of_matrix(SAMPLE, SIZES, hectares_per_unit=0.09)
    assert result["area_ha"].values[[0, 2, 3], 0] == pytest.approx([21_158, 15_336, 29_133], abs=1)
    assert result["recall"].values[[0, 2, 3], 1] == pytest.approx(
        [0.8472, 0.4645, 0.9951], abs=1e-4
    )
    assert result["recall_thin"].values.tolist() == [True, True, False, False]
    wald = of_matrix(SAMPLE, SIZES, hectares_per_unit=0.09, interval="wald")
    assert wald["area_ha"].values[2:, 0] == pytest.approx([21_158 - 6_158, 21_158 + 6_158], abs=1)
    assert wald.sel(statistic="se").equals(result.sel(statistic="se"))


def test_twenty_right_of_twenty_are_not_certain():
    result = of_matrix(np.diag([20, 20]), [10, 90])
    assert result["precision"].values[2:, 0] == pytest.approx([0.8749, 1], abs=1e-4)
    for name in ("mice", "mean_iou", "recall_ice", "f1"):
        assert (result[name].sel(statistic="low") < 0.99).all(), name
        assert result[f"{name}_thin"].all()


def test_an_efficacy_that_cannot_vary_in_the_sample_is_not_certain():
    """Where the map has one class, its precision is its prevalence in every sample."""
    sizes = np.arange(20, 60)  # some of these leave a standard error of 1e-11 by rounding
    zone = np.repeat(sizes, sizes)
    table = {"truth": 1 + (np.diff(zone, prepend=0) > 0), "map": np.ones_like(zone), "zone": zone}
    fields = {"field": "truth", "predicted_field": "map", "zone_field": "zone"}
    result = estimate(samples=table, design="simple", as_is=True, **fields)
    value, _, low, high = result["precision_ice"].sel(label=1).transpose("statistic", "zone").values
    assert value == pytest.approx(0, abs=1e-12)
    assert (high - low > 0.3).all()


def naive_lower_end(successes, failures, points, sizes, strata):
    candidates = []
    for stratum in strata:
        added = (np.arange(len(sizes)) == stratum) / 2
        good, bad, n = successes, failures + added, points + added
        total = (sizes * (good + bad) / n).sum()
        share = (sizes * good / n).sum() / total
        mean = (good * (1 - share) - bad * share) / n
        variances = (good * (1 - share) ** 2 + bad * share**2 - n * mean**2) / (n - 1)
        trials = share * (1 - share) / ((sizes**2 * variances / n).sum() / total**2) - 1
        candidates.append((share, stats.beta.ppf(0.025, share * trials, (1 - share) * trials)))
    return min(candidates)[1]


@pytest.mark.parametrize("label", range(4))
def test_each_end_allows_for_half_a_point_where_it_matters_most(label):
    own = np.arange(4) == label
    hits, missed, points = SAMPLE[:, label] * own, SAMPLE[:, label] * ~own, SAMPLE.sum(axis=1)
    wrong, result = points * own - hits, of_matrix(SAMPLE, SIZES).isel(label=label)
    for name, failures, strata in (
        ("precision", wrong, [label]),
        ("recall", missed, np.flatnonzero(~own)),
        ("iou", wrong + missed, range(4)),
    ):
        low = naive_lower_end(hits, failures, points, SIZES, strata)
        high = 1 - naive_lower_end(failures, hits, points, SIZES, [label])
        assert result[name].values[2:] == pytest.approx([low, high]), name


def test_a_census_is_certain():
    result = of_matrix([[8, 2], [1, 9]], [10, 10], fpc=True)
    for name in ("accuracy", "mice", "recall", "area", "mean_iou"):
        assert np.ptp(result[name].drop_sel(statistic="se").values, axis=0) == pytest.approx(
            0, abs=1e-9
        )


def test_a_stratum_hides_hits_only_of_the_classes_that_the_map_has_there(here):
    """The large stratum has one pixel of class 2, which no point met."""

    def low_precision(with_pixel):
        labels, strata = np.ones((20, 20), "u1"), np.ones((20, 20), "u1")
        labels[0] = strata[0] = 2
        labels[19, 19] += with_pixel
        rows, cols = np.repeat([0, 5], 10), np.tile(np.arange(10), 2)
        x, y = UTM["transform"] * (cols + 0.5, rows + 0.5)
        points = {
            "samples": {"x": x, "y": y, "c": labels[rows, cols]},
            "field": "c",
            "crs": UTM["crs"],
        }
        result = segeval.estimate(
            predicted=tif("m.tif", labels), strata=tif("s.tif", strata), **points
        )
        return result["precision"].sel(label=2, statistic="low")

    assert low_precision(True) < 0.2 < 0.7 < low_precision(False)
