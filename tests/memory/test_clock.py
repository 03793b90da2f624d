import time

import pytest

from gateway.store.tables import RECEIPTS


@pytest.mark.parametrize(("first", "then", "is_mended"), [(400, 0, True), (0, -1, False), (0, -15_000, False)])
async def test_only_a_clock_that_was_ahead_has_its_dates_mended(gateway, monkeypatch, first, then, is_mended):
    real = time.time
    for days, port in ((first, 6432), (then, 7000)):
        monkeypatch.setattr(time, "time", lambda days=days: real() + days * 86_400)
        await gateway.talk().say(f"Staging listens on port {port}.")
    latest = gateway.stored()[-1]
    assert ("7000" in latest.words) == is_mended
    assert abs(latest.time - real()) < 600 and gateway.stored(RECEIPTS)[-1].time < real()
