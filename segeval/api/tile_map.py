"""`segeval.tile_map`."""

from typing import Unpack

from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.model.counts import Counts, data_of
from segeval.model.provenance import input_paths
from segeval.options import takes
from segeval.options.analysis import Weighting
from segeval.output.files import write_output
from segeval.output.writers.geotiff import write_tile_map
from segeval.paths import StrPath
from segeval.stats.metrics import measure, weight_for
from segeval.stats.registry import WITH_INTERVALS, metric_names

_MOST_BANDS = 1000


@takes(Weighting)
def tile_map(
    counts: Counts, path: StrPath, *, map: str | None = None, **options: Unpack[Weighting]
) -> None:
    """Write a GeoTIFF over the scene, with a pixel for each tile and a named band for each metric.

    The bands are the overall metrics, the scored pixels, and then each class's metrics, unless
    that would make over 1,000. Use `Counts.merge_tiles` first for larger tiles.

    Args:
        counts: Counts of one scene or mosaic.
        path: The file to write.
        map: Which map, if there are several. By default the first.
    """
    data = data_of(counts)
    if len(data.layout.images) > 1:
        raise InputError(
            "A tile map covers one scene. For many images, use --by tile with CSV or JSON."
        )
    units = data.layout.units("tile")
    weight = weight_for(data, options["weight"])
    overall, per_class = measure(data, data.map_position(map), 0, units, weight=weight)
    bands = {name: overall[name] for name in (*metric_names(overall, WITH_INTERVALS), "scored")}
    class_metrics = metric_names(per_class, WITH_INTERVALS)
    if len(bands) + len(class_metrics) * len(data.classes) <= _MOST_BANDS:
        for name in class_metrics:
            for k, code in enumerate(data.classes):
                bands[f"{name}_{code}"] = per_class[name][:, k]
    grids = {name: values.reshape(units.shapes[0]) for name, values in bands.items()}
    with write_output(path, "tile_map", input_paths(data.all_runs)) as draft, gdal_settings():
        write_tile_map(draft, data.layout.images[0].grid, units.side, grids)
