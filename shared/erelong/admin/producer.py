"""A client for the producer function, which has the job classes."""

from typing import Any
from urllib.parse import quote

import msgspec

from erelong.admin.jobs import Json
from erelong.aws import control
from erelong.model import bounds
from erelong.model.errors import InvalidJob, ServiceError
from erelong.store import backend
from erelong.util import ids

_JSON = msgspec.json.Encoder(decimal_format="number")


class Refused(InvalidJob):
    """The producer refused a job. In a batch, `index` says which one."""

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index


def catalogue() -> list[Json]:
    """Each job's `name`, `description`, `schema` and class options."""
    jobs: list[Json] = _request("GET", "/openapi.json")["x-jobs"]
    return jobs


def enqueue(job: Json, key: str | None = None) -> Json:
    """`job` is the body of `POST /jobs`. Returns `id`, `state` and `created`."""
    # Always send an idempotency key, since botocore repeats a call whose answer is lost.
    return _request("POST", "/jobs", job, key=key or ids.random())


def enqueue_all(jobs: list[Any], key: str) -> list[Json]:
    accepted: list[Json] = _request("POST", "/jobs/batch", jobs, key=key)["jobs"]
    return accepted


def schedule(key: str, body: Json) -> Json:
    """`body` is that of `PUT /schedules/{key}`."""
    return _request("PUT", f"/schedules/{quote(key, safe='')}", body, in_path={"key": key})


def check(jobs: list[Any]) -> None:
    """Raise `Refused` if `enqueue_all` would."""
    _request("POST", "/jobs/batch", jobs, query={"dry_run": "true"})


def size(job: object) -> int:
    """The bytes that a job takes in a request's body, with the comma that follows it in a list."""
    return len(_encode(job)) + 1


def _encode(body: object) -> bytes:
    try:
        return _JSON.encode(body)
    except UnicodeEncodeError:
        raise Refused("It has a lone surrogate, which is not valid Unicode.") from None
    except RecursionError:
        raise Refused(f"It is nested more than {bounds.MAX_NESTING} deep.") from None


def _request(
    method: str,
    path: str,
    body: object = None,
    key: str = "",
    query: Json | None = None,
    in_path: Json | None = None,
) -> Json:
    encoded = _encode(body)
    if len(encoded) > bounds.MAX_HTTP_BODY_BYTES:
        raise Refused(f"It is larger than {bounds.MAX_HTTP_BODY_BYTES:,} bytes, the limit.")
    event = {
        "version": "2.0",
        "routeKey": f"{method} {path}",
        "rawPath": path,
        "headers": {"idempotency-key": key} if key else {},
        "pathParameters": in_path,
        "queryStringParameters": query,
        "requestContext": {"stage": "$default", "http": {"method": method, "path": path}},
        "body": encoded.decode(),
    }
    reply = control.invoke_producer(backend.current().stack, event)
    answer: Json = msgspec.json.decode(reply["body"])
    if reply["statusCode"] >= 500:
        raise ServiceError(answer["detail"])
    if reply["statusCode"] >= 400:
        index = answer.get("index")
        raise Refused(answer["detail"].removeprefix(f"jobs[{index}]: "), index)
    return answer
