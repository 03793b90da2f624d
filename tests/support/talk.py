"""A conversation through an official client, which keeps its own history as an agent would."""

import ssl
from dataclasses import dataclass, field

import anthropic
import httpx
import ollama
import openai

DIALECTS = ("chat", "responses", "messages")  # those of the first release
ALL_DIALECTS = (*DIALECTS, "gemini", "ollama")
_WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}}
_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's certificates takes longer than a test


class GeminiError(Exception):
    """Stands for the Gemini client's own, whose library is too slow to import for every test."""


API_ERRORS = (openai.APIError, anthropic.APIError, ollama.ResponseError, GeminiError)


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

        transport = {"verify": _NO_TRUST, "trust_env": False, "event_hooks": {"response": [note]}}
        if dialect == "gemini":
            self.client = _gemini_client(base, key, headers, http := httpx.AsyncClient(**transport, timeout=None))
            self.close = http.aclose
            return
        if dialect == "ollama":
            headers = {"Authorization": f"Bearer {key}", **(headers or {})}
            self.client = ollama.AsyncClient(base, headers=headers, **transport)
            self.close = self.client.close
            return
        library, kind = (anthropic, anthropic.AsyncAnthropic) if dialect == "messages" else (openai, openai.AsyncOpenAI)
        http = library.DefaultAsyncHttpxClient(**transport)
        url = base if dialect == "messages" else f"{base}/v1"
        self.client = kind(base_url=url, api_key=key, max_retries=0, default_headers=headers, http_client=http)
        self.close = self.client.close

    async def say(self, content):
        parts = [{"text": content}] if isinstance(content, str) else content
        self.history.append(
            {"role": "user", **({"parts": parts} if self.dialect == "gemini" else {"content": content})}
        )
        return await self.ask()

    async def answer(self, heard, result="sunny"):
        """Gives the results of the client's own calls."""
        ids = [id for id, _ in heard.calls]
        if self.dialect == "chat":
            self.history += ({"role": "tool", "tool_call_id": id, "content": result} for id in ids)
        elif self.dialect == "responses":
            self.history += ({"type": "function_call_output", "call_id": id, "output": result} for id in ids)
        elif self.dialect == "ollama":
            self.history += ({"role": "tool", "tool_name": name, "content": result} for _, name in heard.calls)
        elif self.dialect == "gemini":
            results = ({"id": id, "name": name, "response": {"output": result}} for id, name in heard.calls)
            self.history.append({"role": "user", "parts": [{"functionResponse": each} for each in results]})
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
                reply = stream.current_completion_snapshot  # `get_final_completion` raises at the token limit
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
                cut_short = events[-1].type == "response.incomplete"  # for which the helper has no final response
                reply = events[-1].response if cut_short else await stream.get_final_response()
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

    async def _gemini(self):
        """As Gemini CLI does, it drops the thoughts and makes up an id for a call that has none."""
        from google.genai import errors

        tools = [{"function_declarations": [{"name": "weather", "parameters_json_schema": _WEATHER}]}]
        config = {"tools": tools if self.tools else None, "automatic_function_calling": {"disable": True}, **self.extra}
        options, models = {"model": "fake", "contents": self.history, "config": config}, self.client.aio.models
        try:
            if self.stream:
                events = [chunk async for chunk in await models.generate_content_stream(**options)]
            else:
                events = [await models.generate_content(**options)]
        except errors.APIError as error:
            raise GeminiError(str(error)) from error
        assert [bool(each.candidates[0].finish_reason) for each in events] == [False] * (len(events) - 1) + [True]
        parts = [part for each in events for part in each.candidates[0].content.parts if not part.thought]
        calls = [part.function_call for part in parts if part.function_call]
        for at, call in enumerate(calls):
            call.id = call.id or f"made_up_{at}"
        kept = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts]
        self.history.append({"role": "model", "parts": kept})
        last, usage = events[-1], events[-1].usage_metadata
        tokens = usage.prompt_token_count, usage.candidates_token_count + (usage.thoughts_token_count or 0)
        text, stop = "".join(part.text or "" for part in parts), last.candidates[0].finish_reason.value
        return Heard(text, [(call.id, call.name) for call in calls], stop, *tokens, last.response_id, events)

    async def _ollama(self):
        tools = [{"type": "function", "function": {"name": "weather", "parameters": _WEATHER}}] * self.tools
        reply = await self.client.chat("fake", self.history, tools=tools, stream=self.stream, **self.extra)
        events = [line async for line in reply] if self.stream else [reply]
        assert [each.done for each in events] == [False] * (len(events) - 1) + [True]
        text, thinking = (
            "".join(getattr(each.message, key) or "" for each in events) for key in ("content", "thinking")
        )
        calls = [_plain(call) for each in events for call in each.message.tool_calls or []]
        self.history.append({"role": "assistant", "content": text, "thinking": thinking, "tool_calls": calls})
        named, last = [("", call["function"]["name"]) for call in calls], events[-1]
        return Heard(text, named, last.done_reason, last.prompt_eval_count, last.eval_count, "", events)


def _gemini_client(base, key, headers, http):
    from google import genai  # here, since it takes seconds

    unused = {"verify": _NO_TRUST, "ssl": _NO_TRUST}
    options = {"base_url": base, "headers": headers, "httpx_async_client": http, "retry_options": {"attempts": 1}}
    options |= {"client_args": {"verify": _NO_TRUST}, "async_client_args": unused}
    return genai.Client(api_key=key, vertexai=False, http_options=options)


def _plain(model):
    return model.model_dump(exclude_none=True, warnings=False)
