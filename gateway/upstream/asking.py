"""A question of the gateway's own to a model, for summaries and compression."""

import asyncio
from dataclasses import dataclass

from multidict import CIMultiDict

from gateway.core import jsonio
from gateway.core.settings import Settings
from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.registry import CHAT
from gateway.dialects.reply_text import visible_reply
from gateway.dialects.sse import BrokenReply
from gateway.upstream.answers import buffered
from gateway.upstream.choice import Upstream
from gateway.upstream.client import Client, UpstreamError

ANSWER_SECONDS = 60
_ACCESS_HEADERS = (
    "Authorization",
    "X-Api-Key",
    "Api-Key",
    "X-Goog-Api-Key",
    "X-Goog-User-Project",
    "Anthropic-Version",
    "OpenAI-Organization",
    "OpenAI-Project",
)


@dataclass(frozen=True, slots=True, repr=False)
class Model:
    """A model to ask. It holds the client's key, so it is never stored."""

    client: Client
    dialect: Dialect
    url: str
    headers: CIMultiDict[str]
    name: str

    @classmethod
    def at(cls, client: Client, upstream: Upstream, name: str) -> "Model":
        """Return a model that is asked in Chat Completions, with its upstream's own key."""
        key = client.environ.get(upstream.settings.api_key_env or "")
        headers = CIMultiDict([CHAT.key_header(key)] if key else [])
        return cls(client, CHAT, upstream.url(CHAT.path, had_v1=True, api=CHAT), headers, name)

    def or_helper(self, settings: Settings) -> "Model":
        """Return the `[helper]` of the settings, if there is one. Another upstream never gets the client's key."""
        name = settings.helper.model or self.name
        if settings.helper.upstream is None:
            return Model(self.client, self.dialect, self.url, self.headers, name)
        upstream = Upstream(settings.helper.upstream, settings.upstreams[settings.helper.upstream])
        return Model.at(self.client, upstream, name)

    def ask_from_thread(self, prompt: str) -> str:
        return asyncio.run_coroutine_threadsafe(self.ask(prompt), self.client.loop).result()

    async def ask(self, prompt: str, seconds: int = ANSWER_SECONDS) -> str:
        headers = CIMultiDict({name: self.headers[name] for name in _ACCESS_HEADERS if name in self.headers})
        headers["Content-Type"] = "application/json"
        url = self.dialect.question_url(self.url, self.name)
        body = jsonio.dumps(self.dialect.question(self.name, prompt))
        try:
            async with asyncio.timeout(seconds):
                answer = await buffered(await self.client.send("POST", url, headers, body, decompress=True))
            response = parse_object(answer.body)
            if answer.status != 200 or response is None:
                raise UpstreamError(f"the model's provider answered {answer.status}")
            reply = self.dialect.new_reply(frozenset())
            reply.take(response)
            reply.end_round()
        except (TimeoutError, BrokenReply):
            raise UpstreamError(f"the model gave no usable answer within {seconds} s") from None
        return visible_reply(reply.text)
