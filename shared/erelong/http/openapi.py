"""The OpenAPI document, made from the routes, their types and the application's jobs."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec

from erelong.admin.jobs import Json
from erelong.http import catalogue, schemas
from erelong.model import bounds
from erelong.util import ids

if TYPE_CHECKING:
    from erelong.http.routes import Route

_REF = "#/components/schemas/{name}"
_NULL = {"type": "null"}
_SIGNED = {
    "type": "apiKey",
    "name": "Authorization",
    "in": "header",
    "description": "AWS Signature Version 4, for the service execute-api",
    "x-amazon-apigateway-authtype": "awsSigv4",
}


def document(routes: Sequence["Route"]) -> Json:
    """`x-jobs` is the catalogue that the CLI and the dashboard read."""
    jobs = catalogue.jobs()
    components = _new_jobs(jobs)
    paths: Json = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Erelong", "version": "1"},
        "security": [{"iam": []}],
        "paths": paths,
        "components": {"securitySchemes": {"iam": _SIGNED}, "schemas": components},
        "x-jobs": jobs,
    }


def _operation(route: "Route", components: Json) -> Json:
    def content(kind: Any, media: str = "json") -> Json:
        return {f"application/{media}": {"schema": _schema(kind, components)}}

    errors = (*route.errors, *((400, 413, 422) if route.body else ()), 503)
    answers = {status: content(kind) for status, kind in route.answers.items()}
    answers |= dict.fromkeys(errors, content(schemas.Problem, "problem+json"))
    responses: Json = {
        str(status): {"description": HTTPStatus(status).phrase, "content": answer}
        for status, answer in answers.items()
    }
    responses["403"] = {"description": "API Gateway refused the signature, or the caller's rights"}
    parameters = _parameters(route, components)
    operation = {"operationId": route.name, "parameters": parameters, "responses": responses}
    if route.body:
        operation["requestBody"] = {
            "required": route.body is not Any,
            "content": content(route.body),
        }
    return operation


def _parameters(route: "Route", components: Json) -> list[Json]:
    found: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    if route.takes_key:
        key = {"name": "Idempotency-Key", "in": "header", "schema": _schema(schemas.Key, {})}
        found.append({**key, "description": "A repeat with the same key adds nothing"})
    for name, schema in (_properties(route.query, components) if route.query else {}).items():
        # A query cannot hold a null. The parameter is left out instead.
        [given] = [one for one in schema.get("anyOf", [schema]) if one != _NULL]
        found.append({"name": name, "in": "query", "schema": given})
    return found


def _schema(kind: Any, components: Json) -> Json:
    """The schema of a type, or of a component by name. Adds what it refers to to `components`."""
    if isinstance(kind, str):
        return {"$ref": _REF.format(name=kind)}
    [schema], used = msgspec.json.schema_components([kind], ref_template=_REF)
    components.update(used)
    return schema


def _properties(struct: type, components: Json) -> Json:
    _schema(struct, components)
    properties: Json = components.pop(struct.__name__)["properties"]
    return properties


def _new_jobs(jobs: list[Json]) -> Json:
    """The components for the bodies that enqueue the application's jobs."""
    options = _properties(schemas.JobOptions, {})
    named = {_component(job["name"]): _new_job(job, options) for job in jobs}
    many = {"type": "array", "items": _schema("NewJob", {}), "maxItems": bounds.MAX_HTTP_BATCH}
    return {
        "NewJob": {"oneOf": [_schema(name, {}) for name in named]} if named else {"not": {}},
        "NewJobs": {"anyOf": [_object({"jobs": many}, required=["jobs"]), many]},
        **named,
    }


def _new_job(job: Json, options: Json) -> Json:
    data, required = job["schema"], ["job", "data"]
    if not data["required"]:
        data, required = {"anyOf": [data, _schema(schemas.Empty, {}), _NULL]}, ["job"]
    name = {"type": "string", "enum": [job["name"], *job["aliases"]]}
    body = _object({"job": name, "data": data, **options}, required)
    return {**body, "description": job["description"]}


def _object(properties: Json, required: list[str]) -> Json:
    closed = {"type": "object", "additionalProperties": False}
    return {**closed, "properties": properties, "required": required}


def _component(job: str) -> str:
    """OpenAPI allows fewer characters in a component's name than a job's name may have."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", job)
    return f"Job.{job}" if plain == job else f"Job.{plain}.{ids.derived(job, length=8)}"
