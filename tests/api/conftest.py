import pytest

from tests.api.calls import Api


@pytest.fixture
def api(gateway):
    return Api(gateway, gateway.admin)


@pytest.fixture
def other(gateway):
    """The API as a second owner, `team-b`."""
    _, key = gateway.services.keyring.create("team-b", "key")
    return Api(gateway, {"Authorization": f"Bearer {key}"})
