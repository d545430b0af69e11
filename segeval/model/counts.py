"""`segeval.Counts`: exact counts of reference and predicted classes, scanned or from a matrix."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from segeval.arrays import Column
from segeval.errors import InputError, check_choice
from segeval.geo.grid import Grid
from segeval.model.data import KEYS, CountData, Part
from segeval.model.layout import SUBSETS, Image, Layout, Subset, Zone
from segeval.model.legend import Legend
from segeval.model.markers import NO_ZONE, pixel_account
from segeval.model.provenance import IN_MEMORY
from segeval.model.regrouping import grouped, selected
from segeval.model.scores import ScoreCounts, score_data_of
from segeval.model.side_by_side import side_by_side
from segeval.model.spatial import describe_widths
from segeval.model.table import Table, code_array
from segeval.notes import as_texts
from segeval.options.analysis import By
from segeval.options.reading import Grouping
from segeval.text import listing, plural

if TYPE_CHECKING:
    import xarray as xr


_MOST_CLASSES_IN_HTML = 20

_MARGINS = ("all", "total")


@dataclass(frozen=True, repr=False)
class Counts:
    """How often each class was predicted as each other, by map, grain, image, tile and zone.

    `segeval.count`, `segeval.load` and `Counts.from_matrix` make them. Add them with `a + b` or
    `sum(...)` to join batches or scenes. Each image keeps its own counts in the sum.
    """

    _data: CountData

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike,
        *,
        rows: Literal["reference", "predicted"],
        classes: Sequence[int] | None = None,
        names: Sequence[str] | None = None,
    ) -> Counts:
        """Make counts from a confusion matrix of pixels, sample points, areas or proportions.

        Args:
            matrix: A square table with no totals. A DataFrame or DataArray is read by its labels.
            rows: Whether the rows are the `"reference"` or the `"predicted"` classes. The wrong one
                gives wrong scores, so there is no default.
            classes: The code of each row and column. By default they are 0, 1, 2 and so on.
            names: The name of each row and column.
        """
        return cls(matrix_data(matrix, rows, classes, names))

    @classmethod
    def side_by_side(cls, runs: Mapping[str, Counts]) -> Counts:
        """Join maps that were counted separately against one reference, so as to compare them.

        Args:
            runs: Counts by the name that their map is to have, such as `{"old": a, "new": b}`. If
                some counts have several maps, those get names such as `old/unet`.

        Raises:
            InputError: If they did not score the same pixels of the same reference.
        """
        if not isinstance(runs, Mapping):
            raise InputError("side_by_side takes counts by name, as in {'old': a, 'new': b}.")
        return cls(side_by_side({str(name): data_of(own) for name, own in runs.items()}))

    @property
    def maps(self) -> tuple[str, ...]:
        """The names of the predicted maps."""
        return self._data.maps

    @property
    def grains(self) -> tuple[int, ...]:
        """The grains that were counted, in pixels. Grain 1 is the full resolution."""
        return self._data.grains

    @property
    def classes(self) -> tuple[int, ...]:
        """The class codes, ascending."""
        return self._data.classes

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self._data.names

    @property
    def legend(self) -> Legend:
        """The classes' names and colours, and the rules for means."""
        return self._data.legend

    @property
    def notes(self) -> tuple[str, ...]:
        """The warnings about the inputs."""
        return as_texts(self._data.all_notes)

    @property
    def scores(self) -> Mapping[str, ScoreCounts]:
        """Score counts for the maps that have them, by the map's name."""
        return {name: ScoreCounts(scores) for name, scores in self._data.scores.items()}

    @property
    def tile(self) -> int | None:
        """The side of a tile in pixels, or None if the images were not cut into tiles."""
        return self._data.layout.tile

    @property
    def images(self) -> tuple[str, ...]:
        """The name of each image, or of each file of a mosaic."""
        return self._data.layout.image_names

    @property
    def zones(self) -> tuple[Zone, ...]:
        """The name or code of each zone."""
        return self._data.layout.zones

    @property
    def groups(self) -> tuple[str, ...]:
        """The name of each group of images."""
        return self._data.layout.groups

    @property
    def widths(self) -> dict[str, float | list[float]]:
        """The sizes that `erode`, `tolerance`, `boundary` and `objects` used, by keyword."""
        return self._data.widths

    @property
    def pixels(self) -> dict[str, int]:
        """The reference's pixels: the total, those scored, and those left out for each reason.

        All maps are scored on the same pixels. With several grains, these are of the finest.
        """
        return dict(self._data.pixels)

    def matrix(
        self,
        by: Subset | None = None,
        *,
        weight: Literal["pixels", "area"] = "pixels",
        tolerant: bool = False,
    ) -> xr.DataArray:
        """The confusion matrix, with the dimensions `reference` and `predicted`.

        Args:
            by: `"zone"` or `"group"`, for a matrix of each. By default all pixels are pooled.
            weight: `"pixels"` to count pixels, or `"area"` for hectares.
            tolerant: Whether a pixel is right if its class is predicted nearby. That needs counts
                that were made with a `tolerance`.
        """
        if tolerant:
            if "tolerance" not in self._data.spatial.measures:
                raise InputError("These counts have no tolerant matrix. Count with tolerance=R.")
            return Counts(self._data.as_tolerant()).matrix(by, weight=weight)
        check_choice("by", by, None, *SUBSETS)
        check_choice("weight", weight, "pixels", "area")
        if by is not None:
            import xarray as xr

            labels = self._data.layout.units(by).labels
            parts = (Counts(self._data.within(by, number)) for number in range(len(labels)))
            matrices = [part.matrix(weight=weight) for part in parts]
            return xr.concat(matrices, by).assign_coords({by: list(labels)})
        if weight == "area" and not self._data.has_area:
            raise InputError("Hectares need a reference with a CRS, and this one has none.")
        name = "area_ha" if weight == "area" else "count"
        return self._labelled(name, slice(-1), "reference", "predicted")

    def unclassified(self) -> xr.DataArray:
        """For each reference class, the scored pixels that were predicted as no class."""
        return self._labelled("unclassified", -1, "reference")

    def merge_tiles(self, factor: int) -> Counts:
        """The same counts in tiles that are `factor` times as wide and as high."""
        return Counts(replace(self._data, layout=self._data.layout.with_larger_tiles(factor)))

    def select(
        self,
        *,
        map: str | None = None,
        grain: int | None = None,
        image: str | int | Iterable[str | int] | None = None,
        zone: Zone | Iterable[Zone] | None = None,
        group: str | int | Iterable[str | int] | None = None,
    ) -> Counts:
        """The counts of one map or grain, or of one or more images, zones or groups by name."""
        units: dict[By, Any] = {"image": image, "zone": zone, "group": group}
        wanted = {by: names for by, names in units.items() if names is not None}
        data = self._data.select(map, grain)
        return Counts(selected(data, wanted) if wanted else data)

    def with_groups(self, group: Grouping) -> Counts:
        """These counts with their images in groups, such as sites or patients.

        Args:
            group: `"folder"` for each image's sub-folder, the name of a column in the table of
                pairs, a dict of groups by image, or a list with the group of each image.
        """
        data = replace(self._data, layout=grouped(self._data.layout, group))
        return Counts(data.with_options(group=group if isinstance(group, str) else IN_MEMORY))

    def with_scores(self, scores: ScoreCounts, *, map: str | None = None) -> Counts:
        """These counts with a model's scores added, so that the metrics include AUPRC.

        Args:
            scores: The result of `count_scores`.
            map: The name of the map that the scores belong to. By default it is the first.
        """
        return Counts(self._data.with_scores(score_data_of(scores), map))

    def __add__(self, other: Counts) -> Counts:
        return Counts(self._data + other._data) if isinstance(other, Counts) else NotImplemented

    def __radd__(self, other: Literal[0]) -> Counts:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        facts = "".join(f"\n  {label:<8}{text}" for label, text in self._facts().items())
        return f"<segeval.Counts>{facts}"

    def _repr_html_(self) -> str:
        def row(head: str, cells: Sequence[object], tag: str = "td") -> str:
            texts = "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)
            return f"<tr><th>{escape(head)}</th>{texts}</tr>"

        facts = "".join(row(label, [text]) for label, text in self._facts().items())
        html = f"<strong>segeval.Counts</strong><table>{facts}</table>"
        if len(self.classes) <= _MOST_CLASSES_IN_HTML and not self._data.is_multilabel:
            lines = zip(self.names, self._data.matrix().tolist(), strict=True)
            html += (
                f"<table><caption>{escape(self.maps[0])}</caption>"
                + row("reference ↓ predicted →", [*self.names, "unclassified"], "th")
                + "".join(row(name, [f"{cell:,}" for cell in line]) for name, line in lines)
                + "</table>"
            )
        return html + "".join(f"<p><em>Note:</em> {escape(note)}</p>" for note in self.notes)

    def _facts(self) -> dict[str, str]:
        units = [plural(self._data.layout.image_count, "image")]
        if self.tile:
            tiles = plural(len(self._data.layout.units("tile")), "tile")
            units.append(f"{tiles} of {self.tile} pixels")
        if self.zones:
            units.append(plural(len(self.zones), "zone"))
        if self.groups:
            units.append(plural(len(self.groups), "group"))
        facts = {
            "maps": listing(self.maps),
            "classes": f"{len(self.classes):,}: {listing(self.names)}",
            "pixels": f"{self.pixels['scored']:,} scored of {self.pixels['total']:,}",
            "units": ", ".join(units),
            "grains": listing(self.grains) if self.grains != (1,) else "",
            "scores": listing(self.scores),
            "widths": describe_widths(self.widths),
        }
        return {label: text for label, text in facts.items() if text}

    def _labelled(self, name: str, columns: int | slice, *dims: str) -> xr.DataArray:
        import xarray as xr

        coords: dict[str, Any] = {dim: code_array(self.classes) for dim in dims}
        coords |= {f"{dim}_name": (dim, list(self.names)) for dim in dims}

        if self._data.is_multilabel:
            raise InputError(
                "Classes that may overlap have no matrix. Use segeval.metrics for the scores of "
                "each class."
            )

        def dataset(map: int, grain: int) -> xr.Dataset:
            cells = self._data.matrix(map, grain, in_hectares=name == "area_ha")
            return xr.Dataset({name: (dims, cells[:, columns])}, coords)

        return self._data.for_each_map_and_grain(dataset)[name]


