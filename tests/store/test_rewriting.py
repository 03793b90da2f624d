import random

from gateway.core.records import Turn
from gateway.store.rewriting import compact
from gateway.store.tables import TURNS


def test_compacting_leaves_no_copy_of_a_deleted_row_that_had_moved_between_pages(services, owner):
    chance, lengths = random.Random(1), []
    with owner.store.writing(owner.name) as tx:
        for newest in range(2000):
            lengths.append(0)
            for number in (newest, chance.randint(max(0, newest - 30), newest)):  # a reply grows
                lengths[number] += chance.randint(50, 500)
                words = "stays" if number % 3 else "zanzibar"
                tx.put(TURNS, Turn(id=f"t_{number}", time=1, words=words, reply="x" * lengths[number]))
    with owner.store.writing(owner.name) as tx:
        tx.delete(TURNS, (f"t_{number}" for number in range(0, 2000, 3)))

    compact(owner.store)

    assert [path for path in services.home.path.glob("memory.db*") if b"zanzibar" in path.read_bytes()] == []
