"""Run the simulations at full size, and print a Markdown table for each."""

import json
import tempfile
import warnings
from functools import partial
from itertools import chain
from pathlib import Path

import click
import numpy as np

import segeval
from benchmarks.landscapes import WORLDCOVER
from benchmarks.markdown import table_head, table_row, verdict
from benchmarks.simulations import blocks, coverage, loop, prevalence, recipes, sequences, survey
from benchmarks.simulations.cases import cases_table
from benchmarks.simulations.populations import populations

SEED = 0
INTERVALS = ("adjusted", "wald")
_CORNERS = [[6.4, 0.22], [6.8, 0.22], [6.8, 0.45], [6.4, 0.45], [6.4, 0.22]]
_NORTH_OF_SAO_TOME = {
    "type": "Feature",
    "properties": {"name": "North"},
    "geometry": {"type": "Polygon", "coordinates": [_CORNERS]},
}


def seeded():
    """Each kind of interval is tried on the same draws."""
    return np.random.default_rng(SEED)


def _coverage_table(draw, data, draws):
    found = {
        (interval, each.name): coverage.by_score(
            [draw(each, random, interval) for _ in range(draws)], each.matrix
        )
        for interval in INTERVALS
        for each in populations(data)
        if (random := seeded())
    }
    low, high = coverage.TARGET
    yield (
        f"{draws} draws from each of {len(populations(data))} populations. "
        f"Target: a mean of {low:.0%} to {high:.0%}.\n"
    )
    yield table_head(
        "Score",
        "Coverage",
        "Worst population",
        "Median width",
        "Wald: coverage",
        "Worst",
        "Median width",
        "Target",
    )
    for score in dict.fromkeys(score for own in found.values() for score in own):
        cells, means = [], []
        for interval in INTERVALS:
            own = {
                name: each[score]
                for (kind, name), each in found.items()
                if kind == interval and score in each
            }
            (share, width), worst = np.mean(list(own.values()), axis=0), min(own, key=own.get)
            where = f" ({worst})" if interval == "adjusted" else ""
            cells += [f"{share:.1%}", f"{own[worst].share:.1%}{where}", f"{width:.3f}"]
            means.append(share)
        yield table_row(score, *cells, verdict(low <= means[0] <= high))


def blocks_table(data, draws):
    yield "95% intervals from 30 tiles."
    yield from _coverage_table(coverage.from_blocks, data, draws)


def points_table(data, draws):
    yield "95% intervals from about 600 stratified points."
    yield from _coverage_table(coverage.from_points, data, draws)


def plots_table(data, draws):
    yield "95% intervals from 30 tiles as plots in three strata."
    yield from _coverage_table(loop.from_plots, data, draws)


def rough_table(data, draws):
    yield (
        "95% intervals of the class scores that rest on under five blocks or points, in "
        f"{draws} draws from each of {len(populations(data))} populations.\n"
    )
    yield table_head("From", "Coverage", "Worst population", "Wald: coverage", "Worst population")
    for name, draw in {
        "30 tiles": coverage.from_blocks,
        "600 stratified points": coverage.from_points,
        "30 tiles as plots": loop.from_plots,
    }.items():
        cells = []
        for interval in INTERVALS:
            held = [
                list(
                    coverage.on_little_evidence(
                        [draw(each, random, interval) for _ in range(draws)], each.matrix
                    )
                )
                for each in populations(data)
                if (random := seeded())
            ]
            # A population with only a few such scores cannot show its own coverage.
            worst = min(np.mean(own) for own in held if len(own) >= draws)
            cells += [f"{np.mean(np.concatenate(held)):.1%}", f"{worst:.1%}"]
        yield table_row(name, *cells)


def loop_table(data, draws):
    if data is None:
        yield "The loop on WorldCover needs --data."
        return
    reference, predicted = (data / name for name in WORLDCOVER)
    with tempfile.TemporaryDirectory() as folder:
        region = Path(folder, "region.geojson")
        region.write_text(json.dumps(_NORTH_OF_SAO_TOME))
        zones = segeval.Source(region, field="name")
        truths, shares = loop.loop_coverage(predicted, reference, zones, draws)
    yield f"1,000 points from WorldCover 2021, labelled from 2020, over {draws} seeds.\n"
    yield table_head("Score", "Whole tile: truth", "Coverage", "Region: truth", "Coverage")
    values = [[own["accuracy"].item(), *own["reference_area_ha"].values] for own in truths]
    names = ["Accuracy", *(f"Area of class {code}, ha" for code in truths[0]["label"].values)]
    for k, name in enumerate(names):
        cells = ((f"{values[n][k]:,.{0 if k else 4}f}", f"{shares[n, k]:.1%}") for n in (0, 1))
        yield table_row(name, *chain.from_iterable(cells))


