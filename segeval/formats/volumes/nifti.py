"""NIfTI-1 and NIfTI-2 files, plain or gzipped. nibabel reads their headers."""

import math

import numpy as np

from segeval.errors import InputError, require
from segeval.formats.base import Raster
from segeval.formats.gdal.access import cannot_read
from segeval.formats.volumes import Storage, describing, opened, volume
from segeval.paths import absolute, shown

_GZIP = b"\x1f\x8b"
_UNITS = {1: "m", 3: "µm"}  # by the low bits of `xyzt_units`. Many tools leave them unset.


def _describe(source: str) -> Raster:
    nibabel = require("nibabel", extra="volumes", purpose="Reading NIfTI")
    name, storage = shown(source), Storage(absolute(source), np.dtype(np.uint8))
    with opened(storage, name) as file:  # a plain file is often named .nii.gz, and the reverse
        storage = storage._replace(compression="gzip" if file.read(2) == _GZIP else None)
    with opened(storage, name) as file:
        head = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Header if head[4:7] == b"n+2" else nibabel.Nifti1Header
    if len(head) < kind.sizeof_hdr:
        raise cannot_read(name, "it is truncated, or is not a NIfTI file")
    # With its checks, nibabel would take a missing spacing for 1.
    header = kind(head[: kind.sizeof_hdr], check=False)
    if header["magic"].item() != kind.single_magic:
        raise ValueError("it does not start as a NIfTI file does")
    size, further = header.get_data_shape()[:3], header.get_data_shape()[3:]
    if sum(length > 1 for length in further) > 1:
        raise InputError(
            f"{name} has the shape {header.get_data_shape()}. A volume has three axes, and at most "
            "one more for its classes. Save each volume as a file."
        )
    slope, intercept = (float(header[key]) for key in ("scl_slope", "scl_inter"))
    has_scaling = slope != 0 and math.isfinite(slope)
    storage = storage._replace(
        dtype=header.get_data_dtype(),
        skipped=max(header.get_data_offset(), kind.single_vox_offset),
        bands=math.prod(further),
        scaling=(slope, intercept if math.isfinite(intercept) else 0) if has_scaling else (1, 0),
    )
    steps, origin = np.diag(np.abs(header["pixdim"][1 : 1 + len(size)]).astype(float)), None
    if header["sform_code"] or (header["qform_code"] and (header["pixdim"][1:4] > 0).all()):
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        affine = header.get_best_affine()
        steps, origin = affine[:3, :3], affine[:3, 3]
    unit = _UNITS.get(header["xyzt_units"].item() & 7, "mm")
    return volume(source, "NIfTI", storage, size, steps=steps, origin=origin, unit=unit)


describe = describing(_describe, "NIfTI")
