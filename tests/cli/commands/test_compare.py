import json
import shlex

import pytest

from tests.streams import tickets


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "tickets.csv"
    rows = "".join(f"{each.text},{each.labels[0]},{each.id}\n" for each in tickets(500))
    path.write_text(f"text,label,serial\n{rows}")
    return path


def test_the_last_line_makes_replay_repeat_the_result_of_the_pick(streamclf, archive):
    named = ["--learner", "knn:k=1", "--learner", "winnow+naive-bayes", "--no-drift"]
    lines = streamclf("compare", archive, *named).stdout.splitlines()
    assert lines[-1] == "--learner winnow --learner naive-bayes --no-drift"
    replayed = json.loads(streamclf("replay", archive, *shlex.split(lines[-1]), "--json").stdout)
    best = next(line for line in lines if "%" in line).split()
    assert best[:2] == ["winnow+naive-bayes", f"{replayed['error_rate']:.2%}"]
    assert best[3] == f"{replayed['macro_f1']:.1%}"


def test_json_holds_the_figures_of_a_sample(streamclf, archive):
    options = ["--learner", "default", "--learner", "knn:k=1", "--sample", 200, "--json"]
    table = f"{archive.read_text()}text,{'long' * 100},last\n"
    found = json.loads(streamclf("compare", "-", *options, input=table).stdout)
    assert (found["labelled"], found["sampled"], found["rejected"]) == (500, 200, 1)
    assert found["pick"] == "default"
    assert found["flags"].count("--learner") > 1
    for each in found["learners"].values():
        assert each["error_interval"][0] < each["errors"] / 200 < each["error_interval"][1]
        assert min(each["documents_per_second"], each["memory_bytes"], each["variance"]) > 0


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (["--learner", "winnow", "--learner", "knn:kk=1"], 2, "'knn:kk=1'"),
        (["--label-field", "serial", "--max-classes", 50], 1, "'serial' holds more than 50"),
    ],
)
def test_a_mistake_is_refused_before_any_learning(streamclf, archive, options, code, said):
    done = streamclf("compare", archive, *options, code=code)
    assert said in done.stderr
    assert not done.stdout
