"""What to mask when a stored job is shown or logged."""

import functools
import re
from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any

import msgspec

from erelong.execution import registry, secrets
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.execution.masking import MASK, Mask
from erelong.model.record import Record
from erelong.util.text import to_json

_UNREADABLE = (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError)
_NAME = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,29}")
# Too plain to be a job in any encoding: no field can be named in it.
_PLAIN_WORDS = re.compile(r"[\s{\[]*(?:[^\W\d_]{1,15}\b[\s.!?]*){0,30}")
_TIMES = ("delay", "at", "available_at", "deadline")
_OPTIONS = ("v", "job", "queue", *_TIMES, "max_attempts", "maxTries")

# Besides the names of fields, `Record.sensitive` notes where other secrets are.
_IN_CONTEXT = "context."  # followed by a key
READ_SECRETS = "results."  # the job has read a result that shows some
SECRET_RESULT = "return."  # its result's type is sensitive, which the CLI has no class to ask

# Fetches arguments that are kept in S3, or gives nothing. `store.payloads` sets it.
fetch: Callable[[Record], bytes] = lambda _: b""  # noqa: E731


def names(record: Record) -> tuple[str, ...] | None:
    """None if nobody knows yet: another program sent the job, and no consumer has claimed it."""
    if spec := registry.find(record.job):
        return (*record.sensitive, *spec.arguments.sensitive)
    return record.sensitive if record.sensitive or record.started_at or not record.foreign else None


def mask(record: Record, payload: bytes = b"") -> Mask:
    """Without `payload` it masks everything, unless all the secrets last with the record."""
    sensitive = names(record)
    if sensitive == ():
        return Mask(())
    if READ_SECRETS in record.sensitive and not payload:
        return Mask(None)
    if record.blob and not (payload := payload or fetch(record)):
        return Mask(None)
    try:
        data = OUTSIDE_JSON.decode(payload if record.blob else bytes(record.data))
        own = [data.get(name) for name in sensitive or data]
        return Mask(set(secrets.leaves([own, inherited(record)])))
    except _UNREADABLE:
        return Mask(None)


def noting(record: Record, *notes: str) -> Record:
    """The same record, if it has these names or notes already."""
    new = [note for note in notes if note not in record.sensitive]
    return record.but(sensitive=(*record.sensitive, *new)) if new else record


def has_secret_result(record: Record) -> bool:
    spec = registry.find(record.job)
    return SECRET_RESULT in record.sensitive or bool(spec and spec.returns.sensitive)


def in_context(context: Mapping[str, Any]) -> tuple[str, ...]:
    """Notes for a new job's record, of the context that shows the running job's secrets."""
    if not context or (known := secrets.mask().secrets) == set():
        return ()
    shown = _shows(
        None if known is None else frozenset(known), tuple(map(to_json, context.values()))
    )
    return tuple(_IN_CONTEXT + key for key in compress(context, shown))


@functools.lru_cache(1)  # a job may enqueue thousands of others under one context
def _shows(known: frozenset[str | bytes] | None, texts: tuple[str, ...]) -> list[bool]:
    return list(map(str.__ne__, texts, Mask(known).texts(texts)))


def inherited(record: Record) -> list[Any]:
    """The values that `in_context` noted."""
    return [value for key, value in record.context.items() if _IN_CONTEXT + key in record.sensitive]


def unreadable(body: str) -> tuple[str, Mask]:
    """What can be shown of a message that is not a job, and a mask for the rest of it.

    Any of its values may be meant for a sensitive field, so only its keys and options are shown.
    """
    try:
        message = OUTSIDE_JSON.decode(body.removeprefix("\ufeff"))
    except _UNREADABLE:
        message = None
    if not isinstance(message, dict):  # the reason then quotes none of it
        return body if _PLAIN_WORDS.fullmatch(body) else MASK, Mask(())
    hidden: list[Any] = []

    def hide(value: Any) -> str:
        hidden.append(value)
        return MASK

    def shown(key: str, value: Any) -> Any:
        if key in _OPTIONS and not re.search(r"[{\[=]", str(value)):
            return value
        if key == "data" and isinstance(value, dict):
            spec = registry.find(str(message.get("job")))
            hidden.append(spec.arguments.secret_values(value) if spec else value)
            return {name if _NAME.fullmatch(name) else MASK: MASK for name in value}
        return hide(value)

    try:
        view = {k if _NAME.fullmatch(k) else hide(k): shown(k, v) for k, v in message.items()}
        rest = Mask(set(secrets.leaves(hidden, all_keys=False)))
        view.update({key: rest.json(view[key]) for key in _OPTIONS if key in view and key != "job"})
        return msgspec.json.Encoder(decimal_format="number").encode(view).decode(), rest
    except _UNREADABLE:
        return MASK, Mask(None)
