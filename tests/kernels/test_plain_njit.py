"""The way round `kernels/compiler.py`, for a version of numba that it was not tested with."""

import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from streamclf.kernels.jit import TESTED_NUMBA

ROOT = Path(__file__).parents[2]
PRIVATE_IMPORT = re.compile(
    r"^\s*(from|import) numba(\.(?!extending\b)| import .*\b(core|_))", re.M
)
PREDICT = """
import sys
import numba

numba.__version__ = sys.argv[1]

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings

topics = {"money": "card charged twice", "post": "parcel is late", "login": "Paßwort lost"}
names = [list(topics)[n * n % 7 % 3] for n in range(600)]
documents = [
    Document(str(n), f"{topics[names[n - (n % 9 == 0)]]} order {n % 50} " * (1 + n % 9), (name,))
    for n, name in enumerate(names)
]
model = Model(ModelSettings())
answers = model.process(documents)
print("streamclf.kernels.compiler" in sys.modules)
print(answers.best, answers.confidences.tolist(), answers.novelty.tolist())
print(model.probabilities([Document("", "my parcel"), Document("", "the card")]))
"""


def predict(version):
    printed = subprocess.check_output([sys.executable, "-c", PREDICT, version], text=True)
    return printed.split("\n", 1)


@pytest.mark.slow
def test_another_version_of_numba_gives_the_same_predictions_through_plain_njit():
    used_compiler, expected = predict(numba.__version__)
    assert used_compiler == str(numba.__version__.startswith(TESTED_NUMBA))
    assert predict("99.0.0") == ["False", expected]


def test_the_pinned_numba_is_the_tested_one():
    assert f"\nnumba=={TESTED_NUMBA}" in (ROOT / "constraints.txt").read_text()


def test_only_the_compiler_imports_numbas_private_parts():
    files = [*(ROOT / "streamclf").rglob("*.py"), *(ROOT / "connectors").rglob("*.py")]
    found = [path for path in files if PRIVATE_IMPORT.search(path.read_text())]
    assert found == [ROOT / "streamclf/kernels/compiler.py"]
