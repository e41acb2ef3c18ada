"""Parsing a filter from the text that people type."""

import re
from collections.abc import Mapping

from erelong.admin.queries import Filter
from erelong.engine.enqueue import outside
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.model.states import State
from erelong.util import clock

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"([0-9]{1,12}(?:\.[0-9]+)?) *([smhdw]) *"


def parse(given: Mapping[str, object]) -> Filter:
    """Takes `Filter`'s fields. None is ignored. Empty text is refused, as it would match all."""
    fields: dict[str, object] = {}
    for name, value in given.items():
        if name not in Filter._fields:
            hint = suggest(name, Filter._fields) or f" There are: {', '.join(Filter._fields)}."
            raise InvalidJob(f"There is no filter {quoted(name)}.{hint}")
        if value is not None:
            text = checks.text(name, value, bounds.MAX_KEY_LENGTH)
            read = {"state": _state, "since": _bound, "until": _bound}.get(name)
            fields[name] = read(name, text.rstrip()) if read else text
    wanted = Filter(**fields)  # type: ignore[arg-type]
    if wanted.since > wanted.until:
        raise InvalidJob("since is later than until, so nothing can match. 2h is two hours ago.")
    return wanted


def seconds(text: str) -> float | None:
    """The seconds in a duration such as `90s`, `15m` or `1h30m`. None for any other text."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def _state(name: str, text: str) -> State:
    if text.lower() not in list(State):
        raise InvalidJob(f"{name} is one of {', '.join(State)}, not {quoted(text)}.")
    return State(text.lower())


def _bound(name: str, text: str) -> int:
    # A leading space is not dropped: in a URL it is a + that was not escaped.
    if (length := seconds(text.removeprefix("+"))) is not None:
        span = checks.wait(name, length)
        return max(clock.now() + (span if text.startswith("+") else -span), 0)
    day = re.fullmatch(r" *[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
    edge = "T23:59:59.999999Z" if name == "until" else "T00:00:00Z"  # both include the whole day
    try:
        at = outside.moment(name, text + edge if day else text)
    except InvalidJob as error:
        problem = f"{name} is not a day of the calendar: {quoted(text)}." if day else error
        raise InvalidJob(
            f"{problem} It can also be a date such as 2030-01-31, or 2h, for two hours ago, "
            "or +2h. In a URL, write + as %2B."
        ) from None
    if at.utcoffset() is None:
        raise InvalidJob(f"{name} has no time zone. End it with Z for UTC, or an offset: -05:00.")
    return min(checks.moment(name, at), Filter().until)
