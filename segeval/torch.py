"""Image classification efficacy as a loss for PyTorch."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

from segeval.errors import InputError, check_choice, require

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", extra="torch", purpose="The ICE loss")

__all__ = ["ICELoss"]

# 1 − baseline is taken as at least this. Otherwise one odd pixel gives a loss of thousands.
_LEAST_HEADROOM = 0.01


class ICELoss(torch.nn.Module):
    """A loss for training: 1 minus an efficacy, from the soft confusion matrix of a whole batch.

    Use `ICELoss("f1")`, as it is the only level that helps a rare class. A batch of one class has
    no efficacy, so its loss is the soft error rate. If every pixel is ignored, the loss is 0.

    Args:
        level: Which efficacy to use. `"f1"` is that of the mean F1 over the K classes in the
            target, for which chance is 1/K. `"class"` is the mean of `precision_ice` and
            `recall_ice` over those classes. `"map"` is MICE, which makes the loss the soft error
            rate divided by a constant.
        ignore_index: The target value whose pixels are left out.
        cross_entropy: The weight of the cross-entropy that is added. By default it is 1 for `"f1"`,
            and 0 for the other levels.
    """

    def __init__(
        self,
        level: Literal["class", "map", "f1"] = "class",
        ignore_index: int = -100,
        *,
        cross_entropy: float | None = None,
    ) -> None:
        super().__init__()
        check_choice("level", level, "class", "map", "f1")
        if cross_entropy is not None and not 0 <= cross_entropy < math.inf:
            raise InputError(f"cross_entropy is a weight of 0 or more, not {cross_entropy}.")
        self.level = level
        self.ignore_index = ignore_index
        self.cross_entropy = float(level == "f1") if cross_entropy is None else cross_entropy

    def forward(self, logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Work out the loss of a batch.

        Args:
            logits: Of shape (N, C, ...). With C = 1, or with no class axis at all, they are the
                logits of class 1 against class 0.
            target: Class indices of shape (N, ...). It may also be one-hot, of shape (N, C, ...),
                and pixels that are all zero are then ignored.
        """
        with torch.autocast(logits.device.type, enabled=False):
            logits, is_class = self._aligned(logits, target)
            scored, pixels = is_class.any(dim=1, keepdim=True), [0, *range(2, logits.ndim)]
            logits = logits.masked_fill(~scored, 0)
            probabilities, reference = logits.softmax(dim=1), is_class.sum(pixels).to(logits.dtype)
            hits, predicted = ((probabilities * each).sum(pixels) for each in (is_class, scored))
            loss = self._shortfall(hits, reference, predicted)
            if not self.cross_entropy:
                return loss
            surprise = -logits.log_softmax(dim=1).masked_fill(~is_class, 0).sum()
            return loss + self.cross_entropy * _ratio(surprise, reference.sum())

    def _shortfall(
        self, hits: torch.Tensor, reference: torch.Tensor, predicted: torch.Tensor
    ) -> torch.Tensor:
        """1 − efficacy, which is (1 − score) / (1 − baseline)."""
        total, present = reference.sum(), reference > 0
        error_rate, classes = _ratio(total - hits.sum(), total), present.sum().to(total.dtype)
        others = _ratio(total - reference, total)  # 1 − π
        if self.level == "f1":
            missed = 1 - _ratio(2 * hits, reference + predicted)
            loss = _ratio((missed * present).sum(), classes - 1)
        elif self.level == "map":
            loss = error_rate / (_ratio(reference, total) * others).sum().clamp(_LEAST_HEADROOM)
        else:
            missed = 1 - (_ratio(hits, predicted) + _ratio(hits, reference)) / 2
            loss = _ratio((missed / others.clamp(_LEAST_HEADROOM) * present).sum(), classes)
        return torch.where(classes > 1, loss, error_rate)

    def _aligned(
        self, logits: torch.Tensor, target: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits with an axis of classes, and where each of those classes is the target."""
        # Sums over a batch overflow float16, and lose their small terms in bfloat16.
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        if not target.is_floating_point():
            target = target.long()  # torch has few operations on uint16 and wider
        if logits.shape == target.shape and _is_one_hot(target):
            target = torch.where(
                target.sum(dim=1) > 0, target.float().argmax(dim=1), self.ignore_index
            )
        if logits.shape == target.shape and (logits.ndim < 2 or logits.shape[1] != 1):
            logits = logits.unsqueeze(1)
        if target.ndim == logits.ndim > 1 and target.shape[1] == 1:
            target = target.squeeze(1)
        if logits.ndim < 2 or target.shape != logits.shape[:1] + logits.shape[2:]:
            raise InputError(
                f"Logits of shape {tuple(logits.shape)} do not go with a target of shape "
                f"{tuple(target.shape)}. They must be (N, C, ...) and (N, ...)."
            )
        if logits.shape[1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
        classes = torch.arange(logits.shape[1], device=logits.device)
        index = target.long().unsqueeze(1)
        scored = index != self.ignore_index
        is_class = (index == classes.view(-1, *[1] * (target.ndim - 1))) & scored
        if (scored & ~is_class.any(dim=1, keepdim=True)).any() or (index[:, 0] != target).any():
            raise InputError(
                f"The target must hold whole numbers from 0 to {len(classes) - 1}, or the "
                f"ignore_index, {self.ignore_index}."
            )
        return logits, is_class

    def extra_repr(self) -> str:
        is_shown = self.cross_entropy or self.level == "f1"
        added = f", cross_entropy={self.cross_entropy:g}" if is_shown else ""
        return f"level={self.level!r}, ignore_index={self.ignore_index}{added}"


def _is_one_hot(target: torch.Tensor) -> bool:
    """Binary masks (N, H, W) with exactly one pixel in most columns would look the same."""
    if target.ndim < 2 or target.shape[1] < 2 or ((target != 0) & (target != 1)).any():
        return False
    marked = target.sum(dim=1)
    # Four axes are a batch of class maps far more often than a batch of sparse volumes.
    least = 0 if target.ndim >= 4 else marked.numel() / 2
    return bool((marked <= 1).all() and marked.sum() > least)


def _ratio(top: torch.Tensor, bottom: torch.Tensor) -> torch.Tensor:
    """0 where there is nothing to divide by. A tiny divisor would overflow the gradient."""
    defined = bottom > 1e-15
    return top * defined / torch.where(defined, bottom, 1)
