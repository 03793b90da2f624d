"""A team: owners, their keys, and replicas on one database."""

import asyncio
import datetime
import ssl
from asyncio import to_thread

import aiohttp
import openai
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.memory import chores
from gateway.store.tables import CANDIDATES, RECEIPTS, REPLAY_RECORDS
from tests.support import postgres
from tests.support.gateways import everything_stored, open_services, stored
from tests.support.provider import Say, call
from tests.support.talk import DIALECTS, Talk


def new_key(gateway, owner, purpose="key"):
    return gateway.services.keyring.create(owner, purpose)[1]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.both_engines
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_gateway_key_never_reaches_the_provider(start_gateway, provider, dialect):
    gateway = await start_gateway(None, environ={"TEAM_KEY": "sk-team"})
    gateway.configure(f'[upstreams.a]\nurl = "{provider.url}"\napi_key_env = "TEAM_KEY"')
    key = new_key(gateway, "sales")
    await gateway.talk(dialect, key=key).say("Hello")
    await gateway.talk(dialect, key="sk-own", headers={"X-Memory-Key": key}).say("Hello")
    gateway.configure(f'[upstreams.a]\nurl = "{provider.url}"')
    await gateway.talk(dialect, key=key).say("Hello")
    sent = [seen.headers.getall("X-Api-Key", []) + seen.headers.getall("Authorization", []) for seen in provider.seen]
    assert [[each.removeprefix("Bearer ") for each in keys] for keys in sent] == [["sk-team"], ["sk-own"], []]
    assert not any(key in str(seen.headers) for seen in provider.seen)


@pytest.mark.both_engines
async def test_loopback_needs_no_key_only_while_the_default_owner_is_alone(gateway, provider, cli):
    async def status(key=""):
        return (await gateway.http.get("/v1/models", headers={"X-Memory-Key": key})).status

    own = (await to_thread(cli, "key", "create")).out.strip()
    assert [await status(), await status(own), await status("wrong")] == [200, 200, 401]
    theirs = (await to_thread(cli, "key", "create", "Sales")).out.strip()
    assert [await status(theirs), await status()] == [200, 401]
    listed = (await to_thread(cli, "key", "list", "--json")).json()
    assert [each["owner"] for each in listed] == ["default", "sales"]
    await to_thread(cli, "key", "revoke", listed[1]["id"])
    assert [await status(theirs), await status(), await status(own)] == [401, 401, 200]
    assert len(provider.seen) == 4


@pytest.mark.both_engines
async def test_no_tool_route_id_or_session_name_reaches_another_owners_data(gateway, provider):
    sales, legal = new_key(gateway, "sales"), new_key(gateway, "legal")
    gateway.remember("Prefers walrus jokes", owner="sales", scope="user")
    provider.will(call("memory_write", content="The kayak is named Walrus"), "Hello.")
    first = gateway.talk(key=sales, tools=True)
    await first.say("My kayak is a beauty")
    theirs = everything_stored(gateway.services, "sales")
    memory, turn, receipt = theirs["memories"][-1].id, theirs["turns"][0].id, theirs["receipts"][0].id

    start = len(provider.seen)
    attempts = [(f"memory_{name}", {}) for name in ("list", "export", "consolidate", "diagnose")]
    attempts += [(f"memory_{name}", {"query": "kayak"}) for name in ("recall", "trace")]
    attempts += [("memory_forget", {"id": id}) for id in (memory, turn)]
    attempts += [
        ("memory_correct", {"claim": memory, "truth": "x"}),
        ("memory_write", {"content": "x", "supersede": memory}),
    ]
    attempts += [("memory_batch", {"scope": "global", "operations": [{"action": "remove", "id": memory}]})]
    provider.will(Say(calls=attempts))
    second = gateway.talk(key=legal, tools=True)
    second.history = list(first.history)  # the same history must not bring the other's replay records
    await second.say("What is the kayak named?")
    heard = [
        (await second.say(f"/memory {each}")).text
        for each in ("list", f"get {memory}", f"get {turn}", f"why {receipt}")
    ]
    heard += (seen.text for seen in provider.seen[start:])
    for path in ("list", "search?q=kayak", f"get?id={memory}"):
        heard.append(await (await gateway.http.get(f"/api/memory/{path}", headers=bearer(legal))).text())
    for route in ("candidates", "receipts"):
        response = await gateway.http.get(f"/memory-v2/{route}", headers=bearer(new_key(gateway, "legal", "audit")))
        assert response.status == 200
        heard.append(await response.text())
    assert "walrus" not in " ".join(heard).lower()
    assert receipt not in heard[-1]
    assert (await gateway.http.post(f"/api/memory/delete?id={memory}", headers=bearer(legal))).status == 404
    assert everything_stored(gateway.services, "sales") == theirs


