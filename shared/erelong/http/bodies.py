"""Reading a request's body and its query."""

import base64
from decimal import Decimal
from typing import Any

import msgspec

from erelong.admin import filters
from erelong.execution import registry
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.execution.fields.codec import Source
from erelong.http.problems import Problem
from erelong.job import Job
from erelong.model import bounds
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.util import ids

_KEYS = ("job", "data", "delay", "at", "queue", "tags")


def read_json(event: dict[str, Any]) -> Any:
    body = event.get("body") or ""
    encoded = event.get("isBase64Encoded")
    raw = base64.b64decode(body) if encoded else body.encode(errors="surrogatepass")
    if len(raw) > bounds.MAX_HTTP_BODY_BYTES:
        raise Problem(
            413, f"The body is larger than {bounds.MAX_HTTP_BODY_BYTES:,} bytes, the limit."
        )
    if not raw.strip():
        raise Problem(400, "The body is empty. It must be JSON.")
    try:
        return OUTSIDE_JSON.decode(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Problem(400, "The body is not UTF-8, which JSON must be.") from None
    except RecursionError:
        raise Problem(400, f"The body is nested more than {bounds.MAX_NESTING} deep.") from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        hint = " JSON has no NaN or Infinity." if b"NaN" in raw or b"Infinity" in raw else ""
        raise Problem(400, f"The body is not valid JSON: {error}.{hint}") from None


def an_object(body: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise InvalidJob(f"Expected a JSON object with the keys {', '.join(keys)}.")
    for key in body.keys() - keys:
        hint = suggest(key, keys) or f" The keys are: {', '.join(keys)}."
        raise InvalidJob(f"There is no key {quoted(key)}.{hint}")
    return {key: value for key, value in body.items() if value is not None}


def job(body: Any) -> Job:
    """The job that `{"job", "data", ...}` describes, with its options set."""
    if isinstance(body, list):
        raise InvalidJob("Expected one job, as a JSON object. POST /jobs/batch takes a list.")
    if isinstance(body, dict) and (other := body.keys() & {"args", "kwargs", "params", "payload"}):
        raise InvalidJob(f'There is no key {min(other)!r}. The arguments go by name in "data".')
    options = an_object(body, _KEYS)
    name, data = options.pop("job", None), options.pop("data", {})
    if not isinstance(name, str):
        raise InvalidJob('"job" must be given, as the name of a job.')
    spec = registry.find_public(name)
    if data == []:  # PHP writes an empty object so
        data = {}
    if not isinstance(data, dict):
        raise InvalidJob('"data" must be an object that holds the job\'s arguments.')
    if isinstance(options.get("delay"), Decimal):
        options["delay"] = float(options["delay"])
    if isinstance(options.get("delay"), str):
        raise InvalidJob(f"delay must be a number of seconds, not {quoted(options['delay'])}.")
    if "at" in options:
        options["at"] = filters.moment("at", options["at"])
    loaded: Job = spec.arguments.load(data, Source.REQUEST)
    return loaded.set(**options)


def query(event: dict[str, Any], names: tuple[str, ...]) -> dict[str, str]:
    """A misspelt parameter is refused, since leaving it out would do something else."""
    given = event.get("queryStringParameters") or {}
    own = {name: value for name, value in given.items() if not name.startswith("X-Amz-")}
    for name in own.keys() - names:
        hint = suggest(name, names) or f" This route takes: {', '.join(names) or 'none'}."
        raise InvalidJob(f"There is no query parameter {quoted(name)}.{hint}")
    return own


def fingerprint(body: Any) -> str:
    """Equal for bodies that differ only in spacing and the order of keys."""
    return ids.derived(
        msgspec.json.Encoder(order="sorted", decimal_format="number").encode(body).decode()
    )
