"""`segeval.tile_map` and `segeval.error_map`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segeval.api.reopening import reopen
from segeval.counts import Counts
from segeval.errors import InputError
from segeval.grid import Window
from segeval.output import StrPath, whole
from segeval.present.geotiffs import BLOCK, ErrorLegend, write_error_map, write_tile_map
from segeval.present.progress import progress_bar
from segeval.provenance import input_paths
from segeval.read import gdal
from segeval.read.folders import is_folder
from segeval.read.scenes import Scene
from segeval.scan.cells import one_cell
from segeval.scan.kernels.pairs import count_pairs
from segeval.scan.pictures import changed, pictures_of
from segeval.scan.windows import whole_scene
from segeval.stats.formulas import OVERALL, PER_CLASS
from segeval.stats.metrics import measure
from segeval.stats.scored import Weight, check_counts
from segeval.table import Column

_MOST_BANDS = 1000


def tile_map(
    counts: Counts, path: StrPath, *, map: str | None = None, weight: Weight = "pixels"
) -> None:
    """Write a GeoTIFF over the scene, with a pixel for each tile and a named band for each metric.

    The bands are the overall metrics, the scored pixels, and then each class's metrics, unless
    that would make over 1,000. Use `Counts.merge_tiles` first for larger tiles.

    Args:
        counts: Counts of one scene.
        path: The file to write.
        map: Which map, if there are several. By default the first.
        weight: Whether each pixel counts the same, or by its ground area.
    """
    check_counts(counts)
    if len(counts.images) > 1:
        raise InputError(
            "A tile map covers one scene. For many images, use --by tile with CSV or JSON."
        )
    units = counts._layout.units("tile")
    overall, per_class = measure(counts, counts._map_position(map), 0, units, weight=weight)
    bands = {name: overall[name] for name in (*OVERALL, "scored")}
    if len(bands) + len(PER_CLASS) * len(counts.classes) <= _MOST_BANDS:
        for name in PER_CLASS:
            bands |= {
                f"{name}_{code}": per_class[name][:, k] for k, code in enumerate(counts.classes)
            }
    grids = {name: values.reshape(units.shapes[0]) for name, values in bands.items()}
    with whole(path, input_paths(counts._runs)) as draft, gdal.reading():
        write_tile_map(draft, counts._layout.images[0].grid, units.side, grids)


def error_map(
    counts: Counts, path: StrPath, *, map: str | None = None, progress: bool = False
) -> None:
    """Read the rasters again, and write where the map is right and what it confused.

    Each pair of classes that occurs has a code, a colour and a name, and 0 is not scored. Where
    the pairs outnumber the palette, 1 is right and 2 is wrong.

    Args:
        counts: Counts from one scan of files, which must still be as they were.
        path: A GeoTIFF, whose class names go beside it in an ``.aux.xml``. For folders of masks,
            a new folder, which gets a PNG for each image and a ``legend.csv``.
        map: Which map, if there are several. By default the first.
        progress: Show a progress bar on standard error.
    """
    check_counts(counts)
    position = counts._map_position(map)
    inputs = list(input_paths(counts._runs))
    with gdal.reading(), progress_bar("Drawing errors", shown=progress) as advance:
        scenes, layers = reopen(counts)
        folder = any(is_folder(source) for source in inputs)
        if not folder and Path(path).suffix.lower() not in (".tif", ".tiff"):
            raise InputError(f"The error map of one scene is a GeoTIFF, so end {path} in .tif.")
        legend = ErrorLegend.of(counts, position, palette_size=256 if folder else 65_536)
        drawn = np.zeros_like(legend.pixels)
        total, done = sum(scene.image.grid.size for scene in scenes), 0

        def painted(scene: Scene) -> Iterator[tuple[Window, Column]]:
            nonlocal done
            blank = set()
            with pictures_of(scene, layers[position], counts.classes) as camera:
                for window in whole_scene(0, scene, BLOCK):
                    fingerprint = camera.fingerprint(window)
                    if fingerprint not in blank:
                        codes = legend.paint(camera(window))
                        _, code, _, pixels = count_pairs(
                            codes, np.zeros_like(codes), (len(drawn), 1), *one_cell(codes.shape)
                        )
                        drawn[code] += pixels
                        if code.any():
                            yield window, codes
                        elif fingerprint is not None:
                            blank.add(fingerprint)
                    done += window.size
                    advance(done, total)

        with whole(path, inputs, folder=folder) as draft:
            for scene, name in zip(scenes, counts.images, strict=True):
                file = draft / f"{name}.png" if folder else draft
                file.parent.mkdir(parents=True, exist_ok=True)
                write_error_map(file, scene.image.grid, legend, painted(scene))
            if folder:
                legend.write_csv(draft / "legend.csv")
            if (drawn != legend.pixels)[1:].any():
                raise changed(scenes[0])
