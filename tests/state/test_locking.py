import subprocess
import sys
import time

import pytest

from streamclf.errors import StateError
from streamclf.state import BusyError, lock

HOLD = """
import fcntl, sys
file = open(sys.argv[1], "ab")
fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
input()
"""


def test_a_second_writer_is_refused_until_the_first_lets_go(tmp_path):
    with lock(tmp_path), pytest.raises(BusyError, match="Another streamclf"), lock(tmp_path):
        pass
    with lock(tmp_path):
        pass


def test_a_standby_takes_over_when_the_holder_is_killed(tmp_path):
    command, asked = [sys.executable, "-c", HOLD, tmp_path / "lock"], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()

        def keep_waiting():
            asked.append(True)
            if len(asked) == 3:
                holder.kill()
            time.sleep(0.01)
            return True

        with lock(tmp_path, keep_waiting):
            assert len(asked) >= 3


def test_a_file_is_no_place_for_state(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StateError, match="Give --state a directory"), lock(tmp_path / "file"):
        pass


WITHOUT_FCNTL = """
import sys
sys.modules["fcntl"] = None
from streamclf import Classifier

model = Classifier("perceptron")
model.learn_many(["cheap pills", "lunch today"] * 5, ["spam", "ham"] * 5)
model.save(sys.argv[1])
assert Classifier.load(sys.argv[1]).predict_one("cheap pills") == "spam"
"""


def test_a_classifier_needs_no_file_locks(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_FCNTL, tmp_path / "model"], check=True)


def test_a_state_directory_says_that_it_needs_file_locks(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    with pytest.raises(StateError, match="On Windows"), lock(tmp_path):
        pass
