"""The public functions that write rasters: the map of errors, and that of tiles."""

from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from segeval.api import progress_bar
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.records import reopen, run_of
from segeval.measures.pictures import ErrorCodes
from segeval.model.counts import Counts, data_of
from segeval.model.provenance import input_paths
from segeval.options import takes
from segeval.options.analysis import Weighting
from segeval.output.files import write_output
from segeval.output.writers.geotiff import (
    BLOCK,
    ErrorLegend,
    cut_error_map,
    open_class_map,
    write_tile_map,
)
from segeval.paths import StrPath
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.metrics import measure, weight_for
from segeval.stats.registry import WITH_INTERVALS, metric_names

_MOST_BANDS = 1000


def error_map(
    counts: Counts, path: StrPath, *, map: str | None = None, progress: bool = False
) -> None:
    """Read the rasters again, and write where the map is right and what it confused.

    Each pair of classes that occurs in any of the maps has a code, a colour and a name, and 0 is
    not scored. Where the pairs outnumber the palette, 1 is right and 2 is wrong.

    Args:
        counts: Counts from one scan of files, which must still be as they were.
        path: A GeoTIFF, whose class names go beside it in an ``.aux.xml``. For many images,
            a new folder, which gets a PNG for each and a ``legend.csv``. A mosaic takes either.
        map: Which map, if there are several. By default the first.
        progress: Show a progress bar on standard error.
    """
    data = data_of(counts)
    position = data.map_position(map)
    with gdal_settings(), progress_bar("Drawing errors", shown=progress) as advance:
        run, layer = run_of(data, position)
        plan = reopen(data, run)
        scenes, files = plan.scenes, plan.scenes[0].image.files
        folder = plan.many or bool(files and Path(path).suffix.lower() not in (".tif", ".tiff"))
        legend = ErrorLegend.of(data, palette_size=256 if folder else 65_536)
        drawn = np.zeros(len(legend.names), np.int64)

        def advance_within(scene: int, done: float, tasks: float) -> None:
            advance(scene + done / tasks, len(scenes))

        kind = "error_folder" if folder else "error_map"
        with write_output(path, kind, input_paths(data.all_runs)) as draft:
            for number, scene in enumerate(scenes):
                name = ".whole.tif" if files else f"{data.layout.image_names[number]}.png"
                file = draft / name if folder else draft
                file.parent.mkdir(parents=True, exist_ok=True)
                with open_class_map(file, scene.image.grid, legend.palette) as write:
                    codes = ErrorCodes(layer, data.classes, legend.codes, block=BLOCK, write=write)
                    inline = Execution(progress=partial(advance_within, number), inline=True)
                    drawn += run_scan([scene], [codes], inline)[0][0]
            if folder and files:
                windows = dict(zip(data.layout.image_names, (at for _, at in files), strict=True))
                cut_error_map(file, scenes[0].image.grid, legend.palette, windows)
            if folder:
                legend.write_csv(draft / "legend.csv")
            if (drawn != legend.pixels(data.matrix(position)))[1:].any():
                raise scenes[0].changed_error()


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
