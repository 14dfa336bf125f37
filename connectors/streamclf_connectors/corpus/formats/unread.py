"""File types that are not read. Each type is refused by name, and never taken for a table."""

import re
from typing import NamedTuple

from streamclf_connectors.corpus.file import File, FileError

_HEAD = 4096


class _Form(NamedTuple):
    name: str
    start: str
    """A pattern for how the file begins: its bytes as Latin-1, or its text."""
    advice: str


def _by_pandas(reader: str) -> str:
    return f"Convert it, as with pandas.{reader}(PATH).to_csv('data.csv', index=False)."


_AS_TABLE = "Save it as CSV or JSON Lines, with a text and a label for each document."
_AS_TEXT = "Save each document as plain text, in a folder for its class."
_NUMBER = r"[-+]?[\d.]++(?:e[-+]?\d++)?"
_BINARY = [
    _Form("an SQLite database", "SQLite format 3\0", "Export a query with sqlite3 -csv -header."),
    _Form("an Arrow or Feather file", "ARROW1\0|FEA1.{0,8}\0", _by_pandas("read_feather")),
    _Form(
        "an Arrow stream",
        "\xff\xff\xff\xff..\0\0",
        "Save it as Parquet, as with Hugging Face's Dataset.to_parquet.",
    ),
    _Form("an ORC file", "ORC[\0-\x1f].{0,200}\0", _by_pandas("read_orc")),
    _Form("a Python pickle", "\x80(?:[\x04\x05]\x95|[\x02\x03][c\\]}(])", _AS_TABLE),
    _Form("a NumPy array", "\x93NUMPY", _AS_TABLE),
    _Form("an HDF5 file", "\x89HDF", _by_pandas("read_hdf")),
    _Form("an R data file", "RD[AX][23]\n|X\n\0\0\0", "Save it with R's write.csv."),
    _Form("an SPSS file", r"\$FL[23]@", _by_pandas("read_spss")),
    _Form("a Stata file", "<stata_dta>", _by_pandas("read_stata")),
    _Form("a 7z archive", "7z\xbc\xaf", "Unpack it first."),
    _Form("a RAR archive", "Rar!\x1a", "Unpack it first."),
    _Form("an Outlook mailbox", "!BDN", "Convert it to mbox, as with readpst."),
    _Form("a PDF document", "%PDF-", _AS_TEXT),
    _Form("an RTF document", r"\{\\rtf1", _AS_TEXT),
]
_TEXTUAL = [
    _Form(
        "XML",
        r"(?!.*<html)<(?!(?:a|b|div|font|p|span|table)\b)(?:\?xml\s|[\w:-]++[^<>]*+>\s*+<[\w!])",
        _by_pandas("read_xml"),
    ),
    _Form(
        "an SQL dump",
        r"(?>(?:--[^\n]*+\s*+|/\*.*?\*/;?\s*+|(?:SET|PRAGMA|BEGIN|DROP|SELECT|USE)\b[^;]*+;\s*+)*)"
        r"(?:CREATE (?:TABLE|DATABASE)|INSERT INTO) [^\t\n]*[(;]",
        "Load it, and export the table as CSV.",
    ),
    _Form(
        "in Rasa's older Markdown format",
        r"(?>(?:<!--.*?-->\s*+)*)## (?:intent|synonym|regex|lookup):",
        "Convert it to YAML with `rasa data convert nlu` of Rasa 2.",
    ),
    _Form(
        "in the LIBSVM format, which holds numbers and no text",
        rf"(?:[-+\d.,]++(?>(?: (?:qid|\d++):{_NUMBER})+) *+(?:#[^\n]*+)?\n){{2}}",
        "Give the texts that it was made from.",
    ),
    _Form(
        "in Vowpal Wabbit's format",
        # With no namespace, its lines are a table's rows.
        r"[-+\d][^|\n]* \|(\w++) [^\n]*+\n(?:[-+\d][^|\n]* \|\1 [^\n]*+\n){2}",
        r"This makes a table of it: sed -E 's/ [^|]*\|\S* /\t/' PATH > data.tsv",
    ),
    _Form(
        "in a CoNLL format, which labels words and not documents",
        r"-DOCSTART-|# (?:sent_id|newdoc|global\.columns)\b",
        _AS_TABLE,
    ),
]
_YAML = _Form("YAML without Rasa's `nlu` list", "", "Convert it to JSON, as with yq -o json.")
_BY_SUFFIX = {
    ".yml": _YAML,
    ".yaml": _YAML,
    ".xml": _TEXTUAL[0],
    ".sql": _TEXTUAL[1],
    ".toml": _Form("TOML", "", _AS_TABLE),
    ".ods": _Form("an OpenDocument spreadsheet", "", "Save it as xlsx or as CSV."),
    ".docx": _Form("a Word document", "", _AS_TEXT),
    ".odt": _Form("an OpenDocument text", "", _AS_TEXT),
    ".msg": _Form("an Outlook message", "", "Save it as .eml."),
    ".tfrecord": _Form("a TFRecord file", "", _AS_TABLE),
}


def unread_form(file: File) -> str | None:
    """Return what an unsupported file is and what to do about it, or None for any other."""
    head, text = file.head[:_HEAD].decode("latin-1"), file.sample[:_HEAD].lstrip()
    found = [form for form in _BINARY if re.match(form.start, head, re.DOTALL)]
    found += [form for form in _TEXTUAL if re.match(form.start, text, re.DOTALL)]
    form = found[0] if found else _BY_SUFFIX.get(file.suffix)
    return form and f"It is {form.name}. That is not read. {form.advice}"


def refuse_unread(file: File) -> None:
    """Refuse an unsupported file, except in a folder, where the folder's reader decides."""
    if not file.folders and (cause := unread_form(file)):
        raise FileError(f"{cause} If it is in another format after all, give --format.")
