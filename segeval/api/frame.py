"""Joining sample points to their map classes and strata, and sizing the strata."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segeval.api.counting import count_maps
from segeval.area import SQUARE_METRES_PER_HECTARE
from segeval.errors import InputError
from segeval.grid import Floats
from segeval.legend import Legend
from segeval.read import gdal
from segeval.read.inputs import open_inputs, resolve_legend
from segeval.read.layers import labels_to_codes
from segeval.read.legends import load_recoding, parse_code
from segeval.read.options import Options, Source
from segeval.read.samples import Samples
from segeval.read.sources import name_maps
from segeval.scan.execution import Execution
from segeval.scan.points import classes_at
from segeval.stats.scored import Scored, Weight
from segeval.stats.survey import Strata, Survey
from segeval.table import OUTSIDE, Table
from segeval.text import listing, plural

Sizes = Sequence[float] | Mapping[Any, float]

_LEFT_OUT = {
    "reference_nodata": "with no label",
    "ignored": "with an ignored label",
    "outside": "outside the map",
    "predicted_nodata": "on nodata in the map",
}


@dataclass
class Frame:
    """The samples, as each in turn gets its map class, its stratum and its reference class."""

    samples: Samples
    options: Options
    design: str
    name: str = "map"
    legend: Legend = field(default_factory=Legend)
    predicted: list[int | None] = field(default_factory=list)
    outside: list[bool] = field(default_factory=list)
    zones: list[Any] | None = None
    # The map's pixels, and its hectares if it has a CRS, by class or by zone.
    pixels: dict[Any, float] = field(default_factory=dict)
    hectares: dict[Any, float] = field(default_factory=dict)
    by_area: bool = False
    map_classes: tuple[int, ...] = ()
    account: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def read_predicted_field(self) -> None:
        self.legend = resolve_legend(self.options).legend
        labels = [
            label for key in ("--field", "predicted_field") for label in self.samples.fields[key]
        ]
        names = sorted({_stratum_key(label) for label in labels if label is not None}, key=str)
        if not self.legend.names and all(isinstance(name, str) for name in names):
            self.legend = replace(self.legend, names=dict(enumerate(map(str, names))))
        codes = self._codes("predicted_field", "predicted")
        self.predicted = [None if code in self.legend.ignore else code for code in codes]
        self.outside = [False] * len(codes)

    def read_map(
        self, predicted: Source, options: Options, execution: Execution, weight: Weight
    ) -> None:
        maps, samples = name_maps(predicted), self.samples
        self.name, source = next(iter(maps.items()))
        # Counted against itself, the map gives the size of each class and of each zone.
        recode = options.predicted_recode or resolve_legend(options).predicted_recode
        own = {"nodata": options.predicted_nodata, "recode": recode, "band": options.predicted_band}
        both: dict[str, Any] = {
            f"{side}_{k}": v for side in ("reference", "predicted") for k, v in own.items()
        }
        options = replace(options, **both)
        with gdal.reading():
            inputs = open_inputs(source, maps, options)
            scene, grid = inputs.scenes[0], inputs.scenes[0].image.grid
            if len(maps) > 1 or inputs.many:
                raise InputError(
                    "An estimate takes one map, as one raster. A VRT joins tiles into one."
                )
            if grid.crs and not samples.crs:
                raise InputError(
                    f"{samples.name} has no CRS. Pass --crs: the map's is {grid.crs_name}."
                )
            if samples.crs and not grid.transform:
                raise InputError(
                    f"{scene.reference.raster.name} has no georeferencing to place the points by."
                )
            self.predicted, markers = classes_at(
                scene.reference, grid, samples.x, samples.y, samples.crs
            )
            if scene.zones:
                self.zones = classes_at(scene.zones, grid, samples.x, samples.y, samples.crs).codes
        self.outside = (markers == OUTSIDE).tolist()
        if all(self.outside):
            raise InputError(
                f"No point of {samples.name} lies on the map, which covers {grid.describe_extent()}. "
                f"The first is at x {samples.x[0]:.9g}, y {samples.y[0]:.9g}. Check --crs, and the axes' order."
            )
        counts = count_maps(source, maps, options, execution)
        self.legend, self.map_classes, self.by_area = (
            inputs.legend,
            counts.classes,
            weight == "area",
        )
        self.notes += [n.replace("--reference-", "--predicted-") for n in counts.notes]
        keys: Sequence[Any] = counts.zones or counts.classes
        rows = Scored.of(counts, weight=weight).rows.summed("zone" if counts.zones else "reference")
        (position,) = rows.keys.values()
        if position.min() < 0:
            raise InputError(
                f"The strata leave out {plural(int(rows['count'][0]), 'pixel')} of the map. Each needs a stratum."
            )
        self.pixels = {keys[at]: float(n) for at, n in zip(position, rows["count"], strict=True)}
        if "area" in rows.amounts:
            self.hectares = dict(
                zip(self.pixels, rows["area"] / SQUARE_METRES_PER_HECTARE, strict=True)
            )
        if self.zones is not None:
            self.zones = [
                code
                if code in self.pixels and not inputs.zones_are_listed
                else inputs.zone_names.get(code)
                for code in self.zones
            ]
        merged = Counter(load_recoding(recode).pairs.values())
        kept = load_recoding(recode).pairs.keys()
        merges = any(n + (code not in kept) > 1 for code, n in merged.items()) or options.binary
        if (
            merges
            and self.design == "stratified"
            and self.zones is None
            and "--strata-field" not in samples.fields
        ):
            self.notes.append(
                "The strata are the map's classes after recoding. If the sample was drawn by the "
                "classes as stored, pass the map as --strata too."
            )

    def survey(self, sizes: Sizes | None) -> Survey:
        reference = self._codes("--field", "reference")
        kept = self._sort_out(reference)
        known = {code for index in kept for code in (reference[index], self.predicted[index])}
        declared = resolve_legend(self.options).legend.classes
        if declared and (strays := known - set(declared)):
            raise InputError(
                f"{self.samples.name} has the labels {listing(strays)}, which the legend lacks."
            )
        classes = tuple(
            sorted({code for code in known if code is not None}.union(self.map_classes, declared))
        )
        if self.map_classes and (unmapped := sorted(set(classes) - set(self.map_classes))):
            self.notes.append(
                f"The samples have labels that the map never uses: {listing(unmapped)}."
            )
        strata, stratum = self._strata(kept, classes, sizes)
        position = {code: index for index, code in enumerate(classes)}
        keys = {
            "stratum": np.array(stratum),
            "reference": np.array([position[reference[index]] for index in kept]),
            "predicted": np.array([position[self.predicted[index]] for index in kept]),
        }
        cells = Table(keys, {"count": np.ones(len(kept), np.int64)}).summed()
        return Survey(cells, strata, classes, self.legend)

    def _codes(self, key: str, role: str) -> list[int | None]:
        """Typed labels after the same steps as pixels: recode, ignore, binary."""
        pairs = load_recoding(self.options.side(role).recode).pairs
        codes = labels_to_codes(self.samples.fields[key], self.legend, self.samples.name)
        codes = [None if code is None else pairs.get(code, code) for code in codes]
        stays = {None, *self.legend.ignore}
        return [
            int(code != 0) if self.options.binary and code not in stays else code for code in codes
        ]

    def _sort_out(self, reference: list[int | None]) -> list[int]:
        """The points that can be scored. The others are counted, and named in a note."""
        left_out: dict[str, list[int]] = {reason: [] for reason in _LEFT_OUT}
        kept: list[int] = []
        for index, code in enumerate(reference):
            faults = (
                code is None,
                code in self.legend.ignore,
                self.outside[index],
                self.predicted[index] is None,
            )
            group = next(
                (own for own, fault in zip(left_out.values(), faults, strict=True) if fault), kept
            )
            group.append(index)
        self.account = {"total": len(reference), "scored": len(kept)}
        self.account |= {reason: len(points) for reason, points in left_out.items()}
        notes = [
            f"Left out: {plural(len(points), 'point')} {_LEFT_OUT[reason]} "
            f"(number {listing(index + 1 for index in points)} in {self.samples.name})."
            for reason, points in left_out.items()
            if points
        ]
        if not kept:
            raise InputError(f"Nothing is left to score. {' '.join(notes)}")
        self.notes += notes
        return kept

    def _strata(
        self, kept: list[int], classes: tuple[int, ...], sizes: Sizes | None
    ) -> tuple[Strata, list[int]]:
        """The strata, and the position among them of each point that is kept."""
        typed = self.samples.fields.get("--strata-field")
        pixels, hectares, labels = self.pixels, self.hectares, self.zones or self.predicted
        keys: Sequence[Any] = list(pixels) if self.zones else classes
        if self.design == "simple":
            keys, labels = ["all"], ["all"] * len(labels)
            pixels = {"all": sum(pixels.values()) or 1.0}
            hectares = hectares and {"all": sum(hectares.values())}
        elif typed is not None:
            labels = [label if label is None else _stratum_key(label) for label in typed]
            keys = sorted(
                {labels[index] for index in kept} - {None}, key=lambda k: (isinstance(k, str), k)
            )
            pixels = {}
        if lost := [index + 1 for index in kept if labels[index] is None]:
            raise InputError(f"Point number {listing(lost)} in {self.samples.name} has no stratum.")
        by_class = self.design != "simple" and typed is None and not self.zones
        legend = self.legend if by_class else Legend()
        area = np.array([hectares.get(key, 0.0) for key in keys]) if hectares else None
        if sizes is not None:
            population = sizes_for(sizes, keys, legend)
            area = (
                population / (population.sum() or 1) * sum(self.hectares.values())
                if hectares
                else None
            )
        elif pixels:
            population = np.array([pixels.get(key, 0.0) for key in keys])
        else:
            raise InputError(
                "These strata are not the map's, so they need their sizes: pass --strata-sizes."
            )
        names = [legend.name(key) if isinstance(key, int) else key for key in keys]
        weights = area if self.by_area and area is not None else population
        position = {key: index for index, key in enumerate(keys)}
        return Strata(names, weights, population, area, by_class), [
            position[labels[index]] for index in kept
        ]


def sizes_for(sizes: Sizes, keys: Sequence[Any], legend: Legend) -> Floats:
    """The size of each stratum, from a list in their order, or by their codes or names."""
    names = [legend.name(key) if isinstance(key, int) else key for key in keys]
    if not isinstance(sizes, Mapping):
        if len(sizes) != len(keys):
            raise InputError(
                f"There are {len(sizes)} strata sizes for {len(keys)} strata: {listing(names, 12)}."
            )
        return np.array(sizes, float)
    given = {_stratum_key(key): size for key, size in sizes.items()}
    found = [
        given.pop(_stratum_key(key), given.pop(_stratum_key(name), None))
        for key, name in zip(keys, names, strict=True)
    ]
    if None in found:
        raise InputError(
            f"Stratum {listing(n for n, size in zip(names, found, strict=True) if size is None)} has no size."
        )
    if unsampled := [key for key, size in given.items() if size]:
        raise InputError(f"Stratum {listing(unsampled)} has no sample, so nothing is known of it.")
    return np.array(found, float)


def _stratum_key(label: object) -> int | str:
    try:
        return parse_code(label)
    except InputError:
        return str(label).strip()
