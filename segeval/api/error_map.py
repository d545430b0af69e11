"""`segeval.error_map`."""

from functools import partial
from pathlib import Path

import numpy as np

from segeval.api.running import progress_bar
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.replay import reopen, run_of
from segeval.measures.pictures import ErrorCodes
from segeval.model.counts import Counts, data_of
from segeval.model.provenance import input_paths
from segeval.output.files import write_output
from segeval.output.writers.geotiff import BLOCK, ErrorLegend, cut_error_map, open_class_map
from segeval.paths import StrPath
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan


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
