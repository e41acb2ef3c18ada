"""The one reader of a job that another program wrote: over HTTP, in a file or in a message."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from erelong.engine.enqueue import options
from erelong.execution.fields.codec import Mismatch, Source
from erelong.execution.fields.containers import JSON
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.util import clock, times

WAITS = ("delay", "at", "available_at")
KEYS = ("job", "data", *WAITS, "queue", "tags", "context", "deadline", "max_attempts", "maxTries")

# What other queues call a wait, in lower case and without punctuation.
_OTHER_WAITS = re.compile(
    r"(initial|start)?(delay|wait|countdown).*|at|in|eta|when|notbefore|due"
    r"|(available|deliver|due|execute|perform|process|run|scheduled?|send|start|visible)"
    r"(at|after|date|for|in|on|time)"
)
_LONG_AGO = 10**9  # in seconds since 1970: September 2001


class Request(NamedTuple):
    job: str
    data: dict[str, Any]  # as `OUTSIDE_JSON` reads it
    options: dict[str, Any]  # those of `enqueue`, checked
    context: dict[str, Any]
    max_attempts: int  # zero leaves it to the class


def read(body: Any, *, ignore_other_keys: bool = False) -> Request:
    if ignore_other_keys and isinstance(body, dict):
        _refuse_misspelt_wait(body)
        body = {key: body[key] for key in KEYS if key in body}
    if isinstance(body, dict) and (other := body.keys() & {"args", "kwargs", "params", "payload"}):
        raise InvalidJob(f'There is no key {min(other)!r}. The arguments go by name in "data".')
    given = an_object(body, KEYS)
    if not isinstance(given.get("job"), str):
        raise InvalidJob('"job" must be given, as the name of a job.')
    attempts = given.get("max_attempts", given.get("maxTries") or None)
    return Request(
        checks.text("job", given["job"], 200),
        _object(given, "data", "the job's arguments"),
        _options(given),
        _context(_object(given, "context", "values by name")),
        0 if attempts is None else checks.count("max_attempts", attempts, bounds.MAX_ATTEMPTS),
    )


def an_object(body: Any, keys: Collection[str]) -> dict[str, Any]:
    """`body` without its nulls, if it has no other keys than these."""
    if not isinstance(body, dict):
        raise InvalidJob(f"Expected a JSON object with the keys {', '.join(keys)}.")
    for key in body.keys() - keys:
        hint = suggest(key, keys) or f" The keys are: {', '.join(keys)}."
        raise InvalidJob(f"There is no key {quoted(key)}.{hint}")
    return {key: value for key, value in body.items() if value is not None}


def moment(name: str, value: object) -> datetime:
    """From text or from seconds since 1970. It is rounded up, so that no job is early."""
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        if value > (clock.now() + bounds.MAX_WAIT) // clock.SECOND:
            raise InvalidJob(f"{name} is over 100 years away. A number is in seconds since 1970.")
        if value < _LONG_AGO and name != "available_at":  # it was probably meant as a length
            raise InvalidJob(f"{name} is before 2002. A number is in seconds since 1970.")
        return clock.to_datetime(clock.span(max(value, 0)))  # type: ignore[arg-type]
    text = value if isinstance(value, str) else ""
    try:
        nanoseconds = re.search(r"[.,]\d{6}0*[1-9]", text)
        return times.parse(text, datetime) + timedelta(microseconds=bool(nanoseconds))
    except (ValueError, OverflowError):
        raise InvalidJob(
            f"{name} must be an RFC 3339 time such as 2030-01-31T09:00:00Z, not {quoted(value)}."
        ) from None


def _options(given: dict[str, Any]) -> dict[str, Any]:
    waits = [name for name in WAITS if name in given]
    if len(waits) > 1:
        raise InvalidJob(f"Give {waits[0]} or {waits[1]}, not both.")
    found = {"queue": given.get("queue"), "tags": given.get("tags")}
    if "delay" in given:
        found["delay"] = _length(given["delay"])
    for name in ("at", "available_at", "deadline"):
        at_once = name == "available_at" and given.get(name) == 0 and given[name] is not False
        if name in given and not at_once:
            found[name.removeprefix("available_")] = at = moment(name, given[name])
            checks.moment(name, at)  # here, so that an error names the key that was given
    return options.merged({}, found)


def _length(value: object) -> object:
    if not isinstance(value, str):
        return float(value) if isinstance(value, Decimal) else value
    try:
        return msgspec.convert(value, timedelta)
    except msgspec.ValidationError:
        raise InvalidJob(
            f"delay must be a number of seconds or a duration such as PT90S, not {quoted(value)}."
        ) from None


def _object(given: dict[str, Any], key: str, holds: str) -> dict[str, Any]:
    value = given.get(key, [])
    if value == []:  # PHP writes an empty object so
        return {}
    if not isinstance(value, dict):
        raise InvalidJob(f'"{key}" must be an object that holds {holds}.')
    return value


def _context(values: dict[str, Any]) -> dict[str, Any]:
    try:
        loaded: dict[str, Any] = JSON.load(values, Source.REQUEST, 0)
    except Mismatch as error:
        raise InvalidJob(f"context{error.path}: {error.problem}") from None
    return loaded


def _refuse_misspelt_wait(body: dict[str, Any]) -> None:
    """Other keys are ignored, unless that would run a job that its sender meant to wait."""
    if any(body.get(name) for name in WAITS):
        return
    for key, value in body.items():
        if key not in KEYS and _names_a_wait(key) and _is_ahead(value):
            raise InvalidJob(
                f"There is no key {quoted(key)}, and without it the job could run early. "
                'Use "delay" for seconds, or "at" for a time.'
            )


def _names_a_wait(key: str) -> bool:
    import difflib

    word = re.sub("[^a-z]", "", key[:100].lower())
    typed = difflib.get_close_matches(word, ("delay", "availableat"), cutoff=0.8)
    return bool(typed or _OTHER_WAITS.fullmatch(word))


def _is_ahead(value: object) -> bool:
    """Whether it is a time to come, or looks like a length of time."""
    try:
        return clock.from_datetime(moment("", value)) > clock.now()
    except TypeError:  # InvalidJob is one too
        return isinstance(value, str | int | Decimal) and bool(re.search("[1-9]", str(value)))
