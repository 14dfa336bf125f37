"""A second core changes when work is done, and never what comes of it."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from streamclf.kernels import threads
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings


@pytest.fixture(autouse=True)
def second_core(monkeypatch):
    with ThreadPoolExecutor(1) as worker:
        monkeypatch.setattr(threads, "_worker", lambda process: worker)
        yield worker


def test_work_goes_ahead_only_when_asked():
    here = threading.current_thread()
    results = threads.Prefetcher(lambda n: (n, threading.current_thread() is here), range(3))
    assert next(results) == (0, True)
    results.prefetch()
    assert [next(results), next(results)] == [(1, False), (2, True)]


def test_no_work_goes_on_after_a_failure():
    done = []

    def slowly(number):
        time.sleep(0.05)
        done.append(number)

    with pytest.raises(KeyError), closing(threads.Prefetcher(slowly, range(5))) as results:
        raise KeyError(next(results), results.prefetch())
    assert done == [0, 1]


def test_every_job_is_done_once_even_while_the_other_thread_is_busy(second_core):
    busy, done = threading.Event(), []
    second_core.submit(busy.wait)
    try:
        threads.in_parallel(done.append, range(4))
    finally:
        busy.set()
    assert sorted(done) == [0, 1, 2, 3]


def test_a_failure_on_the_other_thread_is_raised_here():
    both, here = threading.Barrier(2), threading.current_thread()

    def job(_):
        both.wait(10)
        if threading.current_thread() is not here:
            raise KeyError

    with pytest.raises(KeyError):
        threads.in_parallel(job, range(2))


@pytest.mark.parametrize(
    "bound",
    [
        {"max_terms": 20_000},
        {"max_memory": 16},
        {"max_memory": 16, "learners": ("winnow", "mlp")},
        {"max_terms": 5000, "weighting": "counts", "subwords": 0},
    ],
)
def test_a_model_that_keeps_pruning_answers_alike_on_one_core_and_on_two(bound, monkeypatch):
    random = np.random.default_rng(0)
    words = random.zipf(1.1, (4000, 40)) % 10**6
    stream = [
        Document(str(row), " ".join(map(str, line)), (f"c{line[0] % 5}",) if row % 9 else None)
        for row, line in enumerate(words)
    ]
    unbounded, on_two = (
        Model(ModelSettings(**bound | {"max_terms": 10**6, "max_memory": 1000})),
        Model(ModelSettings(**bound)),
    )
    expected = on_two.process(stream).predictions()
    assert expected != unbounded.process(stream).predictions()

    monkeypatch.setattr(threads, "_worker", lambda process: None)
    on_one, found = Model(ModelSettings(**bound)), []
    for start in range(0, len(stream), 300):
        found += on_one.process(stream[start : start + 300]).predictions()
        on_one = Model.restore(on_one.snapshot())
    assert found == expected


LATE_LEARNER = """
import threading
from streamclf import Classifier

def learn():
    threading.main_thread().join()
    classifier = Classifier()
    texts = [f"cheap pills {n} " * 40 if n % 2 else f"lunch today {n} " * 40 for n in range(3000)]
    classifier.learn_many(texts, ["ham", "spam"] * 1500)
    print(classifier.predict_one("cheap pills"))

threading.Thread(target=learn).start()
"""


def test_a_thread_that_outlives_the_main_one_still_learns():
    done = subprocess.run([sys.executable, "-c", LATE_LEARNER], capture_output=True, text=True)
    assert done.stdout == "spam\n", done.stderr


def test_a_thread_that_works_alone_asks_for_no_help():
    def whereabouts():
        results = threads.Prefetcher(lambda _: threading.current_thread(), range(1))
        results.prefetch()
        helped = threads.in_parallel(
            lambda _: time.sleep(0.01) or threading.current_thread(), "abc"
        )
        return {threading.current_thread(), next(results), *helped}

    with ThreadPoolExecutor(1, initializer=threads.work_alone) as alone:
        assert len(alone.submit(whereabouts).result()) == 1
    assert len(whereabouts()) == 2
