"""MetaImage files: lines of `Key = value`, and the voxels after them or in a file beside them."""

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.formats.volumes import FROM_LPS, Storage, data_file, describing, opened, volume
from segeval.paths import absolute, shown

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}


def _describe(source: str) -> Raster:
    name, path, header = shown(source), absolute(source), dict[str, str]()
    with opened(Storage(path, np.dtype(np.uint8)), name) as file:
        while "ElementDataFile" not in header:  # which is always the last
            if not (line := file.readline(2**16)):
                raise EOFError
            key, _, value = line.decode("utf-8", "replace").partition("=")
            header[key.strip()] = value.strip()
        start = file.tell()

    def is_true(*keys: str) -> bool:
        return any(header.get(key, "").lower() == "true" for key in keys)

    def numbers(*keys: str) -> Floats | None:
        return next((np.array(header[key].split(), float) for key in keys if key in header), None)

    size = list(map(int, header["DimSize"].split()))
    if len(size) > 4 or header.get("BinaryData", "").lower() == "false":
        raise InputError(
            f"{name} has over four axes, or stores its voxels as text. segeval reads neither, so "
            "save it as NIfTI or NRRD."
        )
    if header["ElementDataFile"].upper() != "LOCAL":
        path, start = data_file(source, header["ElementDataFile"]), int(header.get("HeaderSize", 0))
    order = ">" if is_true("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    channels = int(header.get("ElementNumberOfChannels", 1))
    if start < 0 or (len(size) == 4 and channels > 1):
        raise InputError(
            f"{name} has a header of unknown size, or both channels and a fourth axis. segeval "
            "reads neither, so save it as NIfTI or NRRD."
        )
    storage = Storage(
        path,
        np.dtype(order + _TYPES[header["ElementType"].removeprefix("MET_")]),
        "zlib" if is_true("CompressedData") else None,
        start,
        bands=size[3] if len(size) == 4 else channels,
        is_interleaved=channels > 1,
    )
    spacing = numbers("ElementSpacing", "ElementSize")
    ways = numbers("TransformMatrix", "Rotation", "Orientation")
    origin, axes = numbers("Offset", "Position", "Origin"), min(len(size), 3)
    steps = None
    if spacing is not None:
        ways = np.eye(len(size)) if ways is None else ways.reshape(len(size), -1)
        steps = (ways.T * spacing)[:axes, :axes] * FROM_LPS[:axes]
    if origin is not None:
        origin = origin[:axes] * FROM_LPS[:axes, 0]
    return volume(source, "MetaImage", storage, size[:3], steps=steps, origin=origin)


describe = describing(_describe, "MetaImage")
