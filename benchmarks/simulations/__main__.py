"""Run the simulations at full size, and print a Markdown table for each."""

import warnings

import click
import numpy as np

import segeval
from benchmarks.markdown import table_head, table_row, verdict
from benchmarks.simulations import blocks, prevalence, survey

SEED = 0


def share_table(random, scenes=100):
    yield f"Prevalence share, {scenes} scenes. Target: a mean within {prevalence.TOLERANCE}.\n"
    yield table_head("Scene", "Metric", "Truth", "Estimate ± sd", "Single scenes within", "Target")
    for scenario in prevalence.SCENARIOS:
        truths = prevalence.true_shares(scenario, random, prevalences=10_000)
        for name, shares in prevalence.estimated_shares(scenario, random, scenes).items():
            errors = shares - truths[name]
            yield table_row(
                scenario.name,
                name,
                f"{truths[name]:.2f}",
                f"{shares.mean():.2f} ± {shares.std(ddof=1):.2f}",
                f"{np.mean(abs(errors) <= prevalence.TOLERANCE):.0%}",
                verdict(abs(errors.mean()) <= prevalence.TOLERANCE),
            )


def coverage_table(random, scenes=1000):
    low, high = blocks.COVERAGE
    yield f"Coverage of 95% intervals, {scenes:,} scenes. Target: {low:.0%} to {high:.0%}.\n"
    yield table_head("Scene", *blocks.METRICS, "Target")
    for scenario in blocks.SCENARIOS:
        shares = blocks.coverage(scenario, random, scenes).values()
        met = all(low <= share <= high for share in shares)
        yield table_row(scenario.name, *(f"{share:.1%}" for share in shares), verdict(met))


def comparison_table(random, scenes=1000, unequal_scenes=200):
    yield (
        f"Maps called different in MICE at p < 0.05, {scenes:,} equal and {unequal_scenes} unequal "
        f"pairs. Target: at most {blocks.MOST_FALSE_ALARMS:.0%} of equal pairs.\n"
    )
    yield table_head("Scene", "Equal maps", "Target", "Unequal maps", "Their true gap in MICE")
    for scenario in blocks.SCENARIOS:
        alarms = blocks.called_different(scenario, random, scenes, blocks.GOOD)
        power = blocks.called_different(scenario, random, unequal_scenes, blocks.WORSE)
        gap = scenario.truth(blocks.GOOD)["mice"] - scenario.truth(blocks.WORSE)["mice"]
        met = verdict(alarms <= blocks.MOST_FALSE_ALARMS)
        yield table_row(scenario.name, f"{alarms:.1%}", met, f"{power:.1%}", f"{gap:.3f}")


def survey_table(random, samples=2000):
    yield (
        f"Standard error over the spread of {samples:,} stratified samples, by class. "
        f"Target: within {survey.TOLERANCE:.0%} of 1.\n"
    )
    yield table_head("Population", *survey.METRICS, "Target")
    for scenario in survey.SCENARIOS:
        ratios = list(survey.error_ratios(scenario, random, samples).values())
        cells = (", ".join(f"{ratio:.2f}" for ratio in by_class) for by_class in ratios)
        met = all(abs(np.concatenate(ratios) - 1) <= survey.TOLERANCE)
        yield table_row(scenario.name, *cells, verdict(met))


TABLES = {
    "share": share_table,
    "coverage": coverage_table,
    "comparison": comparison_table,
    "survey": survey_table,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TABLES))
def main(names):
    warnings.simplefilter("ignore", segeval.SegevalWarning)
    for name in names or TABLES:
        for line in TABLES[name](np.random.default_rng(SEED)):
            click.echo(line)
        click.echo()


if __name__ == "__main__":
    main()
