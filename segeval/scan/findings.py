"""What a scan notices besides its counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.legends.load import Preset, recoding_names
from segeval.inputs.decoder import (
    MOST_CODES,
    Codebook,
    too_many_codes,
)
from segeval.inputs.scene import Layer
from segeval.notes import Note, one_of_each_kind
from segeval.text import listing, plural

UnknownCode = tuple[str, str, str]  # file, role, what is wrong with the value

_IDS_KEPT = 2048


@dataclass
class Findings:
    """Each task gathers its own, to be joined at the end.

    Attributes:
        unknown: Pixels that would be scored, but whose value is no class.
        values: The distinct values so far in each raster whose type allows too many.
        on_files: Notes on single files, such as that alpha hid a pixel.
        lost: Pixels that one map has, but that go unscored because another map lacks them.
        blank: Pixels of scores in which every band is 0.
        eroded: The classes that lost pixels to erosion.
        overlaps: For each raster in which classes overlap, the codes of some that do.
        ids: For each layer of ids, by its position, the lowest and the highest that it has. With
            a divisor, one stands for each class.
        blank_shapes: For each drawn layer, the file and the entry of shapes that cover no pixel.
    """

    unknown: Counter[UnknownCode] = field(default_factory=Counter)
    values: dict[str, set[float]] = field(default_factory=dict)
    on_files: set[Note] = field(default_factory=set)
    lost: int = 0
    blank: int = 0
    eroded: set[int] = field(default_factory=set)
    overlaps: dict[str, list[int]] = field(default_factory=dict)
    ids: dict[int, Column] = field(default_factory=dict)
    blank_shapes: dict[int, set[tuple[str, str]]] = field(default_factory=dict)

    @property
    def name_files(self) -> bool:
        return bool(self.unknown or self.on_files)

    def add_values(self, name: str, values: set[float]) -> None:
        self.values.setdefault(name, set()).update(values)
        if len(self.values[name]) > MOST_CODES:
            raise too_many_codes(name)

    def add_ids(self, position: int, ids: Column) -> None:
        every = np.union1d(self.ids.get(position, ids), ids)
        self.ids[position] = np.delete(every, np.s_[_IDS_KEPT:-_IDS_KEPT])

    def add_unknown(self, layer: Layer, book: Codebook, pixels: Column) -> None:
        """Record the values that are no class, given the number of pixels with each index."""
        for index, fault in book.unknown.items():
            if pixels[index]:
                self.unknown[layer.raster.name, layer.decoder.role, fault] += int(pixels[index])

    def absorb(self, other: Findings) -> None:
        self.unknown.update(other.unknown)
        self.on_files |= other.on_files
        self.lost += other.lost
        self.blank += other.blank
        self.eroded |= other.eroded
        self.overlaps = other.overlaps | self.overlaps
        for name, values in other.values.items():
            self.add_values(name, values)
        for position, ids in other.ids.items():
            self.add_ids(position, ids)
        for position, shapes in other.blank_shapes.items():
            self.blank_shapes.setdefault(position, set()).update(shapes)

    def refuse_unknown_codes(self, preset: Preset) -> None:
        """Raise if a pixel that would be scored has a value that is no class."""
        if not self.unknown:
            return
        name, role, _ = min(self.unknown)
        found = [(n, key[2]) for key, n in self.unknown.items() if key[:2] == (name, role)]
        faults = [f"{plural(n, 'pixel')} of {text}" for n, text in sorted(found, reverse=True)]
        more = f"; and {plural(len(faults) - 3, 'more such value')}" if len(faults) > 3 else ""
        said = f"{name} has {'; '.join(faults[:3])}{more}."
        if others := sorted({file for file, _, _ in self.unknown} - {name}):
            files = plural(len(others), "other file")
            said += f" There are also values with no class in {files}: {listing(others)}."
        said += (
            " If a value is a class, add it to the --legend. If it marks unlabelled pixels, give "
            f"it to --ignore. If it stands for another code, give --{role}-recode OLD=NEW"
        )
        built_in = [coding for coding in recoding_names() if coding.startswith(f"{preset.name}-")]
        raise InputError(
            said + (f" (built in: {listing([*built_in, 'none'])})." if built_in else ".")
        )

    def notes(self) -> Iterator[Note]:
        yield from one_of_each_kind(sorted(self.on_files))
        for _, shapes in sorted(self.blank_shapes.items()):
            text = (
                f"The scores leave out {plural(len(shapes), 'shape')} too small or too far outside "
                f"the image to cover a pixel. One is {', '.join(min(shapes))}."
            )
            yield Note("shapes with no pixel", text)
        if self.lost:
            text = (
                "The maps are scored on the pixels valid in all of them. "
                "That leaves out {pixels} that only some maps have."
            )
            yield Note("pixels in only some maps", text, pixels=self.lost)