def data_of(counts: Counts, *, allow_empty: bool = False) -> CountData:
    """What a user's counts hold. Raise if they are something else, or have no scored pixel."""
    if not isinstance(counts, Counts):
        found = type(counts).__name__
        advice = " Pass its .counts." if found == "Evaluation" else ""
        raise InputError(
            f"Expected the Counts from segeval.count or segeval.load, not {found}.{advice}"
        )
    data = counts._data  # noqa: SLF001
    if not allow_empty and data.table.keys["reference"].max(initial=-1) < 0:
        raise InputError(f"Nothing is left to score. {pixel_account(data.pixels)}")
    return data


def matrix_data(
    matrix: ArrayLike, rows: str, classes: Sequence[int] | None, names: Sequence[str] | None
) -> CountData:
    """The matrix as the counts of one image. The arguments are those of `Counts.from_matrix`."""
    check_choice("rows", rows, "reference", "predicted")
    matrix, axis_codes, axis_names = _by_labels(matrix, rows)
    classes = axis_codes if classes is None else classes
    names = axis_names if names is None else names
    cells = _checked_cells(matrix)
    codes = tuple(range(len(cells))) if classes is None else tuple(map(int, classes))
    for what, labels in (("classes", codes), ("names", codes if names is None else names)):
        if len(labels) != len(cells) or len(set(labels)) != len(cells):
            raise InputError(
                f"A matrix of {len(cells)} rows needs {len(cells)} distinct {what}, one for each "
                "row."
            )
    cells = cells if rows == "reference" else cells.T
    reference, predicted = np.nonzero(cells)
    places = 0, 0, 0, 0, 0, NO_ZONE, reference, predicted
    keys: dict[str, Any] = dict(zip(KEYS, places, strict=True))
    table = Table({}, {"count": cells[reference, predicted]}).with_keys(**keys)
    layout = Layout((Image("matrix", Grid((1, 1))),))
    legend = Legend({} if names is None else dict(zip(codes, map(str, names), strict=True)))
    part = Part(table, codes, ("map",), layout)
    return CountData(part.maps, (1,), tuple(sorted(codes)), legend, layout, (part,))


