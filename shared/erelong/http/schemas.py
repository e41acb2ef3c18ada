"""JSON Schemas of the API's bodies."""

from erelong.admin.jobs import Json
from erelong.http.stored import REDRIVE_FILTERS
from erelong.model import bounds
from erelong.model.states import State
from erelong.util import clock

TEXT = {"type": "string"}
FLAG = {"type": "boolean"}
COUNT = {"type": "integer", "minimum": 0}
TIME = {"type": "string", "format": "date-time"}
STATE = {"type": "string", "enum": [state.value for state in State]}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def array(items: Json, **more: object) -> Json:
    return {"type": "array", "items": items, **more}


def text(longest: int, description: str) -> Json:
    return {**TEXT, "minLength": 1, "maxLength": longest, "description": description}


def optional(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def answer(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def request(required: dict[str, Json], others: dict[str, Json]) -> Json:
    """An option that is null counts as left out."""
    properties = {**required, **{name: optional(schema) for name, schema in others.items()}}
    return {**answer(**properties), "required": list(required), "additionalProperties": False}


_WHEN = "when it ended or is next due: an RFC 3339 time, 2h for two hours ago, or +2h"
FILTERS = {
    "state": STATE,
    **{
        name: text(bounds.MAX_KEY_LENGTH, description)
        for name, description in {
            "job": "The job's name",
            "queue": "The queue's name",
            "error": "The type of its latest error",
            "tag": "One of its tags",
            "tenant": "Its tenant",
            "since": f"The earliest time {_WHEN}",
            "until": f"The latest time {_WHEN}",
        }.items()
    },
}
_OPTIONS: dict[str, Json] = {
    "delay": {
        "type": "number",
        "minimum": 0,
        "maximum": bounds.MAX_WAIT // clock.SECOND,
        "description": "Seconds. Give this or `at`, not both",
    },
    "at": TIME,
    "queue": {**TEXT, "pattern": "^[A-Za-z0-9_-]{1,60}$", "examples": ["default"]},
    "tags": array(text(bounds.MAX_TAG_LENGTH, "A tag"), maxItems=bounds.MAX_TAGS),
}
_SUMMARY: dict[str, Json] = {
    "id": TEXT,
    "job": TEXT,
    "queue": TEXT,
    "state": STATE,
    "attempts": COUNT,
    "max_attempts": COUNT,
    "enqueued_at": TIME,
    "available_at": TIME,
    "started_at": optional(TIME),
    "finished_at": optional(TIME),
    "error": optional(answer(type=TEXT, message=TEXT)),
    "note": optional(TEXT),
    "tags": array(TEXT),
    "tenant": optional(TEXT),
    "actions": array(TEXT),
}
_LOGS = optional(answer(group=optional(TEXT), source=TEXT))
_ERROR = answer(
    attempt=COUNT,
    at=TIME,
    type=TEXT,
    message=TEXT,
    traceback=TEXT,
    outcome_unknown=FLAG,
    logs=_LOGS,
)
_JOBS = array(ref("NewJob"), maxItems=bounds.MAX_HTTP_BATCH)

FIXED: dict[str, Json] = {
    "NewJobs": {"anyOf": [request({"jobs": _JOBS}, {}), _JOBS]},
    "Accepted": answer(id=TEXT, state=STATE, created=FLAG),
    "Summary": answer(**_SUMMARY),
    "Detail": answer(
        **_SUMMARY,
        arguments={"type": "object", "description": "Sensitive ones are masked"},
        arguments_note=optional(TEXT),
        result={},
        errors=array(_ERROR),
        timeline=array(answer(at=TIME, event=TEXT, text=TEXT)),
        logs=_LOGS,
        facts={"type": "object", "description": "Its chain, batch, steps, cursors and the like"},
    ),
    "Redrive": request(
        {},
        {
            "ids": array(text(80, "A job's id"), minItems=1, maxItems=bounds.MAX_HTTP_BATCH),
            **{name: FILTERS[name] for name in REDRIVE_FILTERS},
            "all": FLAG,
            "dry_run": FLAG,
        },
    ),
    "Redriven": answer(
        redriven=array(TEXT),
        failed=array(TEXT),
        skipped=array(TEXT),
        reasons={"type": "object", "additionalProperties": TEXT},
        more=FLAG,
        until=optional(TIME),
    ),
    "Problem": answer(type=TEXT, title=TEXT, status=COUNT, detail=TEXT),
}


def new_job(job: Json) -> Json:
    """The body that enqueues one of the catalogue's jobs."""
    name = {"job": {"type": "string", "enum": [job["name"], *job["aliases"]]}}
    if job["schema"]["required"]:
        body = request({**name, "data": job["schema"]}, _OPTIONS)
    else:  # PHP writes an empty object as []
        body = request(
            name, {"data": {"anyOf": [job["schema"], array({}, maxItems=0)]}, **_OPTIONS}
        )
    return {**body, "description": job["description"]}