@pytest.mark.both_engines
async def test_an_owners_lists_decide_for_them_alone_under_the_operators_exclusions(gateway, cli):
    keys = {owner: new_key(gateway, owner) for owner in ("sales", "legal")}
    gateway.policy(allow=["work"], exclude=["banned"])
    for arguments in (("allow", "mine"), ("allow", "banned"), ("exclude", "work")):
        await to_thread(cli, *arguments, "--owner", "sales")

    async def allowed(owner):
        talks = {name: gateway.talk(prefix=f"/s/{name}", key=keys[owner]) for name in ("work", "mine", "banned")}
        await asyncio.gather(*(talk.say("Hello") for talk in talks.values()))
        return [name for name, talk in talks.items() if talk.memory.startswith("on")]

    assert (await allowed("sales"), await allowed("legal")) == (["mine"], ["work"])
    assert "No owner is called" in (await to_thread(cli, "list", "--owner", "typo", ok=False)).err


@pytest.mark.both_engines
async def test_an_idle_owners_index_leaves_memory_and_comes_back(gateway, provider):
    key = new_key(gateway, "sales")
    await gateway.talk(key=key).say("My cat is called Pepper")
    gateway.services.owners.release_idle(0)
    assert [owner.name for owner in gateway.services.owners.loaded()] == ["default"]
    await gateway.talk(key=key).say("What is my cat called?")
    assert "Pepper" in provider.last.block


