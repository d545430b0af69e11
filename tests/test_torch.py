import pytest

import segeval
from tests.helpers import patches, spoiled

torch = pytest.importorskip("torch")

LEVELS = pytest.mark.parametrize("level", ["class", "map", "f1"])


def noise(*shape, dtype=torch.float64):
    return torch.randn(
        *shape, dtype=dtype, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()


@LEVELS
@pytest.mark.parametrize("channels", [1, 4])
def test_gradients(level, channels):
    target = torch.arange(24).reshape(2, 3, 4) % min(channels + 1, 3)
    target[0, 0] = 255
    loss = segeval.torch.ICELoss(level, ignore_index=255)
    assert torch.autograd.gradcheck(lambda logits: loss(logits, target), noise(2, channels, 3, 4))


def test_on_one_hot_input_the_loss_is_one_less_the_metric():
    truth = patches(0, (30, 30), 5, 2)
    guess = spoiled(truth, 1) % 4
    result = segeval.metrics(segeval.count(reference=truth, predicted=guess, ignore=4))
    logits = (
        1000 * torch.eye(4, dtype=torch.float64)[torch.tensor(guess).long()].permute(2, 0, 1)[None]
    )
    mean_ice = (result["mean_precision_ice"] + result["mean_recall_ice"]) / 2
    for level, metric in (("map", result["mice"]), ("class", mean_ice)):
        loss = segeval.torch.ICELoss(level, ignore_index=4)(logits, torch.tensor(truth)[None])
        assert loss.item() == pytest.approx(1 - metric.item())


def test_a_class_that_is_never_predicted_has_precision_zero():
    loss = segeval.torch.ICELoss()(torch.tensor([[1000.0, 0]] * 4), torch.tensor([0, 0, 0, 1]))
    assert loss.item() == pytest.approx(1 - (0 + 1 - 1 / 3 - 1 / 3) / 4)


def test_a_single_channel_is_class_one_against_class_zero():
    logits, target, loss = (
        noise(2, 1, 5),
        torch.arange(10).reshape(2, 5) % 2,
        segeval.torch.ICELoss(),
    )
    both = loss(torch.cat([-logits / 2, logits / 2], dim=1), target).item()
    for pair in ((logits, target), (logits, target[:, None].float()), (logits[:, 0], target)):
        assert loss(*pair).item() == pytest.approx(both)


@LEVELS
@pytest.mark.parametrize("value", [1, -100])
@pytest.mark.parametrize("scale", [1, 90])
def test_one_class_or_nothing_to_score_stays_finite(level, value, scale):
    logits = noise(2, 3, 4, dtype=torch.float32)
    loss = segeval.torch.ICELoss(level)(logits * scale, torch.full((2, 4), value))
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()
    assert (loss == 0) == (value == -100)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sums_stay_in_float32_under_mixed_precision(dtype):
    logits, target = noise(1, 2, 400_000, dtype=dtype), torch.arange(400_000)[None] % 2
    with torch.autocast("cpu", dtype):
        loss = segeval.torch.ICELoss()(logits, target)
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(
        segeval.torch.ICELoss()(logits.double(), target).item(), abs=1e-5
    )


@pytest.mark.parametrize("target", [[0, 3], [0, 0.5], [0, 1, 1]])
def test_a_bad_target_is_refused(target):
    with pytest.raises(segeval.InputError):
        segeval.torch.ICELoss()(noise(2, 3), torch.tensor(target))


@pytest.mark.parametrize("shape", [(50, 3), (2, 3, 40), (2, 2, 6, 7), (2, 3, 4, 5, 6)])
def test_a_one_hot_target_stands_for_its_classes(shape):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(shape, generator=generator)
    target = torch.randint(shape[1], shape[:1] + shape[2:], generator=generator)
    one_hot = torch.nn.functional.one_hot(target, shape[1]).movedim(-1, 1)
    loss = segeval.torch.ICELoss()
    for kind in (torch.int64, torch.float32, torch.bool):
        assert loss(logits, one_hot.to(kind)) == loss(logits, target)


@pytest.mark.parametrize("weight", [0, 0.5, None])
def test_the_f1_level_is_cross_entropy_plus_a_rescaled_dice_loss(weight):
    logits, target = noise(2, 4, 30), torch.arange(60).reshape(2, 30) % 5
    scored = target < 4
    probabilities = logits.softmax(dim=1).movedim(1, -1)[scored]
    one_hot = torch.nn.functional.one_hot(target[scored])
    dice = (2 * (probabilities * one_hot).sum(0) / (probabilities + one_hot).sum(0)).mean()
    entropy = torch.nn.functional.cross_entropy(logits, target, ignore_index=4)
    loss = segeval.torch.ICELoss("f1", 4, cross_entropy=weight)(logits, target)
    assert loss.item() == pytest.approx(
        ((1 if weight is None else weight) * entropy + (1 - dice) / (1 - 1 / 4)).item()
    )


@pytest.mark.parametrize(("level", "most"), [("class", 15), ("map", 51), ("f1", 3)])
def test_one_foreground_pixel_gives_a_bounded_loss(level, most):
    target = torch.zeros(8, 256, 256, dtype=torch.long)
    target[0, 0, 0] = 1
    assert 0 < segeval.torch.ICELoss(level)(torch.zeros(8, 2, 256, 256), target) < most


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64", "uint8", "bool"])
@pytest.mark.parametrize("one_hot", [False, True])
def test_a_target_of_any_integer_type_gives_the_same_loss(dtype, one_hot):
    logits, loss = noise(2, 2, 3, 4), segeval.torch.ICELoss("f1")
    target = torch.arange(24).reshape(2, 3, 4) % 2
    given = torch.stack([1 - target, target], dim=1) if one_hot else target
    assert loss(logits, given.to(getattr(torch, dtype))) == loss(logits, target)
