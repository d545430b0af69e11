"""What a model's bands of scores stand for: their scale, and the class of each."""

from collections.abc import Iterator

import numpy as np

from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.formats.legends.codes import Codes, Names, parse_code, parse_codes
from segeval.inputs.plan import ScanPlan
from segeval.notes import Note
from segeval.text import listing, plural


def score_scale(plan: ScanPlan, logits: bool) -> str:
    """One of `FLOAT_SCALES`, or the name of an integer type."""
    first, *others = (scene.predicted[0].raster for scene in plan.scenes)
    for other in others:
        same_type = other.dtype == first.dtype or (_is_float(other) and _is_float(first))
        if not same_type or len(other.bands) != len(first.bands):
            raise InputError(
                f"{first.name} has {plural(len(first.bands), 'band')} of {first.dtype}, and "
                f"{other.name} {len(other.bands)} of {other.dtype}. Scores must share one scale."
            )
    if _is_float(first):
        return "logit" if logits else "probability"
    if logits and len(first.bands) > 1:
        raise InputError(
            f"{first.name} holds integers, whose scale a softmax would need. Drop --logits."
        )
    return first.dtype.name


def _is_float(raster: Raster) -> bool:
    return raster.dtype.kind == "f" or bool(raster.scales)


def given_band_classes(
    raster: Raster, positive: int | str | None, classes: Codes | None, names: Names
) -> tuple[int, ...]:
    """The class of each band as the user gave it, or nothing if they gave none."""
    if positive is None and classes is None:
        return ()
    codes = (
        tuple(parse_codes(classes, names)) if positive is None else (parse_code(positive, names),)
    )
    both = positive is not None and classes is not None
    if both or not len(raster.bands) == len(codes) == len(set(codes)):
        raise InputError(
            f"{raster.name} has {plural(len(raster.bands), 'band')}. One band takes --positive "
            "CODE, and several take --classes with a distinct code for each. --predicted-band N "
            "picks one band."
        )
    return codes


def infer_band_classes(raster: Raster, present: tuple[int, ...], plan: ScanPlan) -> tuple[int, ...]:
    """Match the bands to the classes of the legend or the reference, or raise if in doubt."""
    bands, present = len(raster.bands), present or (0,)
    if bands == 1:
        if len(nonzero := set(present) - {0}) > 1 or (present != (1,) and 0 not in present):
            raise InputError(
                f"{raster.name} has one band, and the reference has the classes "
                f"{listing(present)}. Say which one is scored with --positive CODE."
            )
        return (nonzero.pop() if nonzero else 1,)
    if len(present) == bands:
        plan.notes.extend(
            settle(
                _void_doubts(raster, present, plan), as_is=plan.request.rules.options["as_is"]
            ).notes
        )
        if not plan.declared and present[-1] - present[0] >= bands:
            text = f"The bands of {raster.name} are taken to be the classes {listing(present, 12)},"
            remedy = "If they are not, pass --classes or --ignore."
            plan.notes.append(Note("band classes", f"{text} in that order.", remedy))
        return present
    if 0 in present and np.isin(present, range(bands)).all():
        return tuple(range(bands))
    raise InputError(
        f"{raster.name} has {bands} bands, and the reference has the classes {listing(present)}. "
        "Give the class of each band with --classes, or pick one with --predicted-band and "
        "--positive."
    )


def _void_doubts(raster: Raster, present: tuple[int, ...], plan: ScanPlan) -> Iterator[Doubt]:
    """The reference may have as many codes as bands only because a void stands in for a class."""
    far = [code for code in present if code not in range(len(present) + 1)]
    if len(present) > 2 and len(far) == 1 and far[0] not in range(250) and not plan.declared:
        evidence = (
            f"{raster.name} has {len(present)} bands, and the reference has the codes "
            f"{listing(present, 12)}."
        )
        readings = (
            Reading(f"{far[0]} marks unlabelled pixels", f"--ignore={far[0]}"),
            Reading("it has a band", f"--classes={','.join(map(str, present))}"),
        )
        yield Doubt("void band", evidence, readings)
