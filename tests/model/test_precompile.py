import os
import subprocess
import sys

import pytest

from streamclf.kernels.threads import cores
from streamclf.learners import default_learners, learner_class
from streamclf.model import combiner, novelty, predictions, review, scores
from streamclf.model.model import Model
from streamclf.model.precompile import compile_ahead
from streamclf.records import Document
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.state.models import Scorer

FIRST_RUN = """
import threading
from streamclf.learners import dense_centroid
from streamclf.model import precompile
from streamclf.text.vectors import Vectors, row_of

precompile.share_compiling(["dense-centroid"])
row_of(Vectors.empty(), -1)
[helper] = [each for each in threading.enumerate() if each.name == "compiler"]
helper.join()
precompile.compile_ahead(["dense-centroid"])
print(len(dense_centroid._predict_then_learn.stats.cache_hits))
"""


@pytest.mark.skipif(cores() < 2, reason="There is no second core.")
def test_a_first_run_finds_in_the_cache_what_the_second_process_compiled(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", FIRST_RUN], env=env).split() == [b"1"]


def test_what_is_compiled_ahead_is_what_a_model_calls():
    specs = default_learners(ModelSettings())
    learners = [sys.modules[learner_class(spec).__module__] for spec in specs]
    kernels = [module._predict_then_learn for module in (*learners, combiner)]
    kernels += [review._mark, predictions._fill, novelty._check]
    kernels += [scores.best_columns]
    compile_ahead(specs)
    ahead = [list(kernel.signatures) for kernel in kernels]
    scorer = Scorer(Model(ModelSettings()), review.ReviewGate(ReviewSettings()))
    scorer.learn([Document("1", "red fox", ("animal",))], {})
    assert [kernel.signatures for kernel in kernels] == ahead
