import doctest
import re
from pathlib import Path

from streamclf.api import classifier

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "python.md"


def test_the_examples_in_the_manual_and_the_docstrings_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unfenced = re.sub("^```.*", "", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    examples = doctest.DocTestParser().get_doctest(unfenced, {}, PAGE.name, str(PAGE), 0)
    for result in (doctest.DocTestRunner().run(examples), doctest.testmod(classifier)):
        assert result.attempted
        assert not result.failed
