"""YOLO's labels for segmentation: a text file for each image, with a polygon on each line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segeval.errors import FileError, InputError, require
from segeval.formats.annotations import (
    AnnotatedImage,
    Annotation,
    AnnotationSet,
    fault,
    no_area_notes,
    read_bytes,
)
from segeval.formats.outlines import Outlines
from segeval.formats.tables.sheets import decode
from segeval.notes import Note

TOOL = "YOLO"
NAME_LISTS = ("classes.txt", "obj.names")
_SLACK = 0.25  # by which a vertex may lie beyond the frame, as a share of it


def may_be_a_list(file: str) -> bool:
    """Exports have lists of classes and of images beside the labels, and files to read first."""
    name = file.rpartition("/")[2].lower()
    return bool(re.fullmatch(r"(classes|labels|train|val|valid|test|license|readme.*)\.txt", name))


def looks_like_labels(content: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*(\d+(\.0*)?([ \t]+-?[\d.e-]+){4}|$)", content))


def read_yolo(files: Iterable[tuple[str, str, bytes]], path: str) -> AnnotationSet:
    """Each file's content comes after its name in the folder, and its name in messages."""
    images, no_area = {}, list[str]()
    for file, name, content in files:
        images[file] = AnnotatedImage(name, list(_annotations(_text(content, name), name, no_area)))
    _check_scores(images.values())
    names, source = _class_names(Path(os.path.abspath(path)))
    notes = no_area_notes(path, no_area)
    for image in images.values() if names else ():
        for own in image.annotations:
            if own.label not in names:
                raise fault(
                    image.name,
                    own.entry,
                    f"it has the class {own.label}, which {source} lacks. Add its name there, "
                    "or correct the line.",
                )
    if names:
        notes.append(Note("class names", f"The classes of {path} have their names from {source}."))
    return AnnotationSet(path, TOOL, images, _outlines, names=names, first_label=0, notes=notes)


def _check_scores(images: Iterable[AnnotatedImage]) -> None:
    """Either every line ends in a confidence, or one that seems to has lost a number."""
    every = [(image, own) for image in images for own in image.annotations]
    scored = [each for each in every if each[1].score is not None]
    if 0 < len(scored) < len(every):
        odd = scored if 2 * len(scored) <= len(every) else [e for e in every if e[1].score is None]
        raise fault(
            odd[0][0].name,
            odd[0][1].entry,
            "it has an odd number of coordinates. Each corner needs an x and a y, and either every "
            "line ends in a confidence or none does.",
        )


def _text(content: bytes, name: str) -> str:
    if content.isascii() and b"\0" not in content:
        return content.decode()
    if (text := decode(content, name, [])) is None:
        raise FileError(
            f"Cannot read {name}: it is not a text file. Save it as UTF-8 text, or move it away "
            "from the labels."
        )
    return str(text)


def _annotations(text: str, name: str, no_area: list[str]) -> Iterator[Annotation]:
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.split()):
            continue
        entry = f"line {number}"
        try:
            label, *numbers = map(float, words)
        except ValueError:
            raise fault(
                name,
                entry,
                "it is not a class and its coordinates, as YOLO has them. Correct the line, or "
                "remove it.",
            ) from None
        score = numbers.pop() if len(numbers) % 2 else None  # a prediction ends in its confidence
        points = np.array(numbers).reshape(-1, 2)
        if not (0 <= label < 2**31 and label.is_integer()):
            raise fault(
                name,
                entry,
                f"its class, {words[0]}, is not a whole number of 0 or more. Correct it.",
            )
        if len(points) == 2:
            raise fault(
                name, entry, "it is a box, and not a polygon. Export labels for segmentation."
            )
        if not (np.abs(points - 0.5) <= 0.5 + _SLACK).all():
            raise fault(
                name,
                entry,
                "its coordinates are not shares of the image, from 0 to 1. Divide each x by the "
                "image's width, and each y by its height.",
            )
        if len(points) > 2:
            yield Annotation(entry, int(label), points, score)
        else:
            no_area.append(f"{entry} of {name}")


def _outlines(image: AnnotatedImage) -> Outlines:
    return replace(Outlines.of_rings([[[own.shape]] for own in image.annotations]), are_shares=True)


def _class_names(path: Path) -> tuple[dict[int, str], str]:
    """From the nearest data.yaml or list of names, and that file's own name."""
    folders = [path, *path.parents][path.is_file() :]
    # A dataset has it beside labels/, or one further up if each split has a folder.
    depth = next((n + 3 for n, own in enumerate(folders[:3]) if own.name == "labels"), 2)
    for folder in filter(Path.is_dir, folders[:depth]):
        settings = sorted(folder.glob("*.y*ml"), key=lambda own: (own.stem != "data", own.name))
        for file in (*settings, *(folder / name for name in NAME_LISTS)):
            if file.is_file() and (names := _names_in(file, strictly=file.stem == "data")):
                return names, file.name
    return {}, ""


def _names_in(file: Path, *, strictly: bool) -> dict[int, str]:
    if file.name in NAME_LISTS:
        lines = _text(read_bytes(str(file)), file.name).rstrip().splitlines()
        return {number: line.strip() for number, line in enumerate(lines)}
    if not (strictly or re.search(rb"(?m)^names\s*:", read_bytes(str(file)))):
        return {}
    names = read_settings(file).get("names") or {}
    try:
        named = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): str(name) for number, name in named}
    except (AttributeError, ValueError):
        raise InputError(
            f"In {file.name}, 'names' is neither a list nor names by number. Write it as in names: "
            "[cat, dog]."
        ) from None


def read_settings(file: Path) -> Mapping[str, Any]:
    yaml = require("yaml", extra="annotations", purpose=f"Reading {file.name}")
    try:
        # Every value stays text, or a class named "no" would be False.
        settings = yaml.load(_text(read_bytes(str(file)), file.name), yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise FileError(
            f"Cannot read {file.name}: it is not valid YAML ({cause}). Correct it there."
        ) from None
    return settings if isinstance(settings, Mapping) else {}


def photo_folder(path: str) -> str | None:
    """A dataset has images/ wherever it has labels/."""
    before, labels, after = f"{os.path.abspath(path)}{os.sep}".rpartition(f"{os.sep}labels{os.sep}")
    folder = f"{before}{os.sep}images{os.sep}{after}"
    return folder if labels and os.path.isdir(folder) else None
