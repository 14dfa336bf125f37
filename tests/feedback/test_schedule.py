import pytest

from streamclf.feedback.schedule import seconds_allowed
from streamclf.model.model import Model
from streamclf.settings import ModelSettings


def test_the_default_model_takes_over_after_the_documented_time():
    settings = Model(ModelSettings()).settings
    assert seconds_allowed(10_000, 10_000 * 400, 10, settings) == pytest.approx(2 + 3, abs=0.5)
