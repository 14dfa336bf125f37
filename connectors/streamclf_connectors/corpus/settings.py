"""Settings for how files are read, and in what order their records come."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from streamclf.errors import SettingsError

Format = Literal[
    "jsonl",
    "json",
    "csv",
    "parquet",
    "avro",
    "xlsx",
    "arff",
    "rasa",
    "fasttext",
    "reuters",
    "lines",
    "mail",
    "text",
]
DateOrder = Literal["dmy", "mdy", "ymd"]


class ReadSettings(Struct, frozen=True):
    format: Annotated[
        Format | None,
        Meta(
            description="What the files are, where that is not found: jsonl, json, csv, parquet, "
            "avro, xlsx, arff, rasa, fasttext, reuters, mail, lines (a document a line) or text (a "
            "document a file).",
            extra={"metavar": "NAME"},
        ),
    ] = None
    encoding: Annotated[
        str | None, Meta(description="The encoding, if not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    delimiter: Annotated[
        str | None,
        Meta(
            description="What separates a table's cells, or 'tab'.", extra={"metavar": "CHARACTER"}
        ),
    ] = None
    header: Annotated[bool | None, Meta(description="Whether a table's columns have names.")] = None
    sheet: Annotated[
        str | None,
        Meta(description="The sheet of a workbook to read, or the list in a JSON object."),
    ] = None
    labels: Annotated[bool, Meta(description="Read the labels that the files have.")] = True
    check_labels: Annotated[
        bool, Meta(description="Stop where the labels do not look like classes.")
    ] = True
    class_depth: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Take the class from the folder this far below PATH, not the innermost."),
    ] = None
    date_order: Annotated[DateOrder | None, Meta(description="How to read 01/02/03.")] = None
    exclude: Annotated[
        tuple[str, ...],
        Meta(
            description="Leave out the files or folders of this name, which may hold *.",
            extra={"metavar": "PATTERN"},
        ),
    ] = ()
    max_member_bytes: Annotated[
        int, Meta(ge=1, description="The largest file in a tar or zip, unpacked, in bytes.")
    ] = 8_000_000_000

    @property
    def delimiter_character(self) -> str | None:
        return "\t" if self.delimiter in ("tab", r"\t") else self.delimiter

    def __post_init__(self) -> None:
        if (mark := self.delimiter_character) is not None and (len(mark) != 1 or mark in '"\r\n'):
            raise SettingsError("--delimiter must be one character, or the word 'tab'.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise SettingsError(
                f"--encoding {self.encoding} is not known. Try a name such as cp1251 or gb18030."
            ) from None


class OrderSettings(Struct, frozen=True):
    shuffle: Annotated[
        int | None,
        Meta(description="Shuffle the documents, with this seed.", extra={"metavar": "SEED"}),
    ] = None
    sort_by_time: Annotated[bool, Meta(description="Sort the documents by their time.")] = False
    label_delay: Annotated[
        int, Meta(ge=0, description="Let each label arrive this many documents after its own.")
    ] = 0
    label_fraction: Annotated[
        float, Meta(ge=0, le=1, description="The share of the documents that keep their label.")
    ] = 1.0

    def __post_init__(self) -> None:
        if self.shuffle is not None and self.sort_by_time:
            raise SettingsError("--shuffle and --sort-by-time are two orders. Give one of them.")