@pytest.fixture
async def replicas(start_gateway, provider, database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_GATEWAY_DATABASE_URL", database_url)
    return [await start_gateway(provider.url, tmp_path / name, database_url=database_url) for name in "ab"]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_conversation_that_alternates_between_replicas_stays_append_only(replicas, provider, dialect):
    key = new_key(replicas[0], "sales")
    topics = ("kayak", "violin", "telescope", "quilt")
    history = []
    for number, topic in enumerate(topics):
        await replicas[number % 2].talk(key=key).say(f"My {topic} came from Lisbon")
        provider.seen.pop()
        provider.will(Say("", [("memory_list", {})], reasoning=True), Say("Lisbon.", reasoning=True))
        talk = replicas[(number + 1) % 2].talk(dialect, key=key, tools=True, stream=True)
        talk.history = history
        await talk.say(f"Where is my {topic} from?")
        assert f"My {topic} came from Lisbon" in provider.last.block
    provider.assert_append_only()


async def test_an_exclusion_and_an_erase_hold_on_every_replica(replicas, provider, cli):
    await replicas[0].talk().say("My cat is called Pepper")
    await to_thread(cli, "erase", "--text", "Pepper", "--yes")
    for replica in replicas:
        await replica.talk().say("What is my cat called?")
        assert "Pepper" not in provider.last.text
    await to_thread(cli, "exclude", "work", "--owner", "default")
    for replica in replicas:
        await (talk := replica.talk()).say("Hello")
        assert talk.memory == "off; reason=excluded"


async def test_chores_run_once_however_many_replicas_try(replicas, monkeypatch):
    replicas[0].remember("A note")
    done = []
    monkeypatch.setattr(chores, "trim", lambda services, owner, *_: done.append(owner.name))
    await asyncio.gather(*(to_thread(chores.do_chores, each.services) for each in replicas * 2))
    assert done == ["default"]


async def test_while_the_database_is_down_known_keys_are_proxied_and_it_recovers(start_gateway, provider, cluster):
    own = await to_thread(postgres.Cluster, postgres.find_programs())
    try:
        gateway = await start_gateway(provider.url, database_url=own.new_url())
        key = new_key(gateway, "sales")
        await gateway.talk(key=key).say("My cat is called Pepper")
        await to_thread(own.stop)
        await (talk := gateway.talk(key=key)).say("What is my cat called?")
        assert (talk.memory, provider.last.block) == ("degraded; reason=store-unavailable", "")
        with pytest.raises(openai.AuthenticationError):
            await gateway.talk(key="mgk_unknown").say("Hello")
        await to_thread(own.start)
        await gateway.talk(key=key).say("What is my cat called?")
        assert "Pepper" in provider.last.block
    finally:
        own.remove()


async def test_twenty_owners_on_two_processes_one_of_them_killed(serve, provider, database_url, home):
    services = open_services(home, database_url)
    keys = {f"owner{number:02}": services.keyring.create(f"owner{number:02}", "key")[1] for number in range(20)}
    arguments = ("--upstream", provider.url, "--allow", "work")
    servers = await asyncio.gather(
        *(to_thread(serve, *arguments, MEMORY_GATEWAY_DATABASE_URL=database_url) for _ in "ab")
    )
    topics = ("kayak", "violin", "telescope", "quilt", "bonsai", "piano")
    finished, failures = {owner: [] for owner in keys}, []

    def answer(seen):
        if len(provider.seen) == 60:
            servers[0].kill()
        return "Noted."

    async def work(number, owner):
        for at, topic in enumerate(topics):
            words = f"The {topic} of {owner} is next to the {topics[at - 1]}"
            for server in (servers[(number + at) % 2], servers[1]):
                talk = Talk(f"{server.url}/s/work", key=keys[owner], stream=True, user=owner)
                try:
                    await talk.say(words)
                except Exception as error:
                    failures.append(error)
                    continue
                finally:
                    await talk.client.close()
                assert talk.memory.startswith("on")
                finished[owner].append(words)
                break

    provider.default = answer
    await asyncio.gather(*(work(number, owner) for number, owner in enumerate(keys)))

    assert failures
    assert sum(bool(seen.block) for seen in provider.seen) >= 20
    for owner in keys:
        assert len(finished[owner]) == len(topics)
        assert [(turn.words, turn.reply) for turn in stored(services, owner=owner)] == [
            (w, "Noted.") for w in finished[owner]
        ]
        texts = [seen.text for seen in provider.seen if seen.body["user"] == owner]
        texts += (str(stored(services, table, owner)) for table in (REPLAY_RECORDS, RECEIPTS, CANDIDATES))
        assert [other for other in keys if other != owner and other in "".join(texts)] == []
    services.store.close()


async def test_tls_and_an_admin_token_from_the_environment(serve, cli, tmp_path, monkeypatch, home):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - datetime.timedelta(1), now + datetime.timedelta(1)
    )
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    (tmp_path / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    monkeypatch.setenv("MEMORY_GATEWAY_ADMIN_TOKEN", "a" * 32)
    server = serve("--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")

    url, trust = server.url.replace("127.0.0.1", "localhost"), ssl.create_default_context(cafile=tmp_path / "cert.pem")
    async with aiohttp.ClientSession() as http:
        response = await http.get(f"{url}/api/memory/list", headers=bearer("a" * 32), ssl=trust)
        assert (url[:6], (await response.json())["results"]) == ("https:", [])
    assert (await to_thread(cli, "sessions", "--json")).json() == []
    assert not (home / "admin.token").exists()
