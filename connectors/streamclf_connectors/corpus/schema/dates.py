"""Dates and times as exports write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_tz
from reprlib import repr as quoted

from dateutil import parser

from streamclf.messages import UnreadableError, standard_time
from streamclf_connectors.corpus.file import FileError
from streamclf_connectors.corpus.settings import DateOrder

_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
_LONGEST_DATE = 100
# A spreadsheet counts days from the end of 1899. These are the years from 1954 to 2119.
_SPREADSHEET_DAYS = range(20_000, 80_000)
_SPREADSHEET_EPOCH = 25_569


class DateParser:
    """Parses a column of dates in one format. Raises if day and month are ambiguous."""

    def __init__(self, sample: Iterable[object], order: DateOrder | None) -> None:
        values = [text for value in sample if value is not None and (text := str(value).strip())]
        self._order = order or _order_shown_by(values)
        self._counts_days = bool(values) and all(
            _NUMBER.fullmatch(value) and int(float(value)) in _SPREADSHEET_DAYS for value in values
        )
        self._compact = bool(values) and all(map(_COMPACT_DATE.fullmatch, values))

    def read(self, value: object) -> float | None:
        if not (text := str(value).strip()):
            return None
        if _NUMBER.fullmatch(text) and not self._compact:
            days = float(text) - _SPREADSHEET_EPOCH
            return days * 86_400 if self._counts_days else standard_time(float(text))
        if (seconds := standard_time(text)) is not None:
            return seconds
        seconds = spelled_time(_NUMERIC_DATE.sub(self._year_first, text, count=1))
        if seconds is None:
            raise UnreadableError("bad_time", f"Its time, {quoted(text)}, is not a date.")
        return seconds

    def _year_first(self, date: re.Match[str]) -> str:
        first, _, second, third = date.groups()
        order = self._order or _order_shown_by([date[0]])
        if not order and int(first) != int(second):
            raise FileError(
                f"The date {date[0]} can be read two ways. "
                "Give --date-order dmy or --date-order mdy."
            )
        parts = dict(zip(order or "dmy", (first, second, third), strict=True))
        if int(parts["m"]) > 12:
            raise UnreadableError("bad_time", f"Its date, {date[0]}, is not in the order {order}.")
        year = (
            parts["y"]
            if len(parts["y"]) == 4
            else datetime.strptime(f"{parts['y']:0>2}", "%y").year
        )
        return f"{year}-{parts['m']}-{parts['d']}"


def _order_shown_by(values: Iterable[str]) -> DateOrder | None:
    for value in values:
        if date := _NUMERIC_DATE.search(value):
            if int(date[3]) > 12:
                return "mdy"
            if int(date[1]) > 12 or date[2] == ".":
                return "dmy"
    return None


def spelled_time(text: str) -> float | None:
    """Seconds since the epoch, for a date with its year first or its month in words."""
    if len(text) > _LONGEST_DATE:
        return None
    try:
        moment = parser.parse(text, default=datetime(1, 1, 1, tzinfo=UTC), tzinfos=_zone_offset)
        return moment.timestamp() if moment.year > 1 else None
    except (ValueError, ArithmeticError):
        return None


def _zone_offset(name: str | None, offset: int | None) -> int:
    """Return a zone's offset, so that a name such as EST means the same on every machine."""
    if offset is not None:
        return offset
    named = parsedate_tz(f"1 Jan 2000 00:00 {name}")
    return (named and named[9]) or 0
