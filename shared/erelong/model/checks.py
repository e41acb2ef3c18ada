"""Checks on the values of options. Each returns the value as the model keeps it."""

import math
import re
from datetime import datetime, timedelta

from erelong.model import bounds
from erelong.model.errors import InvalidJob, quoted
from erelong.util import clock

_QUEUE = re.compile(r"[A-Za-z0-9_-]{1,60}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_FAR = "is more than 100 years away, the longest wait"


def wait(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float | timedelta):
        raise InvalidJob(f"{option} must be a timedelta or seconds, not {quoted(value)}.")
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, float) and not math.isfinite(seconds):
        raise InvalidJob(f"{option} must be a finite number of seconds, not {seconds}.")
    if seconds < 0:
        raise InvalidJob(f"{option} cannot be negative, but is {quoted(seconds)} seconds.")
    if seconds > bounds.MAX_WAIT / clock.SECOND:
        raise InvalidJob(f"{option} {_TOO_FAR}.")
    return clock.span(value)


def period(option: str, value: object) -> int:
    if length := wait(option, value):
        return length
    raise InvalidJob(f"{option} must be longer than zero.")


def moment(option: str, value: object) -> int:
    if not isinstance(value, datetime):
        raise InvalidJob(f"{option} must be a datetime with a time zone, not {quoted(value)}.")
    if value.utcoffset() is None:
        raise InvalidJob(
            f"{option} has no time zone: {value.isoformat()} could mean any of them. "
            "Add one, such as tzinfo=UTC in Python or a final Z in JSON."
        )
    at = clock.from_datetime(value)
    if at > clock.now() + bounds.MAX_WAIT:
        raise InvalidJob(f"{option} {_TOO_FAR}.")
    return max(at, 0)


def count(option: str, value: object, most: int) -> int:
    if type(value) is not int or not 1 <= value <= most:
        raise InvalidJob(f"{option} must be a whole number, 1 to {most:,}, not {quoted(value)}.")
    return value


def text(option: str, value: object, longest: int) -> str:
    if not isinstance(value, str) or not 1 <= len(value) <= longest or _SURROGATE.search(value):
        raise InvalidJob(f"{option} must be text of 1 to {longest:,} characters: {quoted(value)}.")
    return str.__str__(value)


def queue(value: object) -> str:
    if not isinstance(value, str) or not _QUEUE.fullmatch(value):
        raise InvalidJob(f"queue must be 1 to 60 letters, digits, - or _, not {quoted(value)}.")
    return str.__str__(value)