def pairs_table(data, draws):
    yield f"Two synthetic maps on one sample of 600, called different in {4 * draws} draws.\n"
    yield table_head("More accurate by", *INTERVALS)
    for gain in (0, 0.05):
        shares = (loop.maps_called_different(seeded(), 4 * draws, gain, own) for own in INTERVALS)
        yield table_row(gain, *(f"{share:.1%}" for share in shares))


def change_table(data, draws):
    yield f"900 points from a synthetic change map, over {draws} seeds.\n"
    yield table_head("Estimate", "Coverage")
    for name, share in loop.change_coverage(seeded(), draws).items():
        yield table_row(name, f"{share:.1%}")


def olofsson_table(data, draws):
    ours, wald = (survey.olofsson_coverage(seeded(), 5 * draws, each) for each in INTERVALS)
    yield (
        f"The design of Olofsson et al. 2014, {5 * draws:,} samples. "
        f"Target: at least {survey.LEAST_COVERAGE:.0%}.\n"
    )
    yield table_head("Class", "Score", "Coverage", "Width", "Wald: coverage", "Width", "Target")
    for score in ours:
        for k, name in enumerate(survey.NAMES):
            cells = (
                cell
                for each in (ours, wald)
                for cell in (f"{each[score].share[k]:.1%}", f"{each[score].width[k]:.3f}")
            )
            yield table_row(
                name, score, *cells, verdict(ours[score].share[k] >= survey.LEAST_COVERAGE)
            )


