"""PyTorch tensors, of which as little as possible is copied from an accelerator."""

import sys
from typing import Any

from segeval.formats.band_values import rule_out_labels
from segeval.model.table import Column

RANKED_BANDS = 3


def is_tensor(source: object) -> bool:
    return hasattr(source, "detach")


def to_numpy(tensor: Any) -> Column:
    tensor = tensor.detach().cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    array: Column = (tensor.float() if is_narrow else tensor).numpy()
    return array


def ranked(source: Any, channel_axis: int | None) -> tuple[Column, int] | None:
    """A tensor's arg-max, highest and lowest score in place of its classes, and their number.

    The two scores show all that the rest could: a NaN, or every band at the nodata value. It is
    None for anything but a tensor of more scores than that. Whole numbers may be labels, and
    are left to be looked at.
    """
    axis, torch = (channel_axis or 0) % 3 - 3, sys.modules.get("torch")
    if not (torch and torch.is_tensor(source) and source.is_floating_point() and source.ndim >= 3):
        return None
    if (classes := source.shape[axis]) <= RANKED_BANDS or not source.numel():
        return None
    scores = source.detach()
    (highest, position), lowest = scores.max(axis), scores.amin(axis)
    dtype = torch.promote_types(scores.dtype, torch.float32)
    ranks = to_numpy(torch.stack([each.to(dtype) for each in (position, highest, lowest)], axis))
    return (ranks, classes) if rule_out_labels(ranks) else None
