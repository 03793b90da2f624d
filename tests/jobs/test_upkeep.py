from tests.robustness.helpers import until


async def test_a_finished_turn_soon_reaches_the_database_file_itself(gateway):
    """Until then it is only in the WAL, which a power cut can take."""
    await gateway.talk().say("My kayak is called Zanzibar")
    await until(lambda: b"called Zanzibar" in gateway.services.home.database.read_bytes())
