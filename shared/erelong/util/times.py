"""Reading a time as Python, Java, JavaScript, Ruby and Erelong itself write it."""

import re
from datetime import datetime, time
from typing import Any, TypeVar

T = TypeVar("T", datetime, time)

# RFC 9557: a zone in brackets, and then a calendar, which does not change the instant.
_PARTS = re.compile(r"([^\[]+)(?:\[!?([^\[\]=]+)\])?(?:\[!?u-ca=[\w-]+\])?")
_FIXED_ZONE = re.compile(r"(?:UTC?|GMT)?[+-]\d\d(:\d\d){1,2}")
# JavaScript's toUTCString() and toString()
_IN_WORDS = re.compile(r"(\w{3},? \w+ \w+ \d{4} \d\d:\d\d:\d\d) GMT([+-]\d{4})?(?: \(.*\))?")


def parse(text: str, kind: type[T]) -> T:
    """Raises ValueError. The result has no zone if the text names none."""
    text = text.strip()
    if kind is datetime and (words := _IN_WORDS.fullmatch(text)):
        from email.utils import parsedate_to_datetime

        text = parsedate_to_datetime(f"{words[1]} {words[2] or 'GMT'}").isoformat()
    if not (parts := _PARTS.fullmatch(text)):
        raise ValueError("not a time")
    value = kind.fromisoformat(parts[1].upper().replace(" UTC", "Z"))
    if not parts[2] or (value.tzinfo and _FIXED_ZONE.fullmatch(parts[2])):
        return value
    try:
        zoned: T = _in_zone(value, parts[2])
    except (AttributeError, KeyError, OSError, OverflowError):
        raise ValueError("not a time in a known zone") from None
    return zoned


def _in_zone(value: Any, name: str) -> Any:
    from zoneinfo import ZoneInfo

    zone = ZoneInfo(name)
    if value.tzinfo is None:
        return value.replace(tzinfo=zone)
    for fold in (0, 1):
        local = value.replace(tzinfo=zone, fold=fold)
        if local.utcoffset() == value.utcoffset():
            return local
    return value.astimezone(zone)
