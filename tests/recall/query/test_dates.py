from datetime import UTC, datetime

import pytest

from gateway.recall.query.dates import find_period

NOW = datetime(2025, 3, 12, 15, tzinfo=UTC).timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("yesterday", "2025-03-11", "2025-03-12"),
        ("the day before yesterday", "2025-03-10", "2025-03-11"),
        ("last week", "2025-03-03", "2025-03-10"),
        ("上个月", "2025-02-01", "2025-03-01"),
        ("three months ago", "2024-12-01", "2025-01-01"),
        ("十二天前", "2025-02-28", "2025-03-01"),
        ("last Wednesday", "2025-03-05", "2025-03-06"),
        ("on 2024-02-29", "2024-02-29", "2024-03-01"),
        ("3rd of May, 2023", "2023-05-03", "2023-05-04"),
        ("May 3, 2023", "2023-05-03", "2023-05-04"),
        ("in December 2023", "2023-12-01", "2024-01-01"),
        ("2023年五月二十一日", "2023-05-21", "2023-05-22"),
        ("in 2022", "2022-01-01", "2023-01-01"),
    ],
)
def test_reads_a_period(text, start, end):
    days = [str(datetime.fromtimestamp(edge, UTC).date()) for edge in find_period(text, NOW, 0).edges]
    assert days == [start, end]


@pytest.mark.parametrize("text", ["May I ask?", "port 2024", "2023-13-45", "99月", "march on"])
def test_no_period(text):
    assert find_period(text, NOW, 0) is None


def test_yesterday_is_the_persons_own():
    midnight_in_tokyo = datetime(2025, 3, 11, 15, tzinfo=UTC).timestamp()
    assert find_period("yesterday", NOW, 9 * 3600).edges[0] == midnight_in_tokyo


@pytest.mark.parametrize(("when", "days_ago"), [("yesterday", 1), ("last week", 7), ("on 11 June", 640)])
def test_a_named_time_comes_first(library, when, days_ago):
    dishes = {0: "risotto", 1: "goulash", 7: "paella", 50: "ramen", 641: "tacos", 640: "curry"}
    for days, dish in dishes.items():
        library.turn(f"I cooked {dish}", days_ago=days)
    assert library.texts(f"What did I cook {when}?")[0] == f"I cooked {dishes[days_ago]}"


def test_a_time_alone_recalls_what_was_said_then(library):
    library.turn("Plan the kitchen shelves", days_ago=3)
    wanted = library.turn("Compare two mortgage offers", days_ago=1)
    assert library.ids("What did we talk about yesterday?") == [wanted]
    assert library.ids("The build broke yesterday") == []
