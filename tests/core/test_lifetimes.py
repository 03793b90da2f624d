from dataclasses import replace

import pytest

from gateway.core.lifetimes import DAY, is_expired, is_valid, weight
from gateway.core.records import Memory

NOW = 1000 * DAY + 3600
FRESH = Memory(id="m", time=NOW, confirmed=NOW, content="x")


@pytest.mark.parametrize("status", ["active", "superseded"])
@pytest.mark.parametrize("uses", [0, 3])
def test_validity_and_weight_are_independent(status, uses):
    memory = replace(FRESH, status=status, uses=uses, last_used=NOW - DAY)
    assert (is_valid(memory, NOW), weight(memory, NOW) > 0) == (status == "active", uses > 0)


def test_a_use_counts_from_the_next_day_and_weight_halves_in_thirty():
    used = replace(FRESH, uses=1, last_used=NOW)
    assert weight(used, NOW + 3600) == 0
    assert weight(used, NOW + 31 * DAY) == pytest.approx(weight(used, NOW + DAY) / 2)
    assert weight(used, NOW + DAY) == pytest.approx(0.6177, abs=1e-4)


def test_an_expired_memory_is_valid_and_one_past_its_date_is_not():
    stale, dated = replace(FRESH, ttl=60), replace(FRESH, valid_until=NOW + 60)
    assert (is_expired(stale, NOW + 59), is_expired(stale, NOW + 60), is_valid(stale, NOW + 60)) == (False, True, True)
    assert (is_valid(dated, NOW + 59), is_valid(dated, NOW + 60), is_expired(dated, NOW + 60)) == (True, False, False)
