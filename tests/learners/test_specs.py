import re
from pathlib import Path

import msgspec
import pytest

from streamclf.errors import SettingsError
from streamclf.learners import NAMES, build


def test_a_spec_gives_a_learner_its_settings():
    settings = build("naive-bayes:half-life=200, smoothing=0.5,subwords=false").settings
    assert (settings.half_life, settings.smoothing, settings.subwords) == (200, 0.5, False)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("forest", "no learner 'forest'.*perceptron"),
        ("knn:size=5", "size.*Its settings are.*window"),
        ("knn:k=0", ">= 1.*k"),
        ("mlp:rate=fast", "float.*rate"),
        ("svm:cost=nan", "cost"),
        ("kernel-perceptron:kernel=cubic", "cubic"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_cause(spec, message):
    with pytest.raises(SettingsError, match=message):
        build(spec)


@pytest.mark.parametrize("name", NAMES)
def test_the_docs_give_each_setting_with_its_default(name):
    page = (Path(__file__).parents[2] / "docs/internals/learners.md").read_text(encoding="utf-8")
    section = page.split(f"### {name}\n")[1].partition("\n#")[0]
    defaults = msgspec.structs.asdict(build(name).settings)
    with_subwords = re.search(r"It is `true` for(.*?)and `false`", page, re.DOTALL)[1]
    assert (f"`{name}`" in with_subwords) == defaults.pop("subwords", False)
    assert dict(re.findall(r"^\| `(.+?)` \| (.+?) \|", section, re.MULTILINE)) == {
        key.replace("_", "-"): str(value).lower() for key, value in defaults.items()
    }
