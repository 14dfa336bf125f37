"""The latest examples, kept so that a challenger can start from where a change began."""

from collections import deque
from dataclasses import replace

from streamclf.kernels.jit import Flags
from streamclf.text.block import Block

LENGTH = 512


class Backlog:
    """A queue of blocks that holds the last `LENGTH` examples."""

    def __init__(self, needs_text: bool) -> None:
        self._needs_text = needs_text
        self._blocks: deque[Block] = deque()
        """The queued blocks. Unlabelled rows are dropped when the backlog is read."""
        self._examples = 0

    def __len__(self) -> int:
        return min(self._examples, LENGTH)

    @property
    def terms(self) -> int:
        """The size of the vocabulary at the latest example."""
        return self._blocks[-1].terms

    def add(self, block: Block) -> None:
        """Queue a block. Unlabelled rows are dropped now only if that saves much memory."""
        if len(block.ids) > 2 * block.examples:
            block = block.rows(block.learn)
        if block.documents and not self._needs_text:
            block = replace(block, documents=())
        self._blocks.append(block)
        self._examples += block.examples
        while self._examples - self._blocks[0].examples >= LENGTH:
            self._examples -= self._blocks.popleft().examples

    def latest(self, count: int) -> Block:
        whole = Block.stacked(self._blocks)
        earlier = self._examples - min(count, LENGTH)
        return whole.rows(whole.learn & (whole.learn.cumsum() > earlier))

    def keep(self, kept: Flags) -> None:
        if self._blocks:
            whole = self.latest(LENGTH).keeping(kept)
            self._blocks, self._examples = deque([whole]), whole.examples
