"""The `Result` of a change analysis."""

from collections.abc import Mapping
from dataclasses import replace

from segeval.arrays import Column
from segeval.model.layout import Zone
from segeval.results import Classes, Entry, Keys, Matrix, Result
from segeval.results.series import KINDS_OF_CHANGE, Series, Trajectory
from segeval.series.arrays import REASONS, ChangeArrays
from segeval.stats.registry import MetricValues
from segeval.stats.scores import Scores


def change_result(arrays: ChangeArrays) -> Result:
    legend, zones = arrays.legend, list(enumerate(arrays.zones))
    classes = Classes(arrays.classes, list(map(legend.name, arrays.classes)), legend.colours)

    def along(*first: str) -> dict[str, Column]:
        variables = arrays.variables.items()
        return {name: own for name, (dims, own) in variables if dims[: len(first)] == first}

    by_step, by_zone, steps = along("step", "zone"), along("zone"), []
    accounts = arrays.variables["pixel_account"][1].tolist()
    for step, ends in enumerate(arrays.steps):
        units = [_step(_at(by_step, step, n), ends, classes, {"zone": zone}) for n, zone in zones]
        account = dict(zip(REASONS, accounts[step], strict=True))
        whole = _step(_at(by_step, step, -1), ends, classes, {})
        steps.append(replace(whole, account=account, units=units))
    series = None
    if by_zone:
        of_zones = [_series(_at(by_zone, n), classes, zone) for n, zone in zones]
        series = replace(_series(_at(by_zone, -1), classes, None), units=of_zones)
    return Result("change", steps, (), dates=arrays.dates, series=series)


def _at(arrays: Mapping[str, Column], *position: int) -> dict[str, Column]:
    return {name: own[position] for name, own in arrays.items()}


def _step(
    arrays: Mapping[str, Column], ends: tuple[str, str], classes: Classes, place: Keys
) -> Entry:
    """One step of change in one region."""
    per_class = {name: own for name, own in arrays.items() if own.ndim == 1}
    overall = {
        f"{name}_{unit}": per_class[f"{summed}_{unit}"].sum()
        for unit in ("pixels", "ha")
        for name, summed in (("total", "before"), ("changed", "gain"))
        if f"{summed}_{unit}" in per_class
    }
    start, end = ends
    return Entry(
        f"{start} to {end}",
        {"from": start, "to": end},
        classes,
        Scores.of(MetricValues(overall, per_class)),
        place,
        matrix=Matrix(arrays["pixels"], arrays.get("area_ha")),
    )


def _series(arrays: Mapping[str, Column], classes: Classes, zone: Zone | None) -> Series:
    pixels, hectares = arrays["series_pixels"], arrays.get("series_area_ha")
    sizes = {"pixels": pixels} | ({} if hectares is None else {"ha": hectares})
    totals = {f"total_{unit}": own[0].sum().item() for unit, own in sizes.items()}
    for name in (*KINDS_OF_CHANGE, "left_out"):
        totals |= {f"{name}_{unit}": arrays[f"{name}_{unit}"].item() for unit in sizes}
    names, trajectories = dict(zip(classes.codes, classes.names, strict=True)), []
    for rank, text in enumerate(filter(None, arrays["trajectory"].tolist())):
        codes = list(map(int, text.split(",")))
        area = None if hectares is None else arrays["trajectory_ha"][rank].item()
        size = arrays["trajectory_pixels"][rank].item()
        trajectories.append(Trajectory(codes, [names[code] for code in codes], size, area))
    return Series(pixels, hectares, totals, trajectories, zone)
