"""On a first run, compiles the learners' kernels in a second process, into the disk cache.

A model needs its other kernels first, and finds these ready when it comes to them. It never waits
for that process: whatever is missing, it compiles itself.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from threading import Thread

import numpy as np

from streamclf.kernels.jit import first_compilation
from streamclf.kernels.threads import cores
from streamclf.learners import build
from streamclf.learners.base import Targets
from streamclf.settings import LearnerSpec
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH
from streamclf.text.vectors import Vectors


def share_compiling(specs: Sequence[LearnerSpec]) -> None:
    """If kernels turn out to need compiling, let another core see to these learners'."""
    if specs and cores() > 1 and not getattr(sys, "frozen", False):
        first_compilation.on_cache_miss = partial(_start, specs)


def _start(specs: Sequence[LearnerSpec]) -> None:
    with suppress(OSError):
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *specs],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        Thread(target=helper.wait, name="compiler", daemon=True).start()
        atexit.register(helper.kill)


def compile_learners(specs: Sequence[LearnerSpec]) -> None:
    """Run each over no rows. The model begins with the first, so this begins with the last."""
    block = Block.of_vectors(Vectors.empty(), Vectors.empty(), np.zeros((0, STATIC_WIDTH), "i1"), 0)
    truth = np.zeros((0, 1), np.bool_)
    targets = Targets(block.learn, truth, truth, np.zeros(0, np.int64), False, block.learn)
    for spec in reversed(specs):
        build(spec).predict_then_learn(block, targets, np.zeros(truth.shape, np.float32))


if __name__ == "__main__":
    compile_learners(sys.argv[1:])
