"""What holds for every route: it is documented, it is guarded, and it keeps to its owner."""

import json
import re
from pathlib import Path

from gateway.api import openapi
from gateway.api.routes import PREFIXES, ROUTES
from gateway.store.tables import RECEIPTS
from tests.api.calls import OPENAPI, Api, add_turns, changes_made, propose
from tests.support.gateways import everything_stored

AUDIT_TOKEN = "a" * 40
API_ROUTES = [route for route in ROUTES if route.path.startswith("/api/memory")]


async def fill(gateway):
    """A record of each kind, all about `kumquat`. Gives their ids."""
    memory = gateway.remember("The kumquat server is in rack 9", tags=("kumquat",), workspace="/kumquat")
    await gateway.talk(prefix="/s/work", headers={"X-Memory-Session": "kumquat"}).say("Where is the kumquat server?")
    [turn] = add_turns(gateway, (1000.0, "kumquat jam", "Noted."))
    return memory, turn, propose(gateway, "The kumquat key is rotated weekly"), gateway.stored(RECEIPTS)[0].id


async def read_everything(api, ids):
    """The text of every GET under /api/memory, for each of the ids."""
    texts = []
    for route in (route for route in API_ROUTES if route.method == "GET"):
        fields = route.query.model_fields if route.query else ()
        for query in [{"id": id} for id in ids] if "id" in fields else [{}, *[{"q": "rack jam"}] * ("q" in fields)]:
            async with api.gateway.http.get(route.path, params=query, headers=api.headers) as response:
                assert response.status in (200, 404) or (response.status, route.guard) == (403, "operator"), route.path
                texts.append(await response.text())
    return "\n".join(texts)


def test_the_openapi_file_is_current():
    assert json.loads(json.dumps(openapi.document())) == OPENAPI, "run python -m gateway.api.openapi docs/openapi.json"


async def test_every_route_of_the_server_is_in_the_openapi_file_and_the_manual(gateway):
    routes = gateway._runner.app.router.routes()
    served = {(each.method, each.resource.canonical) for each in routes if each.method not in ("*", "HEAD")}
    described = {
        (method.upper(), path): each for path, item in OPENAPI["paths"].items() for method, each in item.items()
    }
    assert served == described.keys()
    assert all(each["summary"] for each in described.values())
    assert len({each["operationId"] for each in described.values()}) == len(described)
    assert all(route.answer for route in API_ROUTES)
    manual = (Path(__file__).parents[2] / "docs" / "http-api.md").read_text("utf-8")
    listed = set(re.findall(r"`(GET|POST|DELETE) ([^`?]+)", manual))
    assert {(route.method, route.path.removeprefix("/api/memory/")) for route in API_ROUTES} <= listed


async def test_each_route_takes_only_the_callers_that_it_names(gateway, other):
    gateway.policy(allow=["work"], audit_token=AUDIT_TOKEN)
    strangers = ({}, {"Authorization": f"Bearer {AUDIT_TOKEN}"}, {"X-Memory-Panel": "b" * 40})
    for route in (route for route in API_ROUTES if route.guard != "none"):
        for headers in strangers:
            await Api(gateway, headers).call(route.method, route.path, 401)
        if route.guard == "operator":
            await other.call(route.method, route.path, 403, json={})


async def test_the_open_and_audit_routes_answer_as_described(gateway):
    await fill(gateway)
    gateway.policy(allow=["work"], audit_token=AUDIT_TOKEN)
    auditor = Api(gateway, {"Authorization": f"Bearer {AUDIT_TOKEN}"})
    assert (await auditor.get("/healthz"))["status"] == "ok"
    for path in ("/memory-v2/stats", "/memory-v2/candidates", "/memory-v2/receipts"):
        assert (await auditor.get(path))["条数"] > 0
    assert (await Api(gateway, {}).get("/memory-v2/receipts", 403))["ok"] is False


async def test_no_get_changes_anything_or_shows_a_secret(gateway, api):
    ids = await fill(gateway)
    gateway.policy(allow=["work"], audit_token=AUDIT_TOKEN)
    _, key = gateway.services.keyring.create("default", "key")
    before = changes_made(gateway)
    text = await read_everything(api, ids)
    assert "kumquat" in text
    assert changes_made(gateway) == before
    assert not gateway.services.home.config.exists()
    for secret in (AUDIT_TOKEN, key, gateway.admin["Authorization"].split()[1], "sk-test"):
        assert secret not in text


async def test_no_route_reaches_another_owners_data(gateway):
    memory, turn, candidate, _ = ids = await fill(gateway)
    gateway.policy(allow=["work"], exclude=["kumquat-private"], exclude_workspaces=["/kumquat/private"])
    _, key = gateway.services.keyring.create("team-b", "key")
    other, before = Api(gateway, {"Authorization": f"Bearer {key}"}), everything_stored(gateway.services)
    assert "kumquat" not in await read_everything(other, ids)
    assert (await other.post("try", prompt="kumquat server", workspace="/kumquat"))["block"] == ""
    for id in (memory, turn):
        await other.post("forget", 404, id=id)
        await other.post("restore", 404, id=id)
        await other.post("erase", 404, ids=[id], confirm=True)
    await other.post("put", 404, id=memory, content="Taken over")
    await other.post("pending", 404, id=candidate, action="approve")
    assert not any((await other.post("erase", text="kumquat", confirm=True))["counts"].values())
    assert everything_stored(gateway.services) == before


async def test_bad_input_gets_a_message_and_never_a_crash(api):
    for route in (route for route in API_ROUTES if route.body):
        for body in (b"{", b"[]", b"\xff", b"[" * 5000):
            assert (await api.call(route.method, route.path, 400, data=body))["error"]
    for route in ("memories", "turns", "candidates", "receipts"):
        for query in ({"limit": 0}, {"cursor": "²~x"}, {"cursor": "x"}, {"limt": 5}):
            assert next(iter(query)) in (await api.get(route, 400, **query))["error"]


async def test_nothing_under_the_gateways_own_paths_is_proxied(gateway, provider):
    for prefix in PREFIXES:
        for rest in ("/v1/models", "/a%0Ab/v1/models", "/..%2Fadmin.token"):
            async with gateway.http.get(prefix + rest) as response:
                assert response.status == 404
    assert provider.seen == []