def recipes_table(data, draws):
    yield (
        f"Called different at p < 0.05 on 30 tiles, {draws} draws from each of "
        f"{len(populations(data))} populations. "
        f"Target: at most {recipes.MOST_FALSE_ALARMS:.0%} of equals.\n"
    )
    yield table_head(
        "Compared",
        "Equal: MICE",
        "Worst population",
        "Class IoU",
        "Target",
        "Power: MICE",
        "Class IoU",
    )
    for name, settings in {
        "Two maps": {"runs": 1, "between_runs": 0},
        "Recipes, 3 runs each": {"runs": 3},
        "Recipes, 5 runs each": {"runs": 5},
        "Recipes, 1 run each (no test of recipes)": {"runs": 1},
    }.items():
        random = seeded()
        alarms, power = (
            np.array(
                [
                    recipes.called_different(each, random, number, gain=gain, **settings)
                    for each in populations(data)
                ]
            )
            for gain, number in ((0, draws), (recipes.BETTER, draws // 2))
        )
        (mice, iou), is_a_test = alarms.mean(axis=0), settings != {"runs": 1}
        met = verdict(max(mice, iou) <= recipes.MOST_FALSE_ALARMS) if is_a_test else ""
        cells = (f"{share:.1%}" for share in (mice, alarms[:, 0].max(), iou))
        yield table_row(name, *cells, met, *(f"{share:.0%}" for share in power.mean(axis=0)))


def scenes_table(data, draws):
    scenes = 5 * draws
    yield (
        f"{scenes:,} synthetic scenes of touching blocks: coverage, and maps told apart. "
        f"Target: a coverage of at least {blocks.LEAST_COVERAGE:.0%}.\n"
    )
    yield table_head(
        "Scene",
        *blocks.METRICS,
        "Target",
        "Equal maps",
        "Unequal maps",
        "With --block: MICE",
        "Equal maps",
        "Width over theirs",
    )
    for scenario in (*blocks.SCENARIOS, *blocks.OTHER_SCENARIOS):
        ours = blocks.levels(scenario, seeded(), scenes)
        plain = blocks.levels(scenario, seeded(), scenes, as_independent=True)
        power = blocks.levels(scenario, seeded(), draws, blocks.WORSE).called_different
        shares = ours.called_different, power, plain.coverage["mice"], plain.called_different
        yield table_row(
            scenario.name,
            *(f"{share:.1%}" for share in ours.coverage.values()),
            verdict(min(ours.coverage.values()) >= blocks.LEAST_COVERAGE),
            *(f"{share:.1%}" for share in shares),
            f"{ours.width / plain.width:.2f}",
        )


def serial_table(data, draws):
    trials = 10 * draws
    yield (
        f"MICE of two equal maps on synthetic images, in {trials:,} trials. Target: false alarms "
        f"of at most {sequences.MOST_FALSE_ALARMS:.0%}, up to a correlation of 0.8.\n"
    )
    heads = "False alarms", "No test", "Wrong intervals", "With --block image: false alarms"
    yield table_head("Images", "Number", *heads)
    for name, noise, images, groups in sequences.CASES:
        ours = sequences.levels(seeded(), trials, noise, images, groups=groups)
        plain = sequences.levels(seeded(), trials // 4, noise, images, block="image")
        yield table_row(name, images, *(f"{share:.1%}" for share in (*ours, plain.false_alarms)))


def independent_table(data, draws):
    yield (
        f"Mean width on independent images, over that with --block image, in {draws} draws from "
        f"each of {len(populations(data))} populations and {10 * draws:,} synthetic ones. "
        f"Target: at most {sequences.MOST_WIDENING:.2f}.\n"
    )
    yield table_head("Images", "Number", "MICE", "Mean IoU", "Class IoU", "Difference", "Target")
    for images in sequences.LENGTHS:
        random = seeded()
        tiles = (partial(sequences.two_maps_of, own, random, images) for own in populations(data))
        normal = partial(sequences.count, random, sequences.frames(0), images)
        for name, ratios in (
            ("Tiles", np.mean([sequences.widening(draw, draws) for draw in tiles], axis=0)),
            ("Normal logits", sequences.widening(normal, 10 * draws)),
        ):
            met = verdict(ratios.max() <= sequences.MOST_WIDENING)
            yield table_row(name, images, *(f"{ratio:.3f}" for ratio in ratios), met)


def leaderboard_table(data, draws):
    trials = 5 * draws
    yield (
        f"Leaderboards of twenty equal maps on which any is called behind, of {trials:,}. "
        f"Target: at most {sequences.MOST_ON_A_LEADERBOARD:.0%}.\n"
    )
    yield table_head("Images", "Correlation", "Some are behind", "Target")
    for images, correlation in ((200, 0), (30, 0), (100, 0.8)):
        share = sequences.some_are_behind(seeded(), trials, sequences.frames(correlation), images)
        met = verdict(share <= sequences.MOST_ON_A_LEADERBOARD)
        yield table_row(images, correlation, f"{share:.1%}", met)


def share_table(data, draws):
    yield (
        f"The prevalence share of MICE, in {draws // 2} synthetic scenes. "
        f"Target: a mean within {prevalence.TOLERANCE}.\n"
    )
    yield table_head("Scene", "Truth", "Estimate ± sd", "Target", "Coverage", "Width")
    for scenario in prevalence.SCENARIOS:
        truth = max(prevalence.true_shares(scenario, seeded(), prevalences=10_000)["mice"], 0)
        shares, low, high = prevalence.estimated_shares(scenario, seeded(), draws // 2)["mice"]
        cells = f"{np.mean((low <= truth) & (truth <= high)):.0%}", f"{np.mean(high - low):.2f}"
        met = verdict(abs(shares.mean() - truth) <= prevalence.TOLERANCE)
        yield table_row(
            scenario.name,
            f"{truth:.2f}",
            f"{shares.mean():.2f} ± {shares.std(ddof=1):.2f}",
            met,
            *cells,
        )


def loss_table(data, draws):
    try:
        from benchmarks.loss import tables
    except ImportError:
        yield "The losses are not tried, as torch is not installed."
    else:
        yield from tables()


TABLES = {
    "blocks": blocks_table,
    "points": points_table,
    "plots": plots_table,
    "rough": rough_table,
    "olofsson": olofsson_table,
    "loop": loop_table,
    "pairs": pairs_table,
    "change": change_table,
    "recipes": recipes_table,
    "scenes": scenes_table,
    "serial": serial_table,
    "independent": independent_table,
    "leaderboard": leaderboard_table,
    "cases": cases_table,
    "share": share_table,
    "loss": loss_table,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TABLES))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="SEGEVAL_DATA",
    help="The folder of real rasters. Without it the populations are synthetic.",
)
@click.option("--draws", type=click.IntRange(8), default=200, show_default=True)
def main(names, data, draws):
    warnings.simplefilter("ignore", segeval.SegevalWarning)
    for name in names or TABLES:
        for line in TABLES[name](data, draws):
            click.echo(line)
        click.echo()


if __name__ == "__main__":
    main()
