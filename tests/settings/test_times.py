import time
from datetime import datetime, timedelta

import pytest

from edge_ids.settings import values


@pytest.fixture(autouse=True)
def central_european_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def ms(text):
    return datetime.fromisoformat(text).timestamp() * 1000


@pytest.mark.parametrize("typed", [5400, "5400s", "90 min", "1.5h", "1,5 Hours", "1h30m", "1 hr 30 mins"])
def test_durations(typed):
    assert values.duration(typed) == 5400


@pytest.mark.parametrize("typed", ["", "0", "-1h", "1 moon", "1h30", "1,500s", "nan", "9999w", "h"])
def test_what_is_no_duration_is_refused(typed):
    with pytest.raises(ValueError, match=f"'{typed}' is no"):
        values.duration(typed)


@pytest.mark.parametrize(
    "typed",
    [
        "2027-03-01 18:00",
        "2027/3/1 6 PM",
        "01.03.2027 18:00",
        "1 March 2027, 18:00 CET",
        "2027-03-01T17:00:00.000000+0000",
        "2027-03-01 19:00 UTC+2",
        "2027-03-01 17:00 UTC",
    ],
)
def test_times(typed):
    assert values.until(typed) == values.since(typed) == ms("2027-03-01T17:00Z")


@pytest.mark.parametrize("typed", ["2027-07-13", "13/07/2027", "7/13/2027", "20270713"])
def test_a_day_counts_whole(typed):
    assert (values.since(typed), values.until(typed)) == (ms("2027-07-12T22:00Z"), ms("2027-07-13T22:00Z"))


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("01/03/2027", "the day or the month"),
        ("March 1", "lacks the year"),
        ("18:00", "lacks the year"),
        ("2027-02-30", "no date or time"),
        ("2027-03-01 18:00 CST", "no date or time"),
        ("9" * 30, "no date or time"),
    ],
)
def test_an_unclear_expiry_is_refused(typed, words):
    with pytest.raises(ValueError, match=words):
        values.until(typed)


def test_since_looks_back():
    now = time.time() * 1000
    assert values.since("2 days ago") == pytest.approx(now - 172_800_000, abs=60_000)
    assert values.since("Yesterday 18:00") == ms(f"{datetime.now() - timedelta(1):%Y-%m-%d} 18:00")
    assert now - 90_000_000 < values.since("23:59:59") <= time.time() * 1000
    assert values.since("March 2026") == ms("2026-03-01")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Monday", "2027-01-18"),
        ("last friday 18:00", "2027-01-15 18:00"),
        ("Wed 13:00", "2027-01-13 13:00"),
        ("30 Dec", "2026-12-30"),
        ("Jan 4", "2027-01-04"),
        ("Last week", "2027-01-13 12:00"),
        ("past 2 days", "2027-01-18 12:00"),
        ("1 month ago", "2026-12-21 12:00"),
    ],
)
def test_since_means_the_latest_such_moment(typed, meant, monkeypatch):
    class Wednesday(datetime):
        @classmethod
        def now(cls):
            return cls(2027, 1, 20, 12)

    monkeypatch.setattr(values, "datetime", Wednesday)
    assert values.since(typed) == ms(meant)


def test_a_bare_number_is_not_taken_for_a_day_of_january():
    with pytest.raises(ValueError, match="24h or 24d"):
        values.since("24")
