"""NRRD files, and 3D Slicer's segmentations among them. pynrrd reads their headers."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from segeval.errors import InputError, require
from segeval.formats.base import Raster, Segment
from segeval.formats.volumes import Compression, Storage, data_file, describing, opened, volume
from segeval.model.legend import hex_colour
from segeval.paths import absolute, shown

_COMPRESSIONS: dict[str, Compression] = {
    "raw": None,
    **dict.fromkeys(["gzip", "gz"], "gzip"),
    **dict.fromkeys(["bzip2", "bz2"], "bzip2"),
}
_BITS = {"char": 8, "short": 16, "long": 64, "int": 32}  # in the order to look for them
_OF_SPACE = ("domain", "space", "???", "none")


def _describe(source: str) -> Raster:
    nrrd = require("nrrd", extra="volumes", purpose="Reading NRRD")
    name, path = shown(source), absolute(source)
    with opened(Storage(path, np.dtype(np.uint8)), name) as file:
        lines = list(iter(lambda: file.readline(2**20).rstrip(b"\r\n"), b""))
        start = file.tell()
    try:  # given bytes, pynrrd would drop every letter of a name that is not ASCII
        header = nrrd.read_header(line.decode("utf-8", "replace") for line in lines)
    except nrrd.NRRDError as error:
        raise ValueError(error) from None
    header = {key if "_" in key else key.replace(" ", ""): own for key, own in header.items()}
    if header["encoding"] not in _COMPRESSIONS or header.get("lineskip") or _skip(header) < 0:
        raise InputError(
            f"{name} stores its voxels as text, or after a header of another format. "
            "Save it with the encoding raw or gzip."
        )
    sizes, axes = header["sizes"].tolist(), _axes_of_space(header)
    others = [axis for axis in range(len(sizes)) if axis not in axes and sizes[axis] > 1]
    if len(others) > 1 or any(min(axes) < axis < max(axes) for axis in others):
        raise InputError(
            f"{name} has the shape {tuple(sizes)}. A volume has three axes, and at most one more "
            "for its classes, which comes first or last. Save each volume as a file."
        )
    if "datafile" in header:
        path, start = data_file(source, header["datafile"]), 0
    storage = Storage(
        path,
        _type(header),
        _COMPRESSIONS[header["encoding"]],
        start,
        _skip(header),
        bands=math.prod(sizes[axis] for axis in others),
        is_interleaved=any(axis < min(axes) for axis in others),
    )
    steps = origin = None
    if "spacedirections" in header:
        steps = np.array([header["spacedirections"][axis] for axis in axes], float).T[:3]
        signs = _toward_ras(header.get("space", "LPS"))[: len(steps)]
        steps, origin = (
            steps * signs[:, None],
            np.resize(header.get("spaceorigin", 0), len(signs)) * signs,
        )
    elif "spacings" in header:
        steps = np.diag(header["spacings"][axes])
    return volume(
        source,
        "NRRD",
        storage,
        [sizes[axis] for axis in axes],
        steps=steps,
        origin=origin,
        unit=next(filter(None, header.get("spaceunits", header.get("units", []))), "mm"),
        segments=tuple(_segments(header)),
    )


def _skip(header: Mapping[str, Any]) -> int:
    return int(header.get("byteskip", 0))


def _axes_of_space(header: Mapping[str, Any]) -> list[int]:
    if "spacedirections" in header:
        ways = enumerate(header["spacedirections"])
        return [axis for axis, way in ways if way is not None and np.isfinite(way).all()][:3]
    kinds = header.get("kinds") or ["domain"] * len(header["sizes"])
    return [axis for axis, kind in enumerate(kinds) if kind in _OF_SPACE][:3]


def _type(header: Mapping[str, Any]) -> np.dtype[Any]:
    """NRRD spells its types as C does, in several ways each."""
    words, order = header["type"], ">" if header.get("endian") == "big" else "<"
    if words in ("float", "double"):
        return np.dtype(f"{order}f{4 if words == 'float' else 8}")
    stated = re.search(r"\d+", words)
    bits = int(stated[0]) if stated else next(n for word, n in _BITS.items() if word in words)
    return np.dtype(f"{order}{'u' if words.startswith('u') else 'i'}{bits // 8}")


def _toward_ras(space: str) -> Any:
    letters = "".join(word[0] for word in space.split("-")) if "-" in space else space
    return np.array({"RAS": [1, 1, 1], "LAS": [-1, 1, 1]}.get(letters.upper()[:3], [-1, -1, 1]))


def _segments(header: Mapping[str, Any]) -> Iterator[Segment]:
    """Before Slicer 4.11 each segment had a layer of its own, and stated no value."""
    found = (re.fullmatch(r"Segment(\d+)_ID", key) for key in header)
    for number in sorted(int(each[1]) for each in found if each):
        start = f"Segment{number}_"
        own = {key.removeprefix(start): header[key] for key in header if key.startswith(start)}
        colour = [255 * float(share) for share in own.get("Color", "").split()]
        yield Segment(
            own.get("Name") or own["ID"],
            band=int(own.get("Layer", number)) + 1,
            value=int(own["LabelValue"]) if "LabelValue" in own else None,
            colour=hex_colour(colour) if colour else "",
        )


describe = describing(_describe, "NRRD")
