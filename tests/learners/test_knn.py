import numpy as np
import pytest

from streamclf.learners import build
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.learners.driving import Driver, Row

QUERY = {0: 1.0}
ONE_NEAR_AND_TWO_FAR = [Row({0: 0.875}, {0}), Row({0: 0.25}, {1}), Row({0: 0.125}, {1})]


def taught(settings, rows):
    driver = Driver(build(f"knn:{settings}"))
    driver.predict_then_learn(rows)
    return driver


def neighbours(driver, vector):
    found = driver.learner.neighbours(driver.block([Row(vector)]), most=5)
    return [found.ids[place] for place in found.places[0] if place >= 0]


@pytest.mark.parametrize(
    ("settings", "winner"),
    [("k=3,votes=similarity", 0), ("k=3,votes=majority", 1), ("k=1,votes=majority", 0)],
)
def test_one_near_example_beats_two_far_ones_except_by_majority(settings, winner):
    assert np.argmax(taught(settings, ONE_NEAR_AND_TWO_FAR).scores(QUERY)) == winner


def test_neighbours_come_nearest_first_and_share_a_term_with_the_query():
    driver = taught("k=5", [*ONE_NEAR_AND_TWO_FAR, Row({0: 0.5}, {0}), Row({1: 1.0}, {0})])
    assert neighbours(driver, QUERY) == ["0", "3", "1", "2"]


def test_an_example_has_a_say_until_the_window_has_passed_it():
    driver = taught("window=10,edited=false", [Row(QUERY, {0}), *[Row({1: 1.0}, {1})] * 9])
    assert neighbours(driver, QUERY) == ["0"]
    driver.predict_then_learn([Row({1: 1.0}, {1})])
    assert neighbours(driver, QUERY) == []
    assert driver.scores(QUERY) == [0, 0]


def test_an_edited_window_is_not_filled_by_what_it_already_gets_right():
    rows = [Row(QUERY, {0}), *[Row({1: 1.0}, {1})] * 100]
    driver = taught("window=10,edited=true", rows)
    assert neighbours(driver, QUERY) == ["0"]
    assert neighbours(driver, {1: 1.0}) == ["1"]


def test_an_edited_window_keeps_an_example_that_it_nearly_got_wrong():
    rows = [Row({0: 1.0}, {0}), Row({1: 1.0}, {1}), Row({0: 0.6, 1: 0.5}, {0})]
    driver = taught("k=5,votes=similarity,edited=true", rows)
    assert neighbours(driver, QUERY) == ["0", "2"]


@pytest.mark.parametrize(
    ("multi_label", "wrong"), [(False, ("ham",)), (True, ("ham",)), (True, ())]
)
def test_a_correction_takes_the_old_example_out(multi_label, wrong):
    model = Model(ModelSettings(("knn",), multi_label=multi_label))
    before = [Document("other", "hello", ("ham",)), Document("wrong", "win a prize", wrong)]
    model.process([*before, Document("right", "win a prize", ("spam",))], {2: wrong})
    answers = model.process([Document("query", "win a prize")], explain=True)
    assert answers.by_learner["knn"] == [("spam",)]
    assert "wrong" not in answers.predictions()[0].neighbours
