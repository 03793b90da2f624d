"""Memories out as a file, and in from a pasted bundle."""

import time
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api.access import api_owner
from gateway.api.http import ADMIN, from_body, from_query
from gateway.api.shapes import Strict
from gateway.core.records import EVERYTHING, View
from gateway.core.validation import AnyCase
from gateway.formats import bundle
from gateway.memory import lookup, workspaces
from gateway.memory.write.changes import Author
from gateway.tools.arguments import AnyScope, OneScope


class ExportQuery(Strict):
    format: Annotated[Literal["json", "markdown"], AnyCase] = "json"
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


def export(request: web.Request, body: bytes) -> Exported:
    """The memories in use, as a version 1 bundle or as Markdown."""
    owner, query = api_owner(request), from_query(request, ExportQuery)
    owner.refresh()
    view = EVERYTHING if query.workspace is None else View(workspace=workspaces.resolve(owner, query.workspace, ""))
    memories = bundle.in_use(lookup.listing(owner, view, query.scope), time.time())
    text = bundle.as_bundle(memories) if query.format == "json" else bundle.as_markdown(memories)
    return Exported(format=query.format, count=len(memories), bundle=text)


def import_(request: web.Request, body: bytes) -> Imported:
    """Add the records of a version 1 bundle. Each is taken or refused by itself."""
    owner, given = api_owner(request), from_body(body, Import)
    owner.refresh()
    view = View(workspace=workspaces.resolve(owner, given.workspace, ""))
    author = Author(origin="api", view=view, is_import=True, makes_room=False)
    rules = request.app[ADMIN].services.settings.current().writes
    report = bundle.import_bundle(owner, given.bundle, author, rules, given.scope)
    return Imported(
        imported=report.imported.total(), skipped=report.duplicates, perScope=report.imported, refused=report.refused
    )
