"""Calls to /api/memory. Every answer is checked against the OpenAPI file on its way back."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator

from gateway.core.records import DEFAULT_OWNER, Turn, View, new_id
from gateway.memory import archive
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft

OPENAPI = json.loads((Path(__file__).parents[2] / "docs" / "openapi.json").read_text("utf-8"))
SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


class Api:
    def __init__(self, gateway, headers):
        self.gateway, self.headers = gateway, headers

    async def get(self, route, expect=200, **query):
        return await self.call("GET", route, expect, params={key: str(value) for key, value in query.items()})

    async def post(self, route, expect=200, **body):
        return await self.call("POST", route, expect, json=body)

    async def call(self, method, route, expect=200, **options):
        path = route if route.startswith("/") else f"/api/memory/{route}"
        async with self.gateway.http.request(method, path, headers=self.headers, **options) as response:
            answer = await response.json()
        assert response.status == expect, answer
        described = OPENAPI["paths"][path][method.lower()]["responses"]["200" if expect == 200 else "default"]
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator({**schema, "components": OPENAPI["components"]}).validate(answer)
        return answer

    async def pages(self, route, key, **query):
        """Each page's rows."""
        pages = [await self.get(route, **query)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(await self.get(route, cursor=cursor, **query))
        return [page[key] for page in pages]


def add_turns(gateway, *turns, owner=DEFAULT_OWNER):
    """Each is a time, the words and the reply. Gives the ids."""
    made = [
        Turn(id=new_id("t"), time=time, sessions=("work",), words=words, reply=reply) for time, words, reply in turns
    ]
    archive.adopt_turns(gateway.services.owners.get(owner), made, archive.Tally())
    return [turn.id for turn in made]


def propose(gateway, content, *, replacing=None):
    """A model's change that waits for approval. Gives the candidate's id."""
    change = Change(action="write", draft=Draft(content=content), targets=(replacing,) if replacing else ())
    author = Author(origin="memory_write", view=View(), sessions=("work",), by_model=True)
    rules = gateway.services.settings.current().writes.model_copy(update={"approval": True})
    return writes.apply(gateway.services.owners.get(), [change], author, rules).candidate


def changes_made(gateway):
    with gateway.services.store.reading(DEFAULT_OWNER) as reader:
        return reader.version().seq
