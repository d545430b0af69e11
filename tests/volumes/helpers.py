"""Synthetic scans, writers of them in other tools' layouts, and naive scores."""

import gzip
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

DISTANCES = ("hausdorff", "hd95", "hd95_pooled", "assd", "surface_dice")
SHAPE, SPACING = (9, 14, 18), (3.0, 1.5, 0.75)


def organs(seed, shape=SHAPE, classes=4, error=0.0, model=0):
    """Smooth patches. Those of one seed agree but for their `error`."""

    def fields(*seeds):
        noise = np.random.default_rng(seeds).normal(size=(classes, *shape))
        return ndimage.gaussian_filter(noise, (0, *[1.5] * len(shape)))

    return (fields(seed) + error * fields(seed, 1 + model)).argmax(axis=0).astype(np.uint8)


def affine_of(spacing=SPACING, origin=(-20, 11, 5)):
    return nibabel.affines.from_matvec(np.diag(spacing[::-1]), origin)


def nifti(path, labels, affine=None, kind=nibabel.Nifti1Image, **header):
    """From an array of (Z, Y, X), with any channels before those."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = kind(np.asarray(labels).T, affine_of() if affine is None else affine)
    for key, value in header.items():
        image.header[key] = value
    image.to_filename(path)
    return str(path)


def seg_nrrd(path, layers, segments, origin=(0, 0, 0)):
    """As 3D Slicer writes it. Each segment is its name, its layer and its value."""
    layers, has_layers = np.asarray(layers, np.uint8), len(layers) > 1
    lines = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {3 + has_layers}",
        "space: left-posterior-superior",
        "sizes: " + " ".join(map(str, [len(layers)] * has_layers + [*layers.shape[:0:-1]])),
        f"space directions: {'none ' * has_layers}(-1,0,0) (0,-1,0) (0,0,2)",
        f"kinds: {'list ' * has_layers}domain domain domain",
        "encoding: gzip",
        "space origin: ({},{},{})".format(*origin),
    ]
    for number, (name, layer, value) in enumerate(segments):
        facts = {"ID": f"S{number}", "Name": name, "Layer": layer, "LabelValue": value}
        lines += [f"Segment{number}_{key}:={own}" for key, own in facts.items()]
        lines.append(f"Segment{number}_Color:=1 0.2 0")
    data = gzip.compress(np.moveaxis(layers, 0, -1).tobytes())
    Path(path).write_bytes("\n".join([*lines, "", ""]).encode() + data)
    return str(path)


def naive_distances(ours, theirs, spacing, tolerance=1):
    """By SciPy's erosion and distance transform, in the order of `DISTANCES`."""
    if not (ours.any() or theirs.any()):
        return [np.nan] * 5
    if not (ours.any() and theirs.any()):
        return [np.linalg.norm(np.multiply(ours.shape, spacing))] * 4 + [0]
    ours, theirs = (mask & ~ndimage.binary_erosion(mask) for mask in (ours, theirs))
    there = ndimage.distance_transform_edt(~theirs, spacing)[ours]
    back = ndimage.distance_transform_edt(~ours, spacing)[theirs]
    both = np.concatenate([there, back])
    hd95 = max(np.percentile(there, 95), np.percentile(back, 95))
    return [both.max(), hd95, np.percentile(both, 95), both.mean(), np.mean(both <= tolerance)]


def dice(ours, theirs):
    total = ours.sum() + theirs.sum()
    return 2 * (ours & theirs).sum() / total if total else np.nan


def distances_of(dataset, prefix=""):
    """By class, and then in the order of `DISTANCES`."""
    return np.stack([dataset[prefix + name].values for name in DISTANCES], axis=-1)
