import json
import shlex

import pytest

from streamclf.state import describe
from tests.http.clients import Served
from tests.kafka.deployment import messages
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


def test_several_encoders_meet_under_each_learner(streamclf, archive):
    encoders = "--encoder", "none", "--encoder", "static", "--resamples", 0, "--json"
    found = json.loads(streamclf("compare", archive, *encoders).stdout)
    assert found["learners"].keys() == {"default with none", "default with static"}
    replayed = json.loads(streamclf("replay", archive, "--encoder", "none", "--json").stdout)
    assert found["learners"]["default with none"]["errors"] == replayed["errors"]


def test_beside_a_service_the_last_line_switches_it_to_what_beats_its_settings(streamclf, tmp_path):
    with Served(tmp_path, "--learner", "tree", "--checkpoint-every", "100ms") as served:
        served.start().post("/documents", messages(400))
        served.process.wait_until(lambda: describe(served.state).examples == 400, "a checkpoint")
        state, env = ("--state", served.state), {"STREAMCLF_API_TOKEN": served.token}
        lines = streamclf("compare", *state, "--learner", "svm").stdout.splitlines()
        assert lines[-2:] == ["svm beats the present settings. For `rebuild`:", "--learner svm"]
        streamclf("rebuild", *state, *shlex.split(lines[-1]), env=env)
        served.process.reaches("rebuilds_total", 1).stop()
    again = json.loads(streamclf("compare", *state, "--no-drift", "--json").stdout)
    assert (again["pick"], again["flags"]) == ("present", "")
    assert again["learners"].keys() == {"present", "changed"}
    [svm] = [line.split() for line in lines if line.split()[:1] == ["svm"] and "%" in line]
    assert svm[1] == f"{again['learners']['present']['error_rate']:.2%}"


def test_an_archive_and_a_state_are_not_both_taken(streamclf, archive, tmp_path):
    for arguments in ([], [archive, "--state", tmp_path]):
        assert "either" in streamclf("compare", *arguments, code=2).stderr
