"""On a first run, compiles a model's later kernels in a second process, into the disk cache.

That process begins with those that the model needs last, so the two meet in the middle. The model
never waits for it: whatever is missing, it compiles itself.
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

from streamclf.kernels.codes import Codes
from streamclf.kernels.jit import first_compilation
from streamclf.kernels.threads import cores
from streamclf.learners import build
from streamclf.learners.base import Targets
from streamclf.model.combiner import Combiner
from streamclf.model.review import Evidence, ReviewGate
from streamclf.settings import LearnerSpec, ReviewSettings
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH
from streamclf.text.vectors import Vectors


def share_compiling(specs: Sequence[LearnerSpec]) -> None:
    """If kernels turn out to need compiling, let another core see to some of them."""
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


def compile_ahead(specs: Sequence[LearnerSpec]) -> None:
    """Run the review gate, the combiner and the learners over no rows."""
    block = Block.of_vectors(Vectors.empty(), Vectors.empty(), np.zeros((0, STATIC_WIDTH), "i1"), 0)
    truth = np.zeros((0, 1), np.bool_)
    targets = Targets(block.learn, truth, truth, np.zeros(0, np.int64), False, block.learn)
    numbers, evidence = np.zeros(0), Evidence(*[block.learn] * len(Evidence._fields))
    ReviewGate(ReviewSettings()).update(numbers, evidence, (Codes(), targets.known))
    scores = np.zeros((1, *truth.shape), np.float32)
    Combiner([1.0], multi_label=False).predict_then_learn(scores, targets, block, numbers)
    for spec in reversed(specs):
        build(spec).predict_then_learn(block, targets, scores[0])


if __name__ == "__main__":
    compile_ahead(sys.argv[1:])
