"""What to mask when a stored job is shown or logged."""

import re
from typing import Any

import msgspec

from erelong.execution import registry, secrets
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.execution.masking import MASK, Mask
from erelong.model.record import Record

_UNREADABLE = (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError)
_NAME = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,29}")
# Too plain to be a job in any encoding: no field can be named in it.
_PLAIN_WORDS = re.compile(r"[\s{\[]*(?:[^\W\d_]{1,15}\b[\s.!?]*){0,30}")
_TIMES = ("delay", "at", "available_at", "deadline")
_OPTIONS = ("v", "job", "queue", *_TIMES, "max_attempts", "maxTries")


def names(record: Record) -> tuple[str, ...] | None:
    """None if nobody knows yet: another program sent the job, and no consumer has claimed it."""
    if spec := registry.find(record.job):
        return (*record.sensitive, *spec.arguments.sensitive)
    return record.sensitive if record.sensitive or record.started_at or not record.foreign else None


def mask(record: Record, payload: bytes = b"") -> Mask:
    """It masks everything if the arguments went to S3 and `payload` does not give them."""
    sensitive = names(record)
    if sensitive == ():
        return Mask(())
    if record.blob and not payload:
        return Mask(None)
    try:
        data = OUTSIDE_JSON.decode(payload if record.blob else bytes(record.data))
        return Mask(set(secrets.leaves([data.get(name) for name in sensitive or data])))
    except _UNREADABLE:
        return Mask(None)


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
