"""Tells a reply's answer from what else its text may hold: reasoning, and tool calls that were written as text."""

import re
from collections.abc import Collection, Iterator

from gateway.dialects.agents import Agent

_THINK = re.compile(r"<(think|thinking-content-\w{1,64})>")
# How local servers leave reasoning in the content: its start, and its end.
_REASONING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>analysis": "<|channel|>final<|message|>",
    "<|channel|>final": "<|message|>",
}
_STRIPPED_CHANNELS = re.compile(r"analysis[^\sa-z].*?assistantfinal", re.DOTALL)  # gpt-oss, without special tokens
# Where the chat template opened the reasoning. Between blanks or quotation marks, the tag is being talked about.
_LONE_CLOSING = re.compile(r"""</think>(?:(?<![ `'"(].{8})|(?<= .{8})(?=\n\n))""")
_END_OF_MESSAGE = ("<|return|>", "<|end|>")
# How a call starts in the common chat templates, up to the tool's name; and how it ends.
_CALL = re.compile(
    r"""(?: (?:<tool_call>\s*|\[TOOL_CALLS\]\s*\[?|<\|python_tag\|>|\A\s*(?=\{))
            (?:\{\s*(?:"type":\s*"function",\s*)?"name":\s*"|<function=)?
          | <function= | <\|channel\|>commentary\ to=functions\. | <\|tool_call>call:
          | (?:<｜DSML｜\w+>\s*)?<｜DSML｜invoke\ name="
        )(\w+)""",
    re.VERBOSE,
)
_CALL_END = re.compile(r"</tool_call>|</function>(?!\s*</tool_call>)|<tool_call\|>|<\|call\|>|</｜DSML｜\w*calls>|\Z")


def visible_reply(text: str) -> str:
    """Return one round's text without the reasoning at its start."""
    trimmed = text.lstrip()
    if opening := _THINK.match(trimmed):
        return trimmed.partition(f"</{opening[1]}>")[2].lstrip()
    for start, end in _REASONING.items():
        if trimmed.startswith(start):
            answer = trimmed.partition(end)[2].lstrip()
            return next((answer.removesuffix(mark) for mark in _END_OF_MESSAGE if answer.endswith(mark)), answer)
    if channels := _STRIPPED_CHANNELS.match(trimmed):
        return trimmed[channels.end() :].lstrip()
    closing = _LONE_CLOSING.search(text)
    if closing and "<think>" not in text[: closing.start()] and not _is_in_code(text, closing.start()):
        return text[closing.end() :].lstrip()
    return text


def without_think_elements(text: str) -> str:
    """Return several rounds' text as a client that strips every such element would send it back."""
    kept, start = [], 0
    while (opening := _THINK.search(text, start)) and (at := text.find(f"</{opening[1]}>", opening.end())) >= 0:
        kept.append(text[start : opening.start()])
        start = at + len(opening[0]) + 1
    return "".join([*kept, text[start:]])


def without_reasoning(text: str) -> str:
    """Return the same text for a reply whether or not the client strips its reasoning. Unfinished, that stays."""
    text = without_think_elements(text)
    return visible_reply(text) or text


def without_calls(text: str, tools: Collection[str]) -> str:
    """Remove calls of these tools that a server's parser missed. One that is shown as code stays."""
    pieces = list(_outside_calls(text, tools)) if any(tool in text for tool in tools) else []
    return "".join(pieces).strip() if len(pieces) > 1 else text


def _outside_calls(text: str, tools: Collection[str]) -> Iterator[str]:
    start, searched, backticks = 0, 0, 0
    while call := _CALL.search(text, searched):
        backticks += text.count("`", searched, call.start())
        searched = call.end()
        if call[1] in tools and backticks % 2 == 0 and (end := _CALL_END.search(text, searched)):
            yield text[start : call.start()]
            start = searched = end.end()
    yield text[start:]


def _is_in_code(text: str, at: int) -> bool:
    return text.count("```", 0, at) % 2 == 1


def without_client_tools(text: str, agent: Agent) -> str:
    """Return a reply as a client shows it whose tools are written as XML: its prose, and what a tool says aloud."""
    if not agent.reply_tags:
        return text
    names = "|".join(map(re.escape, (*agent.reply_tags, *agent.speaking_tools)))
    opening_tag, kept, start = re.compile(rf"^<({names})>", re.MULTILINE), [], 0
    while opening := opening_tag.search(text, start):
        end = text.find(f"</{opening[1]}>", opening.end())
        end = len(text) if end < 0 else end
        kept.append(text[start : opening.start()])
        if argument := agent.speaking_tools.get(opening[1]):
            kept.append(text[opening.end() : end].partition(f"<{argument}>")[2].partition(f"</{argument}>")[0])
        start = end + len(f"</{opening[1]}>")
    return "\n\n".join(filter(None, map(str.strip, (*kept, text[start:])))) if kept else text
