"""A conversation through an official client, which keeps its own history as an agent would."""

import ssl
from dataclasses import dataclass, field

import anthropic
import openai

DIALECTS = ("chat", "responses", "messages")
_WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}}
_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's certificates takes longer than a test


@dataclass
class Heard:
    text: str
    calls: list  # of (id, name)
    stop: str
    input_tokens: int
    output_tokens: int
    id: str = ""
    events: list = field(default_factory=list)


class Talk:
    def __init__(self, base, dialect="chat", *, stream=False, tools=False, key="sk-test", headers=None, **extra):
        self.dialect, self.stream, self.tools, self.extra = dialect, stream, tools, extra
        self.history = []
        self.memory = ""  # the last X-Memory header

        async def note(response):
            self.memory = response.headers.get("X-Memory", "")

        library, kind = (anthropic, anthropic.AsyncAnthropic) if dialect == "messages" else (openai, openai.AsyncOpenAI)
        http = library.DefaultAsyncHttpxClient(verify=_NO_TRUST, trust_env=False, event_hooks={"response": [note]})
        url = base if dialect == "messages" else f"{base}/v1"
        self.client = kind(base_url=url, api_key=key, max_retries=0, default_headers=headers, http_client=http)

    async def say(self, content):
        self.history.append({"role": "user", "content": content})
        return await self.ask()

    async def answer(self, heard, result="sunny"):
        """Gives the results of the client's own calls."""
        ids = [id for id, _ in heard.calls]
        if self.dialect == "chat":
            self.history += ({"role": "tool", "tool_call_id": id, "content": result} for id in ids)
        elif self.dialect == "responses":
            self.history += ({"type": "function_call_output", "call_id": id, "output": result} for id in ids)
        else:
            blocks = [{"type": "tool_result", "tool_use_id": id, "content": result} for id in ids]
            self.history.append({"role": "user", "content": blocks})
        return await self.ask()

    async def ask(self):
        """Sends the history as it stands, and adds the reply to it."""
        return await getattr(self, f"_{self.dialect}")()

    def _options(self, tool, **options):
        return {"model": "fake", **options, **({"tools": [tool]} if self.tools else {}), "extra_body": self.extra}

    async def _chat(self):
        tool = {"type": "function", "function": {"name": "weather", "parameters": _WEATHER}}
        options, events = self._options(tool, messages=self.history), []
        if self.stream:
            async with self.client.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
                events = [event.chunk async for event in stream if event.type == "chunk"]
                reply = await stream.get_final_completion()
        else:
            reply = await self.client.chat.completions.create(**options)
        message = _plain(reply.choices[0].message)
        self.history.append(message)
        calls = [(each["id"], each["function"]["name"]) for each in message.get("tool_calls", [])]
        tokens = (reply.usage.prompt_tokens, reply.usage.completion_tokens) if reply.usage else (0, 0)
        return Heard(message.get("content", ""), calls, reply.choices[0].finish_reason, *tokens, reply.id, events)

    async def _responses(self):
        options = self._options({"type": "function", "name": "weather", "parameters": _WEATHER}, input=self.history)
        events = []
        if self.stream:
            async with self.client.responses.stream(**options) as stream:
                events = [event async for event in stream]
                reply = await stream.get_final_response()
        else:
            reply = await self.client.responses.create(**options)
        self.history += map(_plain, reply.output)
        calls = [(item.call_id, item.name) for item in reply.output if item.type == "function_call"]
        text = "\n\n".join(part.text for item in reply.output if item.type == "message" for part in item.content)
        return Heard(text, calls, reply.status, reply.usage.input_tokens, reply.usage.output_tokens, reply.id, events)

    async def _messages(self):
        options = self._options({"name": "weather", "input_schema": _WEATHER}, messages=self.history, max_tokens=100)
        events = []
        if self.stream:
            async with self.client.messages.stream(**options) as stream:
                events = [event async for event in stream]
                reply = await stream.get_final_message()
        else:
            reply = await self.client.messages.create(**options)
        self.history.append({"role": "assistant", "content": list(map(_plain, reply.content))})
        calls = [(block.id, block.name) for block in reply.content if block.type == "tool_use"]
        text = "\n\n".join(block.text for block in reply.content if block.type == "text")
        return Heard(
            text, calls, reply.stop_reason, reply.usage.input_tokens, reply.usage.output_tokens, reply.id, events
        )


def _plain(model):
    return model.model_dump(exclude_none=True, warnings=False)
