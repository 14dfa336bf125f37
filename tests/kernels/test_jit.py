"""The disk cache of kernels, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

HEADER = "from streamclf.kernels.jit import kernel\n"
REPORT = "import top; print(top.answer(), len(top.answer.stats.cache_hits))"


def run(folder, **variables):
    path = os.pathsep.join([str(folder), *sys.path])
    env = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": "", **variables}
    command = [sys.executable, "-B", "-c", REPORT]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).split()


@pytest.mark.parametrize(
    ("imports", "expression"),
    [("from limits import MOST", "MOST"), ("from middle import most", "most()")],
    ids=["imported", "in a callee"],
)
def test_the_cache_notices_a_changed_constant_in_another_file(tmp_path, imports, expression):
    (tmp_path / "limits.py").write_text("MOST = 4")
    (tmp_path / "middle.py").write_text(
        f"{HEADER}from limits import MOST\n@kernel\ndef most(): return MOST"
    )
    (tmp_path / "top.py").write_text(
        f"{HEADER}{imports}\n@kernel\ndef answer(): return {expression}"
    )
    assert [run(tmp_path), run(tmp_path)] == [["4", "0"], ["4", "1"]]
    (tmp_path / "limits.py").write_text("MOST = 5")
    assert run(tmp_path) == ["5", "0"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "top.py").write_text(f"{HEADER}@kernel\ndef answer(): return 4")
    # Permissions do not stop root. A file where a directory is needed stops anyone.
    (blocked := tmp_path / "__pycache__").touch()
    assert run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["4", "0"]


def test_a_callers_own_numba_code_can_use_what_a_kernel_compiled_first(tmp_path):
    (tmp_path / "top.py").write_text(
        f"{HEADER}import numba, numpy as np\n"
        "def total(): return int(np.ones(4).sum())\n"
        "ours, answer = kernel(total), numba.njit(nogil=True, error_model='numpy')(total)\n"
        "assert ours() == 4"
    )
    assert run(tmp_path) == ["4", "0"]
