"""On a first run, compiles a model's later kernels in a second process, into the disk cache.

The model begins with the kernels for text, and that process with the learners. The model never
waits for it: whatever is missing, it compiles itself.
"""

import atexit
import gc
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
from streamclf.learners.base import DenseLearner, Targets
from streamclf.model.combiner import Combined, Combiner
from streamclf.model.features import Extracted
from streamclf.model.novelty import Novelty
from streamclf.model.predictions import Answers
from streamclf.model.review import Given, ReviewGate
from streamclf.model.scores import Choices, Scores, best_columns
from streamclf.settings import LearnerSpec, ReviewSettings
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH
from streamclf.text.vectors import Vectors


def share_compiling(specs: Sequence[LearnerSpec]) -> None:
    """If kernels turn out to need compiling, let another core see to some of them."""
    if specs and cores() > 1 and not getattr(sys, "frozen", False):
        first_compilation.on_cache_miss = partial(_start, specs)
        first_compilation.foresee(best_columns)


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
    """Run the learners, and then all that follows them, over no rows.

    Learners of terms share most of their code, so they come first. The rest go from the last to
    the first, so that this process and the model meet in the middle.
    """
    block = Block.of_vectors(Vectors.empty(), Vectors.empty(), np.zeros((0, STATIC_WIDTH), "i1"), 0)
    flags, integers, numbers = block.learn, np.zeros(0, np.int64), np.zeros(0)
    truth, scores = np.zeros((0, 1), np.bool_), np.zeros((1, 0, 1), np.float32)
    targets = Targets(flags, truth, truth, integers, False, flags)
    learners = list(map(build, specs))
    dense = [each for each in learners if isinstance(each, DenseLearner)]
    for learner in [each for each in learners if each not in dense] + dense[::-1]:
        learner.predict_then_learn(block, targets, scores[0])

    review = ReviewSettings()
    ReviewGate(review).mark(Given([], Codes(), integers, numbers, np.zeros(0, np.uint8), flags))
    combined, best = Combined(np.zeros((0, 1)), numbers, flags, flags), np.zeros((2, 0), np.int64)
    scored = Scores([], Choices([], best), integers, flags, flags, combined, numbers)
    extracted = Extracted(block, np.zeros(0, np.float32), flags, numbers, flags)
    Answers([], specs, False, 1).add(0, 0, extracted, [scored], review)
    Novelty().check(scores[0], integers, block)
    best_columns(scores, combined.probabilities, integers, best)
    Combiner([1.0], multi_label=False).predict_then_learn(scores, targets, block, numbers)


if __name__ == "__main__":
    gc.set_threshold(20_000)  # Compiling makes many objects that live long.
    compile_ahead(sys.argv[1:])
