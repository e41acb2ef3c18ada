"""`GET /openapi.json`, with a schema for each of the application's jobs."""

import re
from http import HTTPStatus

from erelong.admin.jobs import CURSOR, Json
from erelong.http import catalogue, schemas
from erelong.http.schemas import COUNT, FLAG, TEXT, answer, array, optional, ref
from erelong.http.stored import MAX_PAGE
from erelong.model import bounds
from erelong.util import ids

_SIGNED = {
    "type": "apiKey",
    "name": "Authorization",
    "in": "header",
    "description": "AWS Signature Version 4, for the service execute-api",
    "x-amazon-apigateway-authtype": "awsSigv4",
}


def document() -> Json:
    """`x-jobs` is the catalogue that the CLI and the dashboard read."""
    jobs = catalogue.jobs()
    named = {_component(job["name"]): schemas.new_job(job) for job in jobs}
    any_job: Json = {"oneOf": list(map(ref, named))} if named else {"not": {}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Erelong", "version": "1"},
        "security": [{"iam": []}],
        "paths": _paths(),
        "components": {
            "securitySchemes": {"iam": _SIGNED},
            "schemas": {**schemas.FIXED, "NewJob": any_job, **named},
        },
        "x-jobs": jobs,
    }


def _component(job: str) -> str:
    """A component's name has fewer characters to choose from than a job's."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", job)
    return f"Job.{job}" if plain == job else f"Job.{plain}.{ids.derived(job, length=8)}"


def _paths() -> Json:
    key_text = schemas.text(bounds.MAX_KEY_LENGTH, "A repeat with the same body gives the same job")
    key = _parameter("Idempotency-Key", "header", key_text)
    job_id = [{**_parameter("id", "path", TEXT), "required": True}]
    query = {
        **schemas.FILTERS,
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_PAGE, "default": 50},
        "cursor": {**TEXT, "pattern": f"^{CURSOR}$"},
    }
    listing = [_parameter(name, "query", schema) for name, schema in query.items()]
    page = answer(jobs=array(ref("Summary")), cursor=optional(TEXT))
    batch = {202: answer(jobs=array(ref("Accepted"))), 200: answer(valid=COUNT)}
    dry_run = _parameter("dry_run", "query", FLAG)
    return {
        "/jobs": {
            "post": _operation("enqueue", {202: ref("Accepted")}, [key], body="NewJob"),
            "get": _operation("listJobs", {200: page}, listing, errors=(422,)),
        },
        "/jobs/batch": {"post": _operation("enqueueBatch", batch, [key, dry_run], body="NewJobs")},
        "/jobs/redrive": {
            "post": _operation("redrive", {200: ref("Redriven")}, [], body="Redrive")
        },
        "/jobs/{id}": {
            "get": _operation("getJob", {200: ref("Detail")}, job_id, errors=(404,)),
            "delete": _operation("cancelJob", {200: ref("Detail")}, job_id, errors=(404, 409)),
        },
        "/openapi.json": {"get": _operation("describe", {200: {"type": "object"}}, [])},
    }


def _operation(
    name: str,
    answers: dict[int, Json],
    parameters: list[Json],
    body: str = "",
    errors: tuple[int, ...] = (),
) -> Json:
    problems = dict.fromkeys((*errors, *((400, 413, 422) if body else ()), 503), ref("Problem"))
    responses = {
        str(status): {
            "description": HTTPStatus(status).phrase,
            "content": {
                f"application/{'problem+' if status >= 400 else ''}json": {"schema": schema}
            },
        }
        for status, schema in {**answers, **problems}.items()
    }
    responses["403"] = {"description": "API Gateway refused the signature, or the caller's rights"}
    operation: Json = {"operationId": name, "parameters": parameters, "responses": responses}
    if body:
        content = {"application/json": {"schema": ref(body)}}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _parameter(name: str, place: str, schema: Json) -> Json:
    return {"name": name, "in": place, "schema": schema}
