"""The latest examples, kept so that a challenger can start from where a change began."""

from collections import deque

from streamclf.kernels.jit import Flags
from streamclf.text.block import Block

LENGTH = 512

_LONG_TEXT = 4096
"""Blocks whose texts are longer than this on average are kept without them."""


class Backlog:
    """A queue of blocks that holds the last `LENGTH` examples."""

    def __init__(self, needs_text: bool) -> None:
        self._needs_text = needs_text
        self._blocks: deque[tuple[Block, int]] = deque()
        """Each with its number of examples. The other rows are dropped when it is read."""
        self._examples = 0

    def __len__(self) -> int:
        return min(self._examples, LENGTH)

    def add(self, block: Block, examples: int) -> None:
        """Cutting a block down takes time, so it is done only where that saves much memory."""
        if len(block) > 2 * examples:
            block = block.rows(block.learn)
        size = sum([len(document.text) for document in block.documents])
        if size > _LONG_TEXT * examples and not self._needs_text:
            block = block.without_text()
        self._blocks.append((block, examples))
        self._examples += examples
        while self._examples - self._blocks[0][1] >= LENGTH:
            self._examples -= self._blocks.popleft()[1]

    def latest(self, count: int) -> Block:
        whole = Block.stacked([block for block, _ in self._blocks])
        earlier = self._examples - min(count, LENGTH)
        return whole.rows(whole.learn & (whole.learn.cumsum() > earlier))

    @property
    def terms(self) -> int:
        """The size of the vocabulary at the latest example."""
        return self._blocks[-1][0].terms

    def keep(self, kept: Flags) -> None:
        self._blocks = deque((block.keeping(kept), examples) for block, examples in self._blocks)
