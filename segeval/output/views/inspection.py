"""The result of `segeval inspect`."""

from collections.abc import Iterator

from segeval.output.blocks import Block, Heading, prose, table
from segeval.output.views.parts import class_cells
from segeval.output.words import title
from segeval.results import Classes
from segeval.results.inspection import Inspection

_COLUMNS = {"pixels": ("Pixels", ","), "area_ha": ("Hectares", ",.2f")}
_PAIRS_SHOWN = 10


def layout(inspection: Inspection) -> Iterator[Block]:
    for name, facts, codes, names, per_class in inspection.inputs:
        yield Heading(name)
        known = ({"": title(key), " ": str(own)} for key, own in facts.items() if own is not None)
        yield table(known, words=(0, 1), show_headers=False, caption=f"Facts of {name}.")
        columns = [(*_COLUMNS[amount], values) for amount, values in per_class.items()]
        if codes:
            rows = (
                {"Class": label}
                | {header: format(values[k], form) for header, form, values in columns}
                for k, label in enumerate(class_cells(Classes(codes, names)))
            )
            yield table(rows, caption=f"The classes of {name}.", may_be_cut=True)
    if pairing := inspection.pairing:
        yield Heading("As reference and prediction", pairing.summary)
        if len(pairing.pairs) > 1:
            pairs = ({"Reference": a, "Predicted": b} for a, b in pairing.pairs[:_PAIRS_SHOWN])
            yield table(pairs, words=(0, 1), caption="How the files pair up.", may_be_cut=True)
        if len(pairing.pairs) > _PAIRS_SHOWN:
            yield prose("--format json lists all the pairs.")