def _by_labels(matrix: Any, rows: str) -> tuple[ArrayLike, list[int] | None, list[str] | None]:
    """The cells with both axes in one order, and their codes or names, if the matrix has labels."""
    if getattr(matrix, "ndim", None) != 2 or not hasattr(matrix, "loc"):
        return matrix, None, None
    frame = matrix.to_pandas() if hasattr(matrix, "to_pandas") else matrix
    if frame.index.name in {"reference", "predicted"} - {rows}:
        raise InputError(
            f"The matrix's rows are labelled '{frame.index.name}', not '{rows}'. Pass "
            f"rows='{frame.index.name}'."
        )
    if all(len(axis) and str(axis[-1]).casefold() in _MARGINS for axis in frame.axes):
        frame = frame.iloc[:-1, :-1]
    axes = [axis.tolist() for axis in frame.axes if type(axis).__name__ != "RangeIndex"]
    labels = list(dict.fromkeys(label for axis in axes for label in axis))
    if len(axes) == 2:
        if any(len(set(axis)) < len(axis) for axis in axes):
            raise InputError("The matrix must name each class once on each axis.")
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InputError(
                "The matrix's axes mix codes and names, so they cannot be matched. Label both in "
                "the same way."
            )
        frame = frame.reindex(index=labels, columns=labels, fill_value=0)
    if labels and all(not isinstance(label, str) and label == int(label) for label in labels):
        return frame.to_numpy(), list(map(int, labels)), None
    return frame.to_numpy(), None, list(map(str, labels)) or None


def _checked_cells(matrix: ArrayLike) -> Column:
    try:
        cells = np.asarray(matrix)
        cells = cells if cells.dtype.kind in "iu" else cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("A confusion matrix must be a square table of numbers.") from error
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1]:
        size = " × ".join(map(str, cells.shape))
        raise InputError(f"A confusion matrix must be square, and this one is {size}.")
    for fault, bad in (("not a number", ~np.isfinite(cells)), ("negative", cells < 0)):
        if bad.any():
            row, col = np.argwhere(bad)[0]
            raise InputError(
                f"The matrix cell in row {row + 1}, column {col + 1} is {fault}: {cells[row, col]}."
            )
    if not cells.any():
        raise InputError("The confusion matrix holds nothing but zeros.")
    whole = (cells == np.round(cells)).all() and cells.sum(dtype=np.float64) < 2**63
    return cells.astype(np.int64 if whole else np.float64)
