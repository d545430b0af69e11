"""Checks on a finished scan: was anything scored, and was the right thing left out?"""

from collections.abc import Collection, Iterator, Mapping

from segeval.errors import InputError
from segeval.formats.legends.codes import is_unclassified
from segeval.inputs.plan import ScanPlan
from segeval.model.markers import pixel_account
from segeval.notes import Note
from segeval.text import listing


def check_scored(pixels: Mapping[str, int], plan: ScanPlan) -> None:
    """Raise if no pixel was scored. Batches are exempt, so that an empty one stops no training."""
    scene = plan.scenes[0]
    if not pixels["scored"] and not _is_batch(plan):
        names = listing(layer.raster.name for layer in scene.predicted)
        flags = [
            flag for flag, given in (("--mask", scene.mask), ("--erode", scene.erode)) if given
        ]
        flags += ["--ignore", "--reference-nodata"]
        raise InputError(
            f"Nothing is left to score in {names} against {scene.name}. "
            f"{pixel_account(pixels)} Check {', '.join(flags)} and --predicted-nodata."
        )


def _is_batch(plan: ScanPlan) -> bool:
    return plan.many and plan.scenes[0].image.name is None


def suspect_class_notes(plan: ScanPlan, present: Collection[int]) -> Iterator[Note]:
    """Warn of a class that was scored, though it may stand for no data."""
    preset, legend = plan.request.rules.preset, plan.legend
    code = preset.masked_as
    if code is not None and code in present and not plan.request.mask:
        text = (
            f"In {preset.name}, {code} is {legend.name(code)}, but exports may write masked pixels "
            f"as {code} too."
        )
        yield Note("masked as a class", text, "If they do here, give the study area to --mask.")
    if plan.declared or plan.request.reference:
        return
    for code in present:
        name = legend.name(code)
        if is_unclassified(name):
            text = f"The files call code {code} '{name}', and it is taken as a class."
            yield Note("unclassified as a class", text, f"--ignore {code} leaves it out.")
