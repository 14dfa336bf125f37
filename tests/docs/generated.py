"""The pages that are made from the code. `python -m tests.docs.generated` writes them again."""

from pathlib import Path

from tests.cli.flag_table import flag_table
from tests.docs.metric_table import metric_table

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
TABLES = {"flags.md": flag_table, "metrics.md": metric_table}
_MARK = "<!-- The rest is written by `python -m tests.docs.generated`. -->\n"


def current(name):
    """Return the page's introduction as it stands, followed by the table that the code gives."""
    introduction = (REFERENCE / name).read_text(encoding="utf-8").partition(_MARK)[0]
    return f"{introduction}{_MARK}\n{TABLES[name]().strip()}\n"


if __name__ == "__main__":
    for name in TABLES:
        (REFERENCE / name).write_text(current(name), encoding="utf-8")
