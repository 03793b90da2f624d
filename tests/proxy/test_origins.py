import pytest

ORIGIN, PATH = "app://obsidian.md", "/s/work/v1/chat/completions"
ASKS = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}


@pytest.fixture(autouse=True)
def listed(gateway):
    gateway.configure(f'[server]\nallowed_origins = ["{ORIGIN}"]')


async def test_only_a_listed_origin_gets_its_preflight_answered(gateway, provider):
    answer = await gateway.http.options(PATH, headers={"Origin": ORIGIN, **ASKS})
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (204, ORIGIN)
    assert answer.headers["Access-Control-Allow-Headers"] == "authorization,content-type"
    foreign = await gateway.http.options(PATH, headers={"Origin": "https://a.example", **ASKS})
    assert (foreign.status, provider.seen) == (403, [])
    assert not any(name.startswith("Access-Control") for name in foreign.headers)


@pytest.mark.parametrize(("words", "stream"), [("Hello.", False), ("Hello.", True), ("/memory list", False)])
async def test_a_listed_origin_can_read_the_answer(gateway, words, stream):
    body = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": words}]}
    answer = await gateway.http.post(PATH, json=body, headers={"Origin": ORIGIN})
    assert (answer.status, answer.headers.getall("Access-Control-Allow-Origin")) == (200, [ORIGIN])
    assert "X-Memory" in answer.headers["Access-Control-Expose-Headers"]
    assert "Access-Control-Allow-Origin" not in (await gateway.http.post(PATH, json=body)).headers
