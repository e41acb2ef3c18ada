"""A stored job's arguments, fit to show: sensitive ones masked and large ones clipped."""

from typing import Any

import msgspec

from erelong.execution import registry
from erelong.execution.secrets import MASK
from erelong.model import bounds
from erelong.model.errors import ServiceError
from erelong.model.record import UNREADABLE, Record
from erelong.model.states import FINISHED
from erelong.store import payloads
from erelong.util.text import clip, to_json

_VALUE_BYTES = 4 * bounds.KIB
_FIELDS = 200


def shown(record: Record) -> tuple[dict[str, Any], str | None]:
    """The arguments, and a sentence on what is left out of them."""
    if record.blob and record.state in FINISHED:
        return {}, "They were large, so they were removed when the job finished."
    try:
        fields = msgspec.json.decode(payloads.read(record), type=dict[str, msgspec.Raw])
    except (ServiceError, msgspec.DecodeError) as error:
        return {}, f"They cannot be read: {error}"
    if record.job == UNREADABLE:
        return {"body": _clipped(_without_data(fields["body"]))}, None
    sensitive, note = _sensitive(record), None
    if sensitive is None:
        sensitive = tuple(fields)
        note = "All are masked until the job meets its class, which says which are sensitive."
    elif len(fields) > _FIELDS or any(len(raw) > _VALUE_BYTES for raw in fields.values()):
        note = "Large ones are clipped."
    kept = list(fields.items())[:_FIELDS]
    values = {clip(name, 200): MASK if name in sensitive else _clipped(raw) for name, raw in kept}
    return values, note if fields else None


def _sensitive(record: Record) -> tuple[str, ...] | None:
    """None if nobody knows yet: another program sent the job, and no consumer has claimed it."""
    if spec := registry.find(record.job):
        return (*record.sensitive, *spec.arguments.sensitive)
    return record.sensitive if record.sensitive or record.started_at or not record.foreign else None


def _without_data(body: msgspec.Raw) -> msgspec.Raw:
    """A message with a fault in its envelope may still hold a job's sensitive fields."""
    try:
        message = msgspec.json.decode(msgspec.json.decode(body).removeprefix("\ufeff"))
        masked = {**message, "data": dict.fromkeys(message["data"].keys(), MASK)}
    except (msgspec.DecodeError, RecursionError, LookupError, TypeError, AttributeError):
        return body
    return msgspec.Raw(to_json(to_json(masked)))


def _clipped(raw: msgspec.Raw) -> Any:
    text = bytes(raw)[:_VALUE_BYTES].decode(errors="ignore")
    if len(raw) > _VALUE_BYTES:
        return f"{text.removeprefix(chr(34))}… ({len(raw):,} bytes in all)"
    try:
        return msgspec.json.decode(raw)
    except (msgspec.DecodeError, RecursionError):  # another program's number can be out of range
        return text
