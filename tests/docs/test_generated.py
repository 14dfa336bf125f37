import pytest

from tests.docs.generated import REFERENCE, TABLES, current


@pytest.mark.parametrize("name", TABLES)
def test_a_generated_page_is_what_the_code_gives(name):
    written = (REFERENCE / name).read_text(encoding="utf-8")
    assert written == current(name), "run `python -m tests.docs.generated`"
