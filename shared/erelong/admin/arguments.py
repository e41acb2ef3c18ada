"""A stored job's arguments, fit to show: sensitive ones masked and large ones clipped."""

import re
from itertools import repeat
from typing import Any

import msgspec

from erelong.engine import trimming
from erelong.execution import stored_secrets
from erelong.execution.masking import MASK
from erelong.model import bounds
from erelong.model.errors import ServiceError
from erelong.model.record import UNREADABLE, Record
from erelong.model.states import FINISHED
from erelong.store import payloads
from erelong.util.text import clip, to_json

_VALUE_BYTES = 4 * bounds.KIB
_FIELDS = 200
# A JSON string, up to its last whole character. A surrogate pair is one character.
_WHOLE = re.compile(r'"(?:[^\\"]|\\[^u]|\\u[dD][89abAB]..\\u.{4}|\\u(?![dD][89abAB]).{4})*')


def shown(record: Record) -> tuple[dict[str, Any], str | None]:
    """The arguments, and a sentence on what is left out of them."""
    if record.erased:
        return {}, "They have been erased."
    if trimming.is_done(record):
        return {}, "They were removed at the usual time. The record stays for its result."
    try:
        payload = payloads.kept(record) if record.state in FINISHED else payloads.read(record)
        if not payload:
            return {}, "They were large, so they were removed when the job finished."
        fields = msgspec.json.decode(payload, type=dict[str, msgspec.Raw])
    except (ServiceError, msgspec.DecodeError) as error:
        return {}, f"They cannot be read: {error}"
    if record.job == UNREADABLE:
        body = stored_secrets.unreadable(msgspec.json.decode(fields["body"]))[0]
        return {"body": _clipped(msgspec.Raw(to_json(body).encode()))}, None
    sensitive, note = stored_secrets.names(record), None
    if sensitive is None:
        sensitive = tuple(fields)
        note = "All are masked until the job meets its class, which says which are sensitive."
    elif len(fields) > _FIELDS or any(len(raw) > _VALUE_BYTES for raw in fields.values()):
        note = "Large ones are clipped."
    kept = list(fields.items())[:_FIELDS]
    values = {clip(name, 200): MASK if name in sensitive else _clipped(raw) for name, raw in kept}
    # Another field may repeat a secret, as a URL does its token. An equal number is chance.
    others = [
        name
        for name, value in values.items()
        if value != MASK and isinstance(value, str | list | dict)
    ]
    masked = stored_secrets.mask(record, payload).json([values[name] for name in others])
    values.update(zip(others, masked if masked != MASK else repeat(MASK), strict=False))
    return values, note if fields else None


def _clipped(raw: msgspec.Raw) -> Any:
    text = bytes(raw)[:_VALUE_BYTES].decode(errors="ignore")
    if len(raw) > _VALUE_BYTES:
        return f"{_unescaped(text)}… ({len(raw):,} bytes in all)"
    try:
        return msgspec.json.decode(raw)
    except (msgspec.DecodeError, RecursionError):  # another program's number can be out of range
        return text


def _unescaped(start: str) -> str:
    """The start of a JSON string as the text that it stands for. Other JSON stays as it is."""
    whole = _WHOLE.match(start)
    try:
        return msgspec.json.decode(f'{whole[0]}"', type=str) if whole else start
    except msgspec.DecodeError:  # another program's string can have a lone surrogate
        return start
