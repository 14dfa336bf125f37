import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import gist, read

NLU = """version: "3.1"
nlu:
# What people say
- synonym: Rome
  examples: |
    - Roma
- intent: travel
  examples: |
    - to [Rome](city) from [Oslo]{"entity": "city", "role": "start"}
    - seat 4: [window]
- intent: no
  examples:
  - text: |
      not at all
    metadata: {mood: firm}
"""
EXAMPLES = [
    ("to Rome from Oslo", ("travel",)),
    ("seat 4: [window]", ("travel",)),
    ("not at all", ("no",)),
]


def test_examples_are_read_without_their_annotations(save):
    assert gist(read(save("nlu.yml", NLU))) == EXAMPLES


def test_a_projects_other_files_are_passed_over(save):
    save("data/nlu.yml", NLU)
    save("data/rules.yml", "rules:\n- rule: greet\n  steps:\n  - intent: no\n")
    assert gist(read("data")) == EXAMPLES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("nlu:\n- intent: a\n examples: b\n", r"not valid YAML.*line 3"),
        ("nlu:\n- " + "[" * 900, "not valid YAML"),
        ("nlu:\n- &a {intent: a, examples: [" + "x" * 500 + "]}\n" + "- *a\n" * 50, "over 1,000"),
    ],
    ids=["indent", "nesting", "aliases"],
)
def test_broken_or_endless_yaml_is_refused(save, content, cause):
    with pytest.raises(StreamclfError, match=cause):
        read(save("nlu.yml", content), max_document_bytes=1000)
