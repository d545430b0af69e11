"""The arg-max that is taken on a tensor's own device is the one that NumPy's path takes."""

import numpy as np
import pytest

from segeval import count
from tests.helpers import left_out, naive_pairs, pairs, patches

torch = pytest.importorskip("torch")

TARGET = patches(0, (3 * 12, 10), classes=7, side=2).reshape(3, 12, 10)
LOGITS = np.random.default_rng(0).integers(-2, 3, (3, 7, 12, 10)).astype("f4")  # with many ties
ODD = LOGITS.copy()
ODD[0, 4, 0, :3], ODD[1, :, 2, :4], ODD[2, :, 5, :5], ODD[2, 1, 6] = np.nan, 0, -2, -np.inf


class Watched(torch.Tensor):
    """Records what is copied to the host, as it would be from an accelerator."""

    def cpu(self):
        self.copied.append(self.numel())
        return super().cpu()


def test_only_three_planes_of_the_scores_leave_the_device():
    Watched.copied = []
    logits = torch.tensor(LOGITS).as_subclass(Watched)
    counts = count(reference=TARGET, predicted=logits, predicted_band="argmax")
    assert pairs(counts) == naive_pairs(TARGET, LOGITS.argmax(1))
    assert Watched.copied == [3 * TARGET.size]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (ODD, {"predicted_band": "argmax"}),
        (ODD, {"predicted_band": "argmax", "predicted_nodata": -2}),
        (ODD, {"predicted_band": "argmax", "predicted_nodata": 0, "missing": "wrong"}),
        (ODD, {"predicted_band": 5, "predicted_threshold": 1, "binary": True}),
        (ODD.transpose(0, 2, 3, 1), {"channel_axis": -1}),
        (ODD[..., ::2, ::2], {"predicted_band": "argmax", "resize": "nearest"}),
        (LOGITS[..., ::2, ::2], {"resize": "bilinear"}),
    ],
)
def test_a_tensor_gives_what_its_array_gives(scores, options, dtype):
    tensor = torch.tensor(scores).to(getattr(torch, dtype))
    ours, theirs = (count(reference=TARGET, predicted=own, **options) for own in (tensor, scores))
    assert pairs(ours) == pairs(theirs)
    assert (ours.pixels, ours.notes) == (theirs.pixels, theirs.notes)


def test_a_one_hot_reference_has_no_label_where_no_band_is_hot():
    hot = torch.nn.functional.one_hot(torch.tensor(TARGET).long()).movedim(-1, 1).float()
    hot[0, :, 0] = 0
    counts = count(reference=hot, reference_band="argmax", predicted=TARGET)
    assert left_out(counts) == {"reference_nodata": 10}
    assert pairs(counts) == naive_pairs(TARGET.ravel()[10:], TARGET.ravel()[10:])
