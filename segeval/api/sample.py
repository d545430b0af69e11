"""`segeval.sample`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import segeval
from segeval.checks.map_alone import MapScan, plan_one_map
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.formats.gdal.settings import gdal_settings
from segeval.formats.legends.codes import Codes
from segeval.formats.legends.load import LegendSource, RecodeSource
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan
from segeval.inputs.spec import Band, Nodata, Request
from segeval.model.provenance import input_paths
from segeval.output.progress import progress_bar
from segeval.output.writers.points import check_points_file, write_points
from segeval.paths import StrPath, absolute
from segeval.sampling.allocation import Allocation
from segeval.sampling.draw import draw_sample, scan_for_sample
from segeval.sampling.sample_plan import ByClass, Goal
from segeval.scan.execution import Execution

if TYPE_CHECKING:
    import xarray as xr


def sample(
    predicted: Any,
    *,
    output: StrPath | None = None,
    size: int | None = None,
    target_se: float | None = None,
    target_area: ByClass | None = None,
    expected_accuracy: float | ByClass | None = None,
    expected_share: ByClass | None = None,
    allocation: Allocation | None = None,
    min_per_stratum: int | None = None,
    design: Literal["stratified", "simple"] = "stratified",
    confidence: float = 0.95,
    seed: int = 0,
    blind: bool = False,
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    binary: bool = False,
    predicted_recode: RecodeSource | None = None,
    predicted_nodata: Nodata | str | None = None,
    predicted_band: Band | None = None,
    predicted_glob: str | None = None,
    palette: Literal["index", "colour"] | None = None,
    as_is: bool = False,
    mask: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Size, allocate and draw a random sample of a map's pixels, stratified by its classes.

    One of `size`, `target_se` and `target_area` sets the size. With none, it is that which gives
    accuracy a standard error of 0.01. The arguments not listed here are those of `count`.

    Args:
        predicted: The map: a raster, or a folder of its georeferenced tiles.
        output: A new ``.gpkg``, ``.csv``, ``.geojson`` or ``.kml`` file for the points.
        size: The number of points.
        target_se: The standard error that overall accuracy should have.
        target_area: One class, and the margin that its area should have, as a share of that area.
        expected_accuracy: A guess at user's accuracy, for all classes or by class. By default 0.8.
        expected_share: For `target_area`, a guess at that class's true share of any strata. By
            default the map is taken to miss as much of it as it adds.
        allocation: ``"neyman"`` (the default), ``"proportional"`` or ``"equal"``.
        min_per_stratum: The fewest points in a stratum. By default 50.
        design: ``"simple"`` for a simple random sample of the whole map.
        confidence: The level of margins.
        seed: The same seed gives the same points, and a larger sample holds a smaller one.
        blind: Leave each point's stratum and weight out, so that interpreters are not swayed.

    Returns:
        The plan, along ``stratum`` and ``label``, with ``expected_se``. The points are along
        ``id``. Add their labels as a variable, and `estimate` takes the dataset as its samples.
    """
    keywords = dict(locals())
    goal = Goal(**{field.name: keywords[field.name] for field in fields(Goal)})
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**64):
        raise InputError(f"The seed must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
    request = parse_request(keywords, None, predicted)

    def attempt(own: Request) -> tuple[tuple[ScanPlan, list[str], MapScan], Iterator[Doubt]]:
        plan = plan_one_map(own, "A sample")
        sources = [*map(absolute, input_paths([plan.record()]))]
        if output is not None:
            check_points_file(output, plan.scenes[0].image.grid, sources)
        scan = scan_for_sample(plan, goal, int(seed), execution)
        return (plan, sources, scan), scan.doubts

    with gdal_settings(), progress_bar("Drawing", shown=progress) as advance:
        execution = Execution(workers, scheduler, advance)
        (plan, sources, scan), chosen = until_settled(request, attempt)
        scan.notes.extend(chosen)
        result = draw_sample(plan, scan, goal, int(seed), execution)
    result = result.drop_vars(["point_stratum", "weight"] if blind else [])
    result.attrs |= {"map": next(iter(request.maps)), "segeval_version": segeval.__version__}
    result.encoding["sources"] = sources
    if output is not None:
        write_points(result, output, sources)
    return result
