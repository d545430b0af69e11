"""`segeval.sample`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api import running
from segeval.checks.map_alone import MapScan, plan_one_map
from segeval.doubts import Doubt
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan
from segeval.inputs.spec import Request
from segeval.model.legend import covers_of
from segeval.model.provenance import input_paths
from segeval.options import parsers, takes
from segeval.options.sampling import SampleOptions
from segeval.output.writers.points import check_label_columns, check_points_file, write_points
from segeval.paths import absolute
from segeval.results.of_datasets import with_origin
from segeval.sampling.draw import draw_sample, places_of, scan_for_sample
from segeval.sampling.planning import check_goal

if TYPE_CHECKING:
    import xarray as xr


@takes(SampleOptions)
def sample(predicted: Any, **options: Unpack[SampleOptions]) -> xr.Dataset:
    """Plan and draw a random sample of a map's pixels, stratified by its classes.

    One of `size`, `target_se` and `target_area` sets the number of points. By default there are
    enough to give accuracy a standard error of 0.01. `allocation` can instead give each stratum its
    own number.

    The plan lies along `stratum` and `label`, and `expected_se` is the standard error to expect.
    The points lie along `id`, and a pixel has the same id in every sample of a map. Once you add
    their labels as a variable, `estimate` takes the dataset as its `samples`.

    Args:
        predicted: The map, as a raster or a folder of its georeferenced tiles.

    Returns:
        A dataset with the plan and the points.
    """
    check_goal(options)
    output, seed = options["output"], options["seed"]
    check_label_columns(labels := parsers.names("--field", options["field"] or ()))
    request = parse_request({**options, "field": None}, None, predicted)

    def attempt(own: Request) -> tuple[tuple[ScanPlan, list[str], MapScan], Iterator[Doubt]]:
        plan = plan_one_map(own, "A sample")
        sources = [*map(absolute, input_paths([plan.record()]))]
        if output is not None:
            check_points_file(output, plan.scenes[0].image.grid, sources)
        scan = scan_for_sample(plan, options, seed, execution)
        return (plan, sources, scan), scan.doubts

    with gdal_settings(), running("Drawing", options) as execution:
        (plan, sources, scan), chosen = until_settled(
            replace(request, zones_are_strata=True), attempt
        )
        scan.notes.extend(chosen)
        result = draw_sample(plan, scan, options, seed, execution)
    result = result.drop_vars(["point_stratum", "weight"] if options["blind"] else [])
    labels = labels or (["before", "reference"] if covers_of(plan.legend) else ["reference"])
    result = result.assign_attrs(map=next(iter(request.maps)), label_columns=labels)
    result = with_origin(result, "sample", sources)
    if output is not None:
        corners = places_of(plan, result["id"].values).corners(
            plan.scenes, result.attrs["crs"] or None
        )
        write_points(
            result, output, sources, _choices(plan, result["label"].values.tolist()), corners
        )
    return result


def _choices(plan: ScanPlan, mapped: Sequence[int]) -> dict[str, str]:
    """What a label may be, by what is stored for it. That is any class of the legend."""
    if covers := covers_of(plan.legend):
        return {cover: cover for cover in covers}
    return {str(code): plan.legend.name(code) for code in sorted({*mapped, *plan.legend.classes})}
