from datetime import UTC, datetime

import pytest

from streamclf.errors import StreamclfError
from tests.corpus.samples import read, table

MOMENTS = [datetime(2024, month, day, tzinfo=UTC) for month, day in [(2, 1), (1, 25), (1, 2)]]


def dated(save, dates):
    return save("a.csv", table([("text", "label", "Date"), *(("Hi", "a", each) for each in dates)]))


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda moment, pattern=pattern: moment.strftime(pattern)
            for pattern in (
                "%Y-%m-%d",
                "%Y-%m-%dT%H:%M:%SZ",
                "%Y/%m/%d",
                "%Y%m%d",
                "%d/%m/%Y",
                "%m/%d/%Y %I:%M %p",
                "%m/%d/%y",
                "%d.%m.%Y %H:%M",
                "%d %b %Y",
                "%d-%b-%y",
                "%B %d, %Y",
                "%a, %d %b %Y %H:%M:%S +0000",
                "%Y-%m-%d %H:%M:%S UTC",
            )
        ),
        lambda moment: int(moment.timestamp()),
        lambda moment: int(moment.timestamp()) * 1000,
        lambda moment: moment.timestamp() / 86_400 + 25_569,
    ],
)
def test_common_spellings_of_dates_sort_alike(save, spell):
    found = read(dated(save, map(spell, MOMENTS)), sort_by_time=True)
    assert [each.time for each in found] == sorted(moment.timestamp() for moment in MOMENTS)


def test_a_named_zone_means_the_same_on_every_machine(save):
    [found] = read(dated(save, ["Thu Jan 01 00:00:00 PST 1970"]), sort_by_time=True)
    assert found.time == 8 * 3600


def test_dates_that_can_be_read_two_ways_matter_only_when_sorting(save):
    path = dated(save, ["01/02/2024", "02/01/2024"])
    assert len(read(path)) == 2
    with pytest.raises(StreamclfError, match=r"01/02/2024 .*--date-order"):
        read(path, sort_by_time=True)
    for order, first in [("dmy", "a.csv#2"), ("mdy", "a.csv#1")]:
        assert read(path, sort_by_time=True, date_order=order)[0].id == first


def test_what_is_no_date_is_rejected_and_no_time_stays_in_place(save):
    found = read(
        dated(save, ["26/01/2024", "", "soon", "01/27/2024", "25/01/2024"]), sort_by_time=True
    )
    assert [each.reason for each in found[:2]] == ["bad_time", "bad_time"]
    assert [each.id for each in found[2:]] == ["a.csv#5", "a.csv#1", "a.csv#2"]
