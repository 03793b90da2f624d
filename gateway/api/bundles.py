"""Memories out as a file, and in from a pasted bundle."""

from typing import Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Strict
from gateway.core.validation import AnyScope, OneScope
from gateway.formats import bundle
from gateway.formats.importing import import_text
from gateway.memory import lookup, workspaces


class ExportQuery(Strict):
    format: bundle.Format = "json"
    scope: AnyScope = None
    workspace: str | None = Field(default=None, description="Only what a request in this workspace sees.")


class Exported(BaseModel):
    format: Literal["json", "markdown"]
    count: int
    bundle: str = Field(description="The file's text. `import` reads the JSON form.")


class Import(BaseModel):
    bundle: str = Field(description="The text of a version 1 bundle.")
    scope: OneScope = Field(default=None, description="Forces every record into this scope.")
    workspace: str = Field(default="", description="Where records of the workspace scope go.")


class Imported(BaseModel):
    imported: int
    skipped: int = Field(description="Duplicates.")
    perScope: dict[str, int]
    refused: list[str] = Field(description="Each record that was not taken, and why.")


def export(call: Call, query: ExportQuery) -> Exported:
    """The memories in use, as a version 1 bundle or as Markdown."""
    memories = lookup.in_use(call.owner, workspaces.view_of(call.owner, query.workspace), query.scope)
    text = bundle.render(memories, query.format, dict(call.owner.catalog.memories))
    return Exported(format=query.format, count=len(memories), bundle=text)


def import_(call: Call, given: Import) -> Imported:
    """Add the records of a version 1 bundle. Each is taken or refused by itself."""
    intake = import_text(call.actions(given.workspace), given.bundle, given.scope)
    tally, refused = intake.report.memories, intake.report.listed_reasons()
    return Imported(imported=tally.added, skipped=tally.duplicates, perScope=intake.per_scope, refused=refused)
