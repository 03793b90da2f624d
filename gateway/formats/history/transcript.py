"""What every reader makes of its source, and the pieces that several sources share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, StrictFloat, model_validator

from gateway.core.validation import AnyCase

T = TypeVar("T")
Role = Literal["user", "assistant"]
Time = StrictFloat | str | None
Label = Annotated[str, AnyCase]
Values = Iterable[tuple[str, Any]]  # each with its place in the source

STEP = 0.001  # seconds between turns that their source gave one time, to keep them in order
ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant"}


@dataclass(frozen=True, slots=True)
class Entry:
    """One message as its source has it. The user role may still hold the agent's own text."""

    role: Role
    parts: Sequence[str]
    time: Time = None
    id: str = ""  # the same in every copy of the message
    folder: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Transcript:
    """The open branch of one conversation."""

    id: str
    entries: Sequence[Entry]
    time: Time = None
    folder: str = ""
    agent: str = ""  # its name in `run` and `connect`; none for a chat service, which works in no folder
    client: str = ""  # whose marks tell its own text from the person's; none if it is all theirs

    @property
    def sessions(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.agent, self.id)))


def plain_key(key: str) -> str:
    return key.strip().lower().replace("_", "")


class Shape(BaseModel):
    """An object of another program's. A field matches its key in any case, with or without underscores."""

    model_config = ConfigDict(
        alias_generator=plain_key, loc_by_alias=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _with_plain_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
        return {plain_key(key): each for key, each in value.items() if each is not None}


class Block(Shape):
    type: Label = "text"
    text: str = ""
    thought: bool = False


def _as_blocks(content: Any) -> list[Any]:
    return [{"text": each} if isinstance(each, str) else each for each in _as_list(content)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Content = Annotated[list[Block], BeforeValidator(_as_blocks)]


def texts(blocks: Iterable[Block]) -> list[str]:
    """Return the visible text, without reasoning, tool calls and their results."""
    shown = (block for block in blocks if block.type in ("text", "input_text", "output_text") and not block.thought)
    return [block.text for block in shown if block.text]


def path_to(leaf: str | None, nodes: Mapping[str, tuple[str | None, T]]) -> list[T]:
    """Return the values from the root down to a leaf, by default the last. Each node is its parent's id and a value."""
    if leaf not in nodes:
        parents = {parent for parent, _ in nodes.values()}
        leaf = next(reversed([id for id in nodes if id not in parents] or list(nodes)), None)
    path: dict[str, T] = {}
    while leaf is not None and leaf in nodes and leaf not in path:
        parent, path[leaf] = nodes[leaf]
        leaf = parent
    return list(reversed(path.values()))


class _Prompt(NamedTuple):
    before: str | None  # the prompt that it follows
    entries: list[Entry]


@dataclass(slots=True)
class LogTree:
    """The lines of a log, each of which names its parent.

    Only a prompt starts a branch, since parallel tool calls and progress lines fork the tree too.
    """

    _prompts: dict[str, _Prompt] = field(default_factory=lambda: {"": _Prompt(None, [])})
    _prompt_of: dict[str, str] = field(default_factory=dict)  # by line
    _latest: str = ""

    def add(self, id: str, parent: str, entry: Entry | None, *, is_prompt: bool) -> None:
        """Add a line, unless it is a copy of an earlier one. One whose parent is missing follows the latest prompt."""
        if id in self._prompt_of:
            return
        prompt = self._prompt_of.get(parent, self._latest) if parent or not id else ""
        if is_prompt and id:
            self._prompts[id] = _Prompt(prompt, [])
            prompt = self._latest = id
        if id:
            self._prompt_of[id] = prompt
        if entry:
            self._prompts[prompt].entries.append(entry)

    def open_branch(self) -> list[Entry]:
        return [entry for entries in path_to(self._latest, self._prompts) for entry in entries]
