from datetime import UTC, datetime

import pytest

from gateway.core.times import parse_moment, parse_zone

NEW_YEARS_EVE = datetime(2027, 12, 31, tzinfo=UTC).timestamp()
HOUR = 3600


@pytest.mark.parametrize(
    "text",
    ["2027-12-31", "20271231", "31 Dec 2027", "December 31st, 2027", "31.12.2027", "12/31/2027", "2027年12月31日"],
)
def test_a_bare_date_is_its_first_moment_or_its_last(text):
    assert parse_moment(text, UTC) == NEW_YEARS_EVE
    assert parse_moment(text, UTC, end_of_day=True) == NEW_YEARS_EVE + 24 * HOUR


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("31 Dec 2027 00:00", -8),
        ("31 Dec 2027 10:00 GMT+3", 7),
        ("31 Dec 2027 10:00 UTC-03:30", 13.5),
        ("2027-12-31 10:00 +0300", 7),
        ("2027/12/31 10:00 pm", 14),
        ("31 Dec 2027 10:00Z", 10),
    ],
)
def test_a_time_is_in_its_own_zone_or_else_the_one_given(text, hours):
    assert parse_moment(text, parse_zone("+08:00"), end_of_day=True) == NEW_YEARS_EVE + hours * HOUR


def test_a_year_first_date_is_never_read_day_first():
    assert parse_moment("2027/3/4 1:00 AM", UTC) == datetime(2027, 3, 4, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "value",
    ["01/02/2027", "31/12/27", "December 2027", "31 Dec", "10:00", "31 Dec 2027 10:00 CST", "2027-13-01", "", -1, None],
)
def test_what_would_be_a_guess_is_refused(value):
    with pytest.raises(ValueError, match="write it year first"):
        parse_moment(value)
