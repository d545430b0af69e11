"""Doubts about codes that rest on what the files, the options and the presets say of them."""

from collections.abc import Iterator, Mapping

from segeval.checks.pair import Pair
from segeval.doubts import Doubt, Reading
from segeval.formats.legends.codes import is_unclassified
from segeval.formats.legends.load import load_recoding, retired_codes
from segeval.inputs.decoder import GREY
from segeval.model.legend import code_for_name
from segeval.stats.code_doubts import as_void
from segeval.stats.crosstab import Label
from segeval.stats.miscoding import recoded
from segeval.stats.quantities import as_amounts
from segeval.text import and_listing, listing


def lossy_doubts(pair: Pair) -> Iterator[Doubt]:
    for member in pair.members:
        lossy = next((own.raster for own in pair.layers(member) if own.raster.lossy), None)
        codes = pair.crosstab.codes(member.side)
        if lossy and len(codes) > 2 and not member.side.is_recoded:
            evidence = (
                f"{lossy.name} is compressed as JPEG or the like, which invents values along "
                f"edges. It has {len(codes):,} of them."
            )
            readings = as_amounts(pair.crosstab, member.side)[:1]
            yield Doubt("lossy", evidence, readings, pair.crosstab.headline)


def idle_ignore_doubts(pair: Pair) -> Iterator[Doubt]:
    """An ignored code that cannot leave out the pixels that the user means."""
    for member in pair.members:
        layer, side = pair.layers(member)[0], member.side
        decoder = layer.decoder
        late = sorted(decoder.ignore - {0, 1}) if layer.source.threshold is not None else []
        if late and side.role == "reference" and layer.source.nodata is None:
            evidence = (
                f"--ignore {listing(late)} cannot apply to {side.file}, whose threshold comes "
                "first."
            )
            reading = Reading("it marks unlabelled pixels", side.flag("nodata", late[-1]))
            yield Doubt("ignored after threshold", evidence, (reading,))
        if decoder.band_mode == "colour" and not decoder.palette:
            for code in sorted(decoder.ignore):
                if 0 < code < 256 and code * GREY in pair.crosstab.codes(side):
                    evidence = (
                        f"{side.file} holds colours, so --ignore {code} means #{code:06x}, a blue."
                    )
                    reading = Reading("the grey is meant", f"--ignore '#{code * GREY:06x}'")
                    yield Doubt("ignored colour", evidence, (reading,))


def unclassified_doubts(pair: Pair) -> Iterator[Doubt]:
    """A class of the reference whose stored name says that it is none."""
    crosstab, names = pair.crosstab, pair.plan.legend.names
    for code in () if pair.plan.declared else crosstab.codes(crosstab.reference):
        if is_unclassified(names.get(code, "")):
            evidence = (
                f"The files call code {code} '{names[code]}', and it would be scored as a class."
            )
            readings = (as_void(crosstab, code),)
            yield Doubt("unclassified as a class", evidence, readings, crosstab.headline)


def stored_name_changes(pair: Pair) -> dict[int, int] | None:
    """The first side's code for each code of the second, if both name all those classes."""
    layers = [pair.layers(member)[0] for member in pair.members]
    if any(m.side.is_recoded for m in pair.members) or any(
        layer.decoder.band_mode != "band" or layer.raster.in_memory for layer in layers
    ):
        return None
    ours, theirs = (layer.raster.legend([]).names for layer in layers)
    scored = pair.crosstab.codes(pair.crosstab.predicted)
    found = {code: code_for_name(ours, name) for code, name in theirs.items() if code in scored}
    return {old: new for old, new in found.items() if new is not None} or None


def stored_names_doubt(pair: Pair, changes: Mapping[int, int]) -> Doubt | None:
    crosstab = pair.crosstab
    if not (moved := {old: new for old, new in changes.items() if old != new}):
        return None
    names = listing(
        pair.layers(pair.members[0])[0].raster.legend([]).name(c) for c in moved.values()
    )
    evidence = (
        f"{crosstab.predicted.file} has other codes than {crosstab.reference.file} for {names}."
    )
    return Doubt("other codes", evidence, (recoded(crosstab, moved),), crosstab.headline)


def train_ids_doubt(pair: Pair) -> Doubt | None:
    """A map that is still in a benchmark's train ids, under which any model scores near 0."""
    crosstab, preset = pair.crosstab, pair.plan.request.rules.preset
    if preset.training_coding is None or crosstab.predicted.is_recoded or crosstab.is_of_dates:
        return None
    pairs, codes = load_recoding(preset.training_coding).pairs, crosstab.codes(crosstab.predicted)
    if not codes.keys() <= pairs.keys():
        return None
    as_label_ids = crosstab.matrix([pairs[code] or 0 for code in codes], list(codes)).trace()
    if as_label_ids <= crosstab.matrix(list(codes), list(codes)).trace():
        return None
    side = crosstab.predicted
    evidence = f"{side.file} seems to hold train ids, and --legend {preset.name} expects label ids."
    readings = (
        Reading("it does", side.flag("recode", preset.training_coding)),
        crosstab.reading("they are label ids", side.flag("recode", "none")),
    )
    return Doubt("train ids", evidence, readings, crosstab.headline)


def release_doubts(pair: Pair) -> Iterator[Doubt]:
    """Two releases of one product, of which the later has merged some classes into a new one."""
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    if any(member.side.is_recoded for member in pair.members):
        return
    for product, retired in retired_codes().items():
        for side in (crosstab.reference, crosstab.predicted):
            own, others = crosstab.codes(side), crosstab.codes(crosstab.other(side))
            found = {old: new for old, new in retired.items() if old in own}
            if not found or others.keys() & retired or own.keys() & retired.values():
                continue
            became = sum(crosstab.under(side, old).get(new, 0) for old, new in found.items())
            # With no legend, it takes all of the product's signs to tell it from other maps.
            looks_like_it = (
                found == retired
                and not rules.legend.names
                and max(*own, *others) <= max(retired.values())
                and became > sum(own[old] for old in found) / 2
            )
            if became and (rules.preset.name == product or looks_like_it):
                evidence = (
                    f"{side.file} has the classes {and_listing(found)} of an earlier release of "
                    f"'{product}', which {crosstab.other(side).file} has as "
                    f"{and_listing(sorted(set(found.values())))}."
                )
                recoding = ",".join(f"{old}={new}" for old, new in retired.items())
                changes: dict[Label, Label] = dict(found.items())
                merged = crosstab.with_labels_of(side, changes)
                reading = merged.reading("they are two releases", side.flag("recode", recoding))
                yield Doubt("two releases", evidence, (reading,), crosstab.headline)
