"""One small invented corpus, and the ways in which it can be saved."""

import csv
import io
import json
import tarfile
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
from msgspec.structs import fields

from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus
from streamclf.messages import MessageSettings
from streamclf.records import Rejected

ROWS = [
    ("Where is my parcel, please?", "shipping"),
    ('The café charged me "twice"; refund £5', "billing"),
    ("My parcel is late again", "shipping"),
    ("Two lines:\nthe invoice is naïve – and wrong", "billing"),
    ("No sign of the parcel", "shipping"),
    ("Refund the invoice now", "billing"),
]
EXPECTED = [(text, (label,)) for text, label in ROWS]
HEADER = ("text", "label")
MESSAGES = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def corpus(*paths, multi_label=False, timed=False, **options):
    groups = [
        kind(**{each.name: options.pop(each.name) for each in fields(kind) if each.name in options})
        for kind in (MessageSettings, ReadSettings, OrderSettings)
    ]
    assert not options
    return open_corpus(
        list(map(str, paths)), *groups, multi_label=multi_label, timed=timed, dated=True
    )


def read(*paths, **options):
    return list(records_of(corpus(*paths, **options)))


def records_of(source):
    return (record for batch in source.batches() for record in batch.records)


def gist(records):
    """Text and labels, or the reason for a rejection."""
    return [
        record.reason if isinstance(record, Rejected) else (record.text, record.labels)
        for record in records
    ]


def table(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def json_lines(messages=MESSAGES):
    return "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(messages=MESSAGES):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(messages), out)
    return out.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def mail(subject, body="Hello", day=1, headers=""):
    date = f"Date: {day} Mar 2024 09:00:00 +0000\n" if day else ""
    return f"From: a@example.com\nSubject: {subject}\n{date}{headers}\n{body}\n"


def mbox(*mails):
    return "".join(f"From a@example.com  Fri Mar  1 09:00:00 2024\n{each}\n" for each in mails)


def story(number, topics, text):
    listed = "".join(f"<D>{topic}</D>" for topic in topics)
    return (
        f'<REUTERS TOPICS="YES" NEWID="{number}">\n'
        f"<DATE> {9 - number}-MAR-1987 09:15:05.40</DATE>\n"
        f"<TOPICS>{listed}</TOPICS>\n<PLACES><D>peru</D></PLACES>\n<UNKNOWN>&#5;grain</UNKNOWN>\n"
        f"<TEXT>&#2;\n{text}&#3;</TEXT>\n</REUTERS>\n"
    )
