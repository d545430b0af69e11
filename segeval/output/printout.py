"""Which of a result's blocks are printed: the verb's own answer, or all of them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from segeval.output.blocks import Block, Folded, unfolded
from segeval.text import distinct

IN_PERCENT = "Scores are in percent."


class Printout(NamedTuple):
    """A result's blocks, and how the user wants them.

    Attributes:
        notes: What will be printed after them, and so takes room on the screen.
    """

    blocks: Sequence[Block]
    is_full: bool = False
    is_in_percent: bool = False
    notes: Sequence[str] = ()

    @property
    def optional(self) -> list[int]:
        """The positions of the folds that are printed if there is room."""
        folds = ((at, own) for at, own in enumerate(self.blocks) if isinstance(own, Folded))
        return [at for at, fold in folds if fold.if_room]

    def shown(self, opened: Collection[int]) -> Iterator[Block]:
        """The blocks, with those of the folds at these positions."""
        if self.is_full:
            yield from unfolded(self.blocks)
            return
        for at, block in enumerate(self.blocks):
            inside: Sequence[Block] = [block]
            if isinstance(block, Folded):
                inside = block.blocks if at in opened else block.instead
            yield from (own for own in inside if not isinstance(own, Folded))

    def describe_the_rest(self, opened: Collection[int]) -> list[str]:
        """A sentence on what `--full` would add, if it would add anything."""
        closed = (own for at, own in enumerate(self.blocks) if at not in opened)
        summaries = distinct(own.summary for own in closed if isinstance(own, Folded))
        if self.is_full or not summaries:
            return []
        words = (own if own[:2].isupper() else own[0].lower() + own[1:] for own in summaries)
        return [f"--full adds: {'; '.join(words)}."]
