"""Train one small network on an imbalanced synthetic scene with each loss, and score it.

For one seed, every loss gets the same scenes, first weights and batches. Nothing is tuned for any.
"""

import warnings

import click
import numpy as np
import torch

import segeval
from benchmarks.markdown import table_head, table_row
from benchmarks.patches import classify, smooth_field
from segeval.torch import ICELoss

COMMON_SHARES = (0.6, 0.3, 0.1)
RARE, RARE_SHARE = 3, 0.015
# The mean of each class in each of three bands. The rare class looks much like the commonest.
SIGNATURES = np.array([[0, 0, 0], [1, 0.5, 0], [1, 1.5, 0.5], [0, 0.3, 0.9]], np.float32)
SHAPE, CROP, BATCH = (512, 512), 48, 8


def dice_loss(logits, target):
    """One less the soft Dice coefficient, pooled over the batch and averaged over classes."""
    predicted = logits.softmax(dim=1)
    reference = torch.zeros_like(predicted).scatter_(1, target[:, None], 1)
    overlap, both = (predicted * reference).sum((0, 2, 3)), (predicted + reference).sum((0, 2, 3))
    return 1 - ((2 * overlap + 1) / (both + 1)).mean()


LOSSES = {
    "Cross-entropy": torch.nn.CrossEntropyLoss(),
    "Dice": dice_loss,
    'ICE, level="map"': ICELoss("map"),
    'ICE, level="class"': ICELoss("class"),
}
COLUMNS = ("MICE", "Balanced accuracy", "Mean IoU", "Rare recall ICE", "Rare precision ICE")


def draw_scene(random):
    labels = classify(smooth_field(random, SHAPE, 8), COMMON_SHARES)
    labels[classify(smooth_field(random, SHAPE, 3), (1 - RARE_SHARE, RARE_SHARE)) == 1] = RARE
    # Haze does not average out over a few pixels, so some confusion is beyond any network.
    haze = np.array([smooth_field(random, SHAPE, 4) for _ in range(3)])
    speckle = random.standard_normal(haze.shape, np.float32)
    image = SIGNATURES[labels].transpose(2, 0, 1) + 0.35 * haze + 0.7 * speckle
    return torch.from_numpy(image), torch.from_numpy(labels).long()


def train(loss, image, labels, seed, steps):
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 3, padding=1),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, 16, 3, padding=2, dilation=2),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, len(SIGNATURES), 1),
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for corners in torch.randint(SHAPE[0] - CROP, (steps, BATCH, 2)).tolist():
        inputs, target = (
            torch.stack([whole[..., row : row + CROP, col : col + CROP] for row, col in corners])
            for whole in (image, labels)
        )
        optimiser.zero_grad()
        loss(network(inputs), target).backward()
        optimiser.step()
        schedule.step()
    return network


def held_out_scores(loss, seed, steps):
    """The values of `COLUMNS`, on a second scene."""
    random = np.random.default_rng(seed)
    network = train(loss, *draw_scene(random), seed, steps)
    image, labels = draw_scene(random)
    with torch.no_grad():
        predicted = network(image).argmax(dim=0)
    result = segeval.metrics(segeval.count(reference=labels, predicted=predicted)).sel(label=RARE)
    names = ("mice", "balanced_accuracy", "mean_iou", "recall_ice", "precision_ice")
    return [result[name].item() for name in names]


def summary(values):
    """A class that is never predicted has no precision, so say how many seeds have one."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return "undefined"
    spread = f" ± {defined.std(ddof=1):.3f}" if len(defined) > 1 else ""
    partial = f" ({len(defined)} of {len(values)} seeds)" if len(defined) < len(values) else ""
    return f"{defined.mean():.3f}{spread}{partial}"


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--steps", type=click.IntRange(1), default=500, show_default=True)
def main(seeds, steps):
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", segeval.SegevalWarning)
    click.echo(f"Mean ± sd over {seeds} seeds of {steps} steps, on held-out synthetic scenes.\n")
    click.echo(table_head("Loss", *COLUMNS))
    for name, loss in LOSSES.items():
        scores = np.array([held_out_scores(loss, seed, steps) for seed in range(seeds)])
        click.echo(table_row(name, *map(summary, scores.T)))


if __name__ == "__main__":
    main()
