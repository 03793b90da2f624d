import time
from dataclasses import replace

import pytest

from gateway.memory import chores
from gateway.memory.cards import update_turn
from gateway.memory.chores import erase_old_turns
from gateway.wiring import attach_derived_files
from tests.support.disk import files_holding, in_use, message, write_lines
from tests.support.gateways import stored


@pytest.mark.both_engines
def test_retention_erases_old_turns_and_keeps_memories(cli, services, owner, home, tmp_path):
    lines = [message(text, time=time.time() - days * 86_400) for text, days in (("ancient", 32), ("recent", 29))]
    cli("import", write_lines(tmp_path / "m.jsonl", lines))
    cli("import", write_lines(tmp_path / "user.jsonl", [{"content": "Likes tea", "createdAt": 1e12}]))
    attach_derived_files(services)
    erase_old_turns(services, owner, time.time())
    assert len(stored(services)) == 2

    services.home.config.write_text("[store]\nretention_days = 30")
    chores.do_chores(services)

    assert ([each.words for each in stored(services)], in_use(cli)) == (["recent"], ["Likes tea"])
    assert files_holding(home, "ancient") == []


def test_chores_go_on_after_a_run_with_the_clock_ahead(cli, services, tmp_path, monkeypatch):
    now = time.time()
    cli("import", write_lines(tmp_path / "m.jsonl", [message("ancient", time=now - 32 * 86_400)]))
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now + 400 * 86_400)
        chores.do_chores(services)
    services.home.config.write_text("[store]\nretention_days = 30")
    chores.do_chores(services)
    assert stored(services) == []


def test_a_clock_that_jumps_ahead_for_a_moment_erases_nothing(cli, services, tmp_path, monkeypatch):
    now = time.time()
    cli("import", write_lines(tmp_path / "m.jsonl", [message("today", time=now)]))
    services.home.config.write_text("[store]\nretention_days = 90")
    for days, kept in ((0, 1), (400, 1), (0, 1), (400, 1), (401, 0)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        chores.do_chores(services)
        assert len(stored(services)) == kept


async def test_a_period_that_is_set_in_the_panel_erases_at_once_and_follows_no_links(gateway, provider):
    provider.will("Understood.", "It is 7755120.")
    talk = gateway.talk()
    await talk.say("My passport number is 7755120.")
    await talk.say("Which was it?")
    with gateway.services.owners.get().writing() as tx:
        update_turn(tx, replace(gateway.stored()[0], time=time.time() - 32 * 86_400))
    response = await gateway.http.post(
        "/api/memory/config", json={"store": {"retention_days": 30}}, headers=gateway.admin
    )
    assert (response.status, gateway.turns()) == (200, [("Which was it?", "It is 7755120.")])
