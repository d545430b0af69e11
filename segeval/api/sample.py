"""`segeval.sample`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api import running
from segeval.checks.map_alone import MapScan, plan_one_map
from segeval.doubts import Doubt
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan
from segeval.inputs.spec import Request
from segeval.model.provenance import input_paths
from segeval.options import takes
from segeval.options.sampling import SampleOptions
from segeval.output.writers.vectors import check_points_file, write_points
from segeval.paths import absolute
from segeval.results.of_datasets import with_origin
from segeval.sampling.draw import check_goal, draw_sample, scan_for_sample

if TYPE_CHECKING:
    import xarray as xr


@takes(SampleOptions)
def sample(predicted: Any, **options: Unpack[SampleOptions]) -> xr.Dataset:
    """Size, allocate and draw a random sample of a map's pixels, stratified by its classes.

    One of `size`, `target_se` and `target_area` sets the size. With none, it is that which gives
    accuracy a standard error of 0.01.

    Args:
        predicted: The map: a raster, or a folder of its georeferenced tiles.

    Returns:
        The plan, along ``stratum`` and ``label``, with ``expected_se``. The points are along
        ``id``. Add their labels as a variable, and `estimate` takes the dataset as its samples.
    """
    check_goal(options)
    output, seed = options["output"], options["seed"]
    request = parse_request(options, None, predicted)

    def attempt(own: Request) -> tuple[tuple[ScanPlan, list[str], MapScan], Iterator[Doubt]]:
        plan = plan_one_map(own, "A sample")
        sources = [*map(absolute, input_paths([plan.record()]))]
        if output is not None:
            check_points_file(output, plan.scenes[0].image.grid, sources)
        scan = scan_for_sample(plan, options, seed, execution)
        return (plan, sources, scan), scan.doubts

    with gdal_settings(), running("Drawing", options) as execution:
        (plan, sources, scan), chosen = until_settled(request, attempt)
        scan.notes.extend(chosen)
        result = draw_sample(plan, scan, options, seed, execution)
    result = result.drop_vars(["point_stratum", "weight"] if options["blind"] else [])
    result = with_origin(result.assign_attrs(map=next(iter(request.maps))), "sample", sources)
    if output is not None:
        write_points(result, output, sources)
    return result
