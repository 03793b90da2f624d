import itertools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from gateway.core import pacing


def test_a_worker_rests_between_long_steps_and_a_command_does_not(monkeypatch):
    rests = []
    monkeypatch.setattr(pacing, "time", SimpleNamespace(perf_counter=itertools.count().__next__, sleep=rests.append))
    assert list(pacing.paced("abc")) == ["a", "b", "c"]
    assert rests == []
    with ThreadPoolExecutor(1) as worker:
        assert worker.submit(lambda: list(pacing.paced("abc"))).result() == ["a", "b", "c"]
    assert len(rests) == 3
