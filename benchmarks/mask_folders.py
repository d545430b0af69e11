"""Folders of synthetic PNG masks, written once and then cached."""

import numpy as np
import rasterio

from benchmarks.patches import classify, disturb, smooth_field

_SIDES = ("reference", "predicted")
_CLASSES_IN_AN_IMAGE = 12


def mask_folders(setting, images, shape, classes):
    """Each pair is its own window on one patchy scene, with its own choice of classes."""

    def build(folder):
        random, sigma = np.random.default_rng(0), shape[0] / 16
        field = smooth_field(random, (3 * shape[0], 3 * shape[1]), sigma)
        shares = np.full(_CLASSES_IN_AN_IMAGE, 1 / _CLASSES_IN_AN_IMAGE)
        scenes = [classify(f, shares) for f in (field, disturb(random, field, sigma / 2, 0.995))]
        dtype = np.min_scalar_type(classes - 1)
        for side in _SIDES:
            (folder / side).mkdir()
        for image in range(images):
            codes = random.choice(classes, _CLASSES_IN_AN_IMAGE, replace=False).astype(dtype)
            top, left = random.integers(2 * np.array(shape))
            for side, scene in zip(_SIDES, scenes, strict=True):
                path = folder / side / f"{image:05}.png"
                with rasterio.open(path, "w", "PNG", *shape[::-1], 1, dtype=dtype) as mask:
                    mask.write(codes[scene[top : top + shape[0], left : left + shape[1]]], 1)

    folder = setting.cached(f"masks-{images}-{shape[1]}x{shape[0]}-{classes}", build)
    return [folder / side for side in _SIDES]
