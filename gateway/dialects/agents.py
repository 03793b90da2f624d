"""What each client puts on the wire, as data: one file in `clients/` for each, with these keys.

A client behind another proxy may lose its name, so every file's `marks` apply to every request. A mark that a person
might type goes under `when_recognised`, and is long enough not to be typed there by chance.

In a mark, `…` stands for a short stretch of one line, `……` for any text, and `∎` for the end of the text.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config

Texts: TypeAlias = tuple[Annotated[str, Field(min_length=1)], ...]
LowerCase: TypeAlias = tuple[Annotated[str, Field(min_length=1), AfterValidator(str.lower)], ...]
Pairs: TypeAlias = tuple[tuple[Annotated[str, Field(min_length=1)], str], ...]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True, kw_only=True)
class Marks:
    """How to tell the client's text in the user role from the person's."""

    # Whole parts of a message, by how they start.
    own: Texts = ()  # the client's
    outputs: Texts = ()  # a tool's
    lead_ins: Texts = ()  # a tool's, and so is the one part after it
    spans: Pairs = ()  # or every part up to the one with this end; with `∎`, all that follow
    expansions: Texts = ()  # a command of the person's, whose template is the next part
    carriers: Texts = ()  # the client's, but for what a wrapper in it holds
    summaries: Texts = ()  # a summary that replaces earlier history
    staged: Texts = ()  # a made-up message, whose reply is made up too
    side_texts: Texts = ()  # the last user text of a side request
    one_part: bool = False  # the person's words are one part, and any that follow are the client's
    # Inside a part.
    tags: Texts = ()  # elements before the person's words, or on lines of their own after them; "*" is any
    envelopes: Texts = ()  # other text before them
    attachments: Pairs = ()  # the start of a document before them, and its end, of which the last one counts
    wrappers: Texts = ()  # elements around them
    cuts: Texts = ()  # they end here
    quoted: bool = False  # they are in quotation marks


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Agent:
    name: str
    version: str = ""  # that was read or run
    source: str = ""  # where the marks come from
    # Recognised by: the start of its User-Agent, a header ("name" or "name: value"), or the start of its system
    # prompt or first message.
    user_agents: LowerCase = ()
    headers: Texts = ()
    prompts: Texts = ()
    # Where ids are. A field is a dotted path in the body; in a text, `…` is the value.
    session_headers: Texts = ()
    session_fields: Texts = ()
    parent_headers: Texts = ()
    parent_fields: Texts = ()
    parent_texts: Texts = ()
    directory_fields: Texts = ()
    directory_texts: Texts = ()
    # A project's own instructions must not name the folder. They are in the texts that start with `project_texts`,
    # or they come before the folder's line in the same text.
    project_texts: Texts = ()
    directory_is_last: bool = False
    works_in_folder: bool = False  # though it never names it
    story_texts: Texts = ()  # in a system prompt, they show a role-play; the value names its character
    # Subagents that name no parent: a header, or the start of the system prompt.
    subagent_headers: Texts = ()
    subagent_prompts: Texts = ()
    # Side requests: a header and what it holds ("" for anything), or the start of a system message.
    side_headers: Pairs = ()
    side_prompts: Texts = ()
    sends_tools: bool = False  # so a request with no tools and no text of the client's own is a side request
    continue_texts: Texts = ()  # a last message that asks the model to go on with its reply
    # Tools through which the model talks with the person, and the argument that is shown. In a result of one of
    # these, a wrapper holds the person's words; of the `answer_tools`, the whole result is theirs.
    speaking_tools: dict[str, str] = field(default_factory=dict)
    answer_tools: Texts = ()
    drops_replies: bool = False  # in mid-turn it may abandon a reply, and ask again with more in the history
    reply_tags: Texts = ()  # elements of a reply that are not shown, such as tool calls written as XML
    marks: Marks = Marks()
    when_recognised: Marks = Marks()


class Agents:
    """The clients that are known. One of them is called "unknown", and stands for all others."""

    def __init__(self, agents: Iterable[Agent]) -> None:
        # It comes first, so that a client's own id counts as more specific than a common one.
        self.by_name = {"unknown": Agent(name="unknown")} | {agent.name: agent for agent in agents}
        self._columns: dict[str, tuple[Any, ...]] = {}

    def every(self, column: str) -> tuple[Any, ...]:
        """Return what all the clients have under one key."""
        if column not in self._columns:
            values = (each for agent in self.by_name.values() for each in getattr(agent, column))
            self._columns[column] = tuple(dict.fromkeys(values))
        return self._columns[column]


def parse_agent(name: str, text: str) -> Agent:
    """Read a client's file, or raise ValueError."""
    return _checker().validate_python({**tomllib.loads(text), "name": name})


@cache
def built_in() -> Agents:
    paths = sorted((files("gateway.dialects") / "clients").iterdir(), key=lambda path: path.name)
    return Agents(parse_agent(path.name.removesuffix(".toml"), path.read_text("utf-8")) for path in paths)


@cache
def first_release() -> Agents:
    """Return the clients as the first release knew them, by which its replay records are found."""
    tables = tomllib.loads((files("gateway.dialects") / "first_release.toml").read_text("utf-8"))
    return Agents(_checker().validate_python({**table, "name": name}) for name, table in tables.items())


@cache
def _checker() -> TypeAdapter[Agent]:
    return TypeAdapter(Agent)


@cache
def starting(marks: tuple[str, ...]) -> re.Pattern[str]:
    """Compile a pattern that matches a text which starts with any of the marks."""
    return re.compile(rf"\s*+(?:{'|'.join(map(pattern_of, marks)) or '(?!)'})")


def pattern_of(mark: str) -> str:
    """Turn a mark into a pattern. Each `…` ends where the text after it first fits, so matching stays linear."""
    first, *others = (re.escape(piece).replace("∎", r"\s*+\Z") for piece in re.split("(……?)", mark))
    stretches = {"…": ".{0,300}?", "……": "(?s:.*?)"}
    return first + "".join(f"(?>{stretches[gap]}{piece})" for gap, piece in zip(others[::2], others[1::2], strict=True))
