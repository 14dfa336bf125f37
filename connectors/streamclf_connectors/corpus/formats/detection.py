"""Detects a file's format, by its content first and its name second."""

import re
from collections.abc import Callable, Iterator

from streamclf_connectors.corpus.batching import Chunk
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, FileError, not_text
from streamclf_connectors.corpus.formats.unread import refuse_unread
from streamclf_connectors.corpus.schema.columns import is_usual
from streamclf_connectors.corpus.settings import Format

from . import arff, avro, delimited, json_files, lines, mail, parquet, rasa, reuters, workbook

_READERS: dict[Format, Callable[[File, ReadContext], Iterator[Chunk]]] = {
    "jsonl": json_files.read_lines,
    "json": json_files.read_values,
    "csv": delimited.read_delimited,
    "parquet": parquet.read_parquet,
    "avro": avro.read_avro,
    "xlsx": workbook.read_workbook,
    "arff": arff.read_arff,
    "rasa": rasa.read_rasa,
    "fasttext": lines.read_fasttext,
    "lines": lines.read_plain_lines,
    "reuters": reuters.read_reuters,
}
"""The formats that are read as they come. Mail and text are collected by `folders`."""

_LINES_JUDGED = 200
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_YAML_SUFFIXES = (".yml", ".yaml")
_REUTERS = re.compile(rb"\s*(<!DOCTYPE lewis[^>]*>\s*)?<REUTERS[ >]")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[\s*"|\s*\[\s*\]\s*$')


def read_chunks(kind: Format, file: File, context: ReadContext) -> Iterator[Chunk]:
    return _READERS[kind](file, context)


def format_of(file: File, context: ReadContext) -> Format:
    if file.head.startswith(b"PAR1") and b"\0" in file.head:
        return "parquet"
    if file.head.startswith(avro.MAGIC):
        return "avro"
    if file.head.startswith(b"PK\x03\x04") and (not file.folders or file.suffix.startswith(".xls")):
        refuse_unread(file)
        return "xlsx"
    if _REUTERS.match(file.head):
        return "reuters"
    if file.suffix == ".eml" or (file.suffix not in _TABLE_SUFFIXES and mail.is_mail(file.head)):
        return "mail"
    if file.is_binary:
        if file.folders:
            return "text"  # One document to reject, or a file to pass over.
        refuse_unread(file)
        raise FileError(not_text(file))
    if file.suffix == ".arff" or arff.START.match(file.sample):
        return "arff"
    if (file.suffix in _YAML_SUFFIXES or not (file.suffix or file.folders)) and rasa.START.search(
        file.sample
    ):
        return "rasa"
    return _text_format(file, context)


def _text_format(file: File, context: ReadContext) -> Format:
    top = [line for line in file.sample.split("\n", _LINES_JUDGED)[:_LINES_JUDGED] if line.strip()]

    def most(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(line)) for line in top) >= len(top) > 0

    if "{" in file.sample and most(
        lambda line: line.startswith("{") and line.rstrip().endswith("}")
    ):
        return "json" if len(top) == 1 and file.suffix == ".json" else "jsonl"
    if file.suffix in _JSON_LINES_SUFFIXES and not re.match(r"\s*(\[|\{\n)", file.sample):
        return "jsonl"
    if _JSON_START.match(file.sample) or file.suffix == ".json":
        return "json"
    if file.suffix in _JSON_LINES_SUFFIXES:
        return "jsonl"
    if (
        top
        and "__label__" in file.sample
        and (top[0].startswith("__label__") or most(lines.LABEL_WORD.search))
    ):
        return "fasttext"
    if file.suffix in (".html", ".htm"):
        return "text"
    refuse_unread(file)
    if file.suffix in _TABLE_SUFFIXES:
        return "csv"
    return _bare_format(file, context, top)


def _bare_format(file: File, context: ReadContext, top: list[str]) -> Format:
    """Choose between table and text, for a file whose name and first bytes do not tell."""
    tabs = {line.strip().count("\t") for line in top}
    tabular = len(tabs) == 1 and tabs != {0}
    if file.folders:
        # Deep in a folder a file is a document, unless it is a table beyond doubt.
        return "csv" if tabular and len(top) >= (3 if len(file.folders) == 1 else 100) else "text"
    header = top and any(is_usual(cell, "text") for cell in re.split("[\t,;|]", top[0][:1000]))
    told = context.named or context.settings.delimiter or context.settings.header is not None
    return "csv" if context.settings.labels or tabular or header or told else "lines"
