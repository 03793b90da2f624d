"""The eleven tools: their schemas, and the one way to run them."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from gateway.core import jsonio
from gateway.core.errors import BadInput, GatewayError
from gateway.core.jsonio import Json
from gateway.core.policy import REASONS
from gateway.core.settings import ToolName, ToolSettings
from gateway.core.validation import describe
from gateway.dialects.base import ToolSpec, parse_object
from gateway.recall.text.privacy import repeats
from gateway.tools import arguments, reading, writing
from gateway.tools.context import RequestContext, ToolEffects

_TOOLS: dict[ToolName, tuple[type[arguments.Arguments], Callable[[RequestContext, ToolEffects, Any], Json]]] = {
    "memory_write": (arguments.Write, writing.write),
    "memory_recall": (arguments.Recall, reading.recall),
    "memory_list": (arguments.List, reading.list_),
    "memory_correct": (arguments.Correct, writing.correct),
    "memory_forget": (arguments.Forget, writing.forget),
    "memory_batch": (arguments.Batch, writing.batch),
    "memory_trace": (arguments.Trace, reading.trace),
    "memory_consolidate": (arguments.Consolidate, reading.consolidate),
    "memory_export": (arguments.Export, reading.export),
    "memory_import": (arguments.Import, writing.import_),
    "memory_diagnose": (arguments.Diagnose, reading.diagnose),
}
SPECS_VERSION = 2  # once it is released, a change to any schema keeps a copy in `released/` and raises this
TOOL_NAMES: tuple[str, ...] = tuple(_TOOLS)
# Left out of the schemas: they cost tokens on every request, and some providers reject them.
_NOISE = ("title", "default", "additionalProperties", "minimum", "minItems", "maxItems", "$defs")


def offered(settings: ToolSettings) -> tuple[str, ...]:
    return tuple(name for name in _TOOLS if settings.offer is None or name in settings.offer)


def specs(names: Iterable[str], version: int = SPECS_VERSION) -> list[ToolSpec]:
    """Return the tools as that version wrote them. A conversation keeps its version, since tools open its prefix."""
    known = _specs() if version == SPECS_VERSION else _released_specs(version)
    return [known[name] for name in names if name in known]


def run_tool(context: RequestContext, effects: ToolEffects, name: str, raw_arguments: str) -> tuple[str, bool]:
    """Return the result as JSON text, and whether it is an error. An error says what to do differently."""
    try:
        return jsonio.dumps(_run(context, effects, name, raw_arguments)).decode(), False
    except GatewayError as error:
        return jsonio.dumps({"error": str(error)}).decode(), True


def _run(context: RequestContext, effects: ToolEffects, name: str, raw_arguments: str) -> Json:
    context.owner.refresh()
    if not (decision := context.check_policy()).on:
        raise BadInput(f"Memory is off for this session: {REASONS[decision.reason]}.")
    if name not in offered(context.settings.tools):
        raise BadInput(f"{name[:80]} is switched off in the settings.")
    model, handler = _TOOLS[name]  # type: ignore[index]
    if (given := parse_object(raw_arguments.strip() or "{}")) is None:
        raise BadInput("The arguments are not one JSON object. Call again.")
    try:
        checked = model.model_validate(given)
    except ValidationError as error:
        raise BadInput(f"Bad arguments: {describe(error)}. It takes: {', '.join(model.model_fields)}.") from None
    if handler.__module__ == writing.__name__ and repeats(str(checked.model_dump()), context.private_texts):
        raise BadInput("That repeats what the user asked to keep out of memory, so nothing was changed.")
    return handler(context, effects, checked)


@cache
def _specs() -> dict[str, ToolSpec]:
    found: dict[str, ToolSpec] = {}
    for name, (model, _) in _TOOLS.items():
        schema = model.model_json_schema()
        description = inspect.cleandoc(schema.pop("description")).replace("\n", " ")
        found[name] = ToolSpec(name, description, _compact(schema, schema.get("$defs", {})))
    return found


@cache
def _released_specs(version: int) -> dict[str, ToolSpec]:
    stored = jsonio.loads((files(__package__) / "released" / f"{version}.json").read_bytes())
    return {name: ToolSpec(name, each["description"], each["schema"]) for name, each in stored.items()}


def _compact(schema: Json, definitions: Json) -> Json:
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    compact = {key: value for key, value in schema.items() if key not in _NOISE}
    if choices := compact.pop("anyOf", None):  # X or null: leaving it out says the same
        compact = _compact(choices[0], definitions) | compact
    if "items" in compact:
        compact["items"] = _compact(compact["items"], definitions)
    if "properties" in compact:
        compact["properties"] = {key: _compact(each, definitions) for key, each in compact["properties"].items()}
    return compact
