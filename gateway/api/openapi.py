"""Makes docs/openapi.json from the routes and their models: `python -m gateway.api.openapi docs/openapi.json`."""

import inspect
import json
import re
import sys
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gateway.api.auth import PANEL_HEADER, Guard
from gateway.api.plugins.audit_shapes import AuditError
from gateway.api.routes import ROUTES, Route
from gateway.api.shapes import Error
from gateway.core.jsonio import Json

_REFERENCE = "#/components/schemas/{model}"
_SCHEMES = {
    "adminToken": {"type": "http", "scheme": "bearer", "description": "The token in `admin.token`."},
    "clientKey": {"type": "http", "scheme": "bearer", "description": "From `memory-gateway key create`."},
    "auditToken": {"type": "http", "scheme": "bearer", "description": "From `memory-gateway token audit`."},
    "panel": {
        "type": "apiKey",
        "in": "header",
        "name": PANEL_HEADER,
        "description": "The value given at `sign-in`, with the cookie that it set.",
    },
}
_ACCEPTS: dict[Guard, tuple[str, ...]] = {
    "none": (),
    "audit": ("auditToken",),
    "owner": ("adminToken", "clientKey", "panel"),
    "token": ("adminToken", "clientKey"),
    "operator": ("adminToken", "panel"),
}


def document() -> Json:
    models: set[type[BaseModel]] = {model for route in ROUTES for model in (route.body, route.answer) if model}
    ordered: list[type[BaseModel]] = sorted([*models, Error, AuditError], key=lambda model: model.__name__)
    references, schemas = models_json_schema([(model, "validation") for model in ordered], ref_template=_REFERENCE)
    named = {model: references[model, "validation"] for model in ordered}
    paths: dict[str, Json] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, named)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Memory Gateway",
            "version": version("memory-gateway"),
            "description": "The gateway's own routes. Every other path is proxied to the provider.",
        },
        "servers": [{"url": "http://127.0.0.1:8765"}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": _SCHEMES},
    }


def _operation(route: Route, named: dict[type[BaseModel], Json]) -> Json:
    def content(model: type[BaseModel]) -> Json:
        return {"content": {"application/json": {"schema": named[model]}}}

    error = AuditError if route.path.startswith("/memory-v2") else Error
    name = route.path.removeprefix("/api/memory") + "index" * route.path.endswith("/")
    operation: Json = {
        "operationId": "_".join([route.method.lower(), *re.findall("[a-z0-9]+", name)]),
        "summary": " ".join((inspect.getdoc(route.work) or "").partition("\n\n")[0].split()),
        "security": [{scheme: []} for scheme in _ACCEPTS[route.guard]],
    }
    if parameters := _parameters(route):
        operation["parameters"] = parameters
    if route.body:
        operation["requestBody"] = {"required": True, **content(route.body)}
    operation["responses"] = {
        "200": {"description": "Done.", **(content(route.answer) if route.answer else {})},
        "default": {"description": "The cause of the failure, in words.", **content(error)},
    }
    return operation


def _parameters(route: Route) -> list[Json]:
    in_path = re.findall(r"\{(\w+)\}", route.path)
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path
    ]
    schema = route.query.model_json_schema() if route.query else {}
    for name, each in schema.get("properties", {}).items():
        parameters.append({"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": each})
    return parameters


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(document(), ensure_ascii=False, indent=1) + "\n", "utf-8", newline="\n")
