"""The v1 bundle of dsh-long-term-memory, and memories as Markdown. Both hold only what is in use."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ValidationError

from gateway.core.errors import BadInput
from gateway.core.lifetimes import is_valid
from gateway.core.records import SCOPES, Memory, Scope
from gateway.core.settings import WriteSettings
from gateway.core.validation import AnyCase, Words, describe
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft


class _Bundle(BaseModel):
    version: Literal[1]
    records: list[Any]


class _Record(BaseModel):
    content: str
    scope: Annotated[Scope | None, AnyCase] = None
    tags: Words | None = None
    superseded: bool = False


@dataclass(slots=True)
class BundleReport:
    imported: Counter[str] = field(default_factory=Counter)  # by scope
    duplicates: int = 0
    pending: int = 0
    refused: list[str] = field(default_factory=list)  # which record, and why
    ids: list[str] = field(default_factory=list)


def in_use(memories: Iterable[Memory], now: float) -> list[Memory]:
    """By scope, the newest first."""
    valid = (memory for memory in memories if is_valid(memory, now))
    return sorted(valid, key=lambda memory: (SCOPES.index(memory.scope), -memory.time, memory.id))


def as_bundle(memories: Sequence[Memory]) -> str:
    records = [{"scope": memory.scope, "content": memory.content, "tags": memory.tags} for memory in memories]
    text = json.dumps({"version": 1, "records": records}, ensure_ascii=False, indent=2) + "\n"
    return text.encode("utf-8", "backslashreplace").decode()  # half an emoji becomes its JSON escape


def as_markdown(memories: Sequence[Memory]) -> str:
    lines = ["# Long-term memory export"]
    for scope in SCOPES:
        if entries := [memory for memory in memories if memory.scope == scope]:
            lines += ["", f"## {scope}", ""]
        for memory in entries:
            text = memory.content + (f" [{', '.join(memory.tags)}]" if memory.tags else "")
            # Later lines are quoted, so that none can pose as a heading or as another memory.
            lines.append("- " + "\n  > ".join(text.replace("<", "\\<").splitlines()))
    return "\n".join(lines).encode("utf-8", "backslashreplace").decode() + "\n"


def import_bundle(
    owner: OwnerMemory, text: str | bytes, author: Author, rules: WriteSettings, scope: Scope | None = None
) -> BundleReport:
    """`scope` forces every record into one scope."""
    try:
        bundle = _Bundle.model_validate(json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text))
    except ValidationError as error:
        raise BadInput(f"This is not a version 1 bundle: {describe(error)}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The bundle is not valid JSON: {error}") from None
    report, drafts = BundleReport(), {}
    for number, raw in enumerate(bundle.records, start=1):
        try:
            record = _Record.model_validate(raw)
        except ValidationError as error:
            report.refused.append(f"record {number}: {describe(error)}")
            continue
        if record.superseded:
            report.refused.append(f"record {number}: it is marked as superseded")
        else:
            drafts[number] = Draft(content=record.content, scope=scope or record.scope, tags=tuple(record.tags or ()))
    results = writes.apply_each(
        owner, ([Change(action="write", draft=each)] for each in drafts.values()), author, rules
    )
    for number, result in zip(drafts, results, strict=True):
        report.ids += result.ids
        if result.outcome == "applied":
            report.imported[owner.catalog.memories[result.ids[0]].scope] += 1
        elif result.outcome == "pending":
            report.pending += 1
        elif result.cause == "duplicate":
            report.duplicates += 1
        else:
            report.refused.append(f"record {number}: {result.reason}")
    return report
