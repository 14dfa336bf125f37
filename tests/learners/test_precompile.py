import os
import subprocess
import sys

import pytest

from streamclf.kernels.threads import cores
from streamclf.learners import default_learners, learner_class
from streamclf.learners.precompile import compile_learners
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings

FIRST_RUN = """
import threading
from streamclf.learners import dense_centroid, precompile
from streamclf.text.vectors import Vectors, row_of

precompile.share_compiling(["dense-centroid"])
row_of(Vectors.empty(), -1)
[helper] = [each for each in threading.enumerate() if each.name == "compiler"]
helper.join()
precompile.compile_learners(["dense-centroid"])
print(len(dense_centroid._predict_then_learn.stats.cache_hits))
"""


@pytest.mark.skipif(cores() < 2, reason="There is no second core.")
def test_a_first_run_finds_in_the_cache_what_the_second_process_compiled(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", FIRST_RUN], env=env).split() == [b"1"]


@pytest.mark.parametrize("name", default_learners(ModelSettings()))
def test_what_is_compiled_ahead_is_what_a_model_calls(name):
    kernel = sys.modules[learner_class(name).__module__]._predict_then_learn
    compile_learners([name])
    ahead = list(kernel.signatures)
    Model(ModelSettings(learners=(name,))).process([Document("1", "red fox", ("animal",))])
    assert kernel.signatures == ahead
