"""The options of `enqueue` and `set`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.util.clock import Duration


class Options(TypedDict, total=False):
    delay: Duration | None
    at: datetime | None
    queue: str | None
    idempotency_key: str | None
    tags: Sequence[str] | None
    deadline: datetime | None


_NAMES = Options.__annotations__.keys()


def merged(earlier: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks `given`. A new time, by `delay` or `at`, replaces an earlier one of either kind."""
    for name in given.keys() - _NAMES:
        hint = suggest(name, _NAMES) or f" The options are: {', '.join(_NAMES)}."
        raise InvalidJob(f"There is no option {quoted(name)}.{hint}")
    options = {name: value for name, value in given.items() if value is not None}
    if "delay" in options and "at" in options:
        raise InvalidJob("Give delay or at, not both.")
    for name, value in options.items():
        _check(name, value)
    if "tags" in options:
        options["tags"] = tuple(dict.fromkeys(map(str.__str__, options["tags"])))
    if "delay" in options or "at" in options:
        earlier = {name: value for name, value in earlier.items() if name not in ("delay", "at")}
    return {**earlier, **options}


def _check(name: str, value: object) -> None:
    if name == "delay":
        checks.wait(name, value)
    elif name in ("at", "deadline"):
        checks.moment(name, value)
    elif name == "queue":
        checks.queue(value)
    elif name == "idempotency_key":
        checks.text(name, value, bounds.MAX_KEY_LENGTH)
    elif not isinstance(value, list | tuple | set | frozenset) or len(value) > bounds.MAX_TAGS:
        raise InvalidJob(f"tags must be a list of at most {bounds.MAX_TAGS} strings.")
    else:
        for tag in value:
            checks.text("A tag", tag, bounds.MAX_TAG_LENGTH)
