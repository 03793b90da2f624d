"""Each tool's arguments. A model's docstring is the tool's description; all count against a size limit."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gateway.core.records import Kind, Scope
from gateway.core.validation import AnyCase, AnyScope, OneScope, Words
from gateway.formats.bundle import Format

Limit = Annotated[int | None, Field(ge=1)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        """Models fill the arguments that they do not need with null or ""."""
        return (
            {key: each for key, each in value.items() if each not in (None, "")} if isinstance(value, dict) else value
        )


class Write(Arguments):
    """Save one lasting, self-contained fact, preference or decision. No secrets or task state."""

    content: str
    scope: OneScope = Field(None, description="user: about the person, always shown. Default: workspace")
    kind: Annotated[Kind | None, AnyCase] = None
    tags: Words | None = None
    entities: Words | None = None
    aliases: Words | None = Field(None, description="Other keywords to find it by")
    ttl: str | None = Field(None, description="Until stale: 12h, 3d, 6mo")
    valid_until: str | None = Field(None, description="Last day, ISO")
    conflicts: Words = Field([], description="Ids it disagrees with")
    supersede: str | None = Field(None, description="Id to replace. The same text confirms it")
    opposite: bool = Field(False, description="It contradicts the superseded one")


class Recall(Arguments):
    """Search memories and past conversations by keyword."""

    query: str = ""
    around: str = Field("", description="Instead: a turn's id, to read the turns around it")
    scope: AnyScope = None
    limit: Limit = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.query or self.around):
            raise ValueError("query or around is needed")
        return self


class List(Arguments):
    """List memories, newest first, superseded ones marked."""

    conversations: bool = Field(False, description="List recent conversations instead")
    scope: AnyScope = None
    limit: Limit = None


class Correct(Arguments):
    """Replace something remembered wrongly. Also mutes the past turns that said it."""

    claim: str = Field(description="The wrong statement, or its id")
    truth: str = Field(description="The right statement, in full")
    evidence: str = ""


class Forget(Arguments):
    """Stop recalling a memory or a past turn. The person can undo it."""

    id: str


class Operation(Arguments):
    action: Annotated[Literal["add", "replace", "remove"], AnyCase]
    content: str | None = None
    id: str | None = None
    oldText: str | None = Field(None, description="Instead of id: text found in one memory only")
    tags: Words | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action != "remove" and self.content is None:
            raise ValueError(f"{self.action} needs content")
        if self.action != "add" and not (self.id or self.oldText):
            raise ValueError(f"{self.action} needs id or oldText")
        return self


class Batch(Arguments):
    """Add, replace and remove several memories of one scope, all or nothing."""

    scope: Annotated[Scope, AnyCase]
    operations: list[Operation] = Field(min_length=1, max_length=200)


class Trace(Arguments):
    """Find exact text in all past turns, however old, newest first."""

    query: str


class Consolidate(Arguments):
    """Read the oldest unread past turns, then save what will last with memory_write."""

    rounds: Limit = Field(None, description="At most this many turns")


class Export(Arguments):
    """Give the memories as a JSON bundle or as Markdown."""

    scope: AnyScope = None
    format: Format = "json"


class Import(Arguments):
    """Add the memories of a JSON bundle from memory_export."""

    bundle: str
    scope: OneScope = Field(None, description="Put them all here")


class Diagnose(Arguments):
    """Report memory's settings, counts and budget, and why it may not be working."""
