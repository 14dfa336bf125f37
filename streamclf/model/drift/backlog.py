"""The latest examples, kept so that a challenger can start from where a change began."""

from collections import deque

import numpy as np

from streamclf.kernels.jit import Flags
from streamclf.text.block import Block

LENGTH = 512


class Backlog:
    """A queue of blocks that holds the last `LENGTH` examples."""

    def __init__(self) -> None:
        self._blocks: deque[Block] = deque()
        self._rows = 0

    def __len__(self) -> int:
        return min(self._rows, LENGTH)

    def add(self, examples: Block) -> None:
        self._blocks.append(examples)
        self._rows += len(examples)
        while self._rows - len(self._blocks[0]) >= LENGTH:
            self._rows -= len(self._blocks.popleft())

    def latest(self, count: int) -> Block:
        wanted = np.arange(self._rows) >= self._rows - min(count, LENGTH)
        return Block.stacked(self._blocks).rows(wanted)

    def keep(self, kept: Flags) -> None:
        self._blocks = deque(block.keeping(kept) for block in self._blocks)
