import pytest

from gateway.backup import packs, snapshots
from gateway.core.records import Memory
from gateway.store.rewriting import Row
from gateway.store.tables import MEMORIES
from tests.support.gateways import remember


@pytest.mark.parametrize("store_url", ["sqlite", "sealed"], indirect=True)
def test_old_snapshots_are_thinned_and_no_memory_is_lost_by_it(cli, services, owner, home, monkeypatch):
    def write(name, *others, version=packs.VERSION):
        header = packs.Header(memory_gateway="snapshot", time=1, owner=owner.name, version=version)
        rows = (Row(owner.name, MEMORIES, each) for each in (*owner.memories(), *others))
        packs.write(home / "snapshots" / f"{name}.snapshot", header, rows, packs.Secrets(services.store.seal))

    monkeypatch.setattr(snapshots, "DAYS_KEPT", 3)
    remember(services, "Owns a kayak")
    plain = ["2020-01-05", "2020-01-06", "2020-01-07-mine", "2020-02-02", "2020-02-09", "2020-02-10", "2020-02-11"]
    for name in plain:
        write(name)
    write("2020-01-08", Memory(id="m_aaaaaaaaaaaa", time=1, content="Known to no later store"))
    write("2020-01-09", version=1)
    (home / "snapshots" / "2020-01-10.snapshot").write_text("damaged")
    before = {path.stem for path in home.glob("snapshots/*")}

    cli("remember", "Plays the oboe")

    assert before - {path.stem for path in home.glob("snapshots/*")} == {"2020-01-06", "2020-02-09"}
