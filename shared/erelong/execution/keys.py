"""The digests that name locks and limits. Values that are equal give equal digests."""

import dataclasses
import decimal
from datetime import UTC, datetime, time
from enum import Enum
from typing import Any

import msgspec

from erelong.execution import globalid
from erelong.execution.fields.compiler import registered, registered_base
from erelong.util import ids

_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def digest(scope: str, value: object) -> str:
    """Raises TypeError for an object that has no plain form."""
    return ids.derived(scope, msgspec.json.encode(_canonical(value)).decode())


def fields_of(value: Any) -> dict[str, Any] | None:
    """Of a dataclass, a Struct or a pydantic model, unless it is passed by its GlobalID."""
    if globalid.locator_for(value.__class__):
        return None
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(iter(value)) if hasattr(value, "model_fields_set") else None


def _canonical(value: Any) -> Any:
    if value is None or type(value) in (str, bool):
        return value
    if converted := registered.get(type(value)):
        return _canonical(converted.to(value))
    if globalid.locator_for(value.__class__):  # not `type`, which a lazy proxy cannot answer for
        return globalid.to_gid(value).replace("+", "%20")  # as in the digests already stored
    if isinstance(value, Enum):
        return _canonical(value.value)
    if isinstance(value, int | float | decimal.Decimal):
        return {"number": str(decimal.Decimal(value or 0).normalize(_EXACT))}
    if isinstance(value, datetime) and value.tzinfo:
        return {"instant": str(value - datetime.min.replace(tzinfo=UTC))}
    if isinstance(value, time):
        return {"time": f"{value} {value.tzinfo}"}
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    if isinstance(value, dict | set | frozenset):
        items = map(_canonical, value.items() if isinstance(value, dict) else value)
        return {"unordered": sorted(items, key=msgspec.json.encode)}
    if (fields := fields_of(value)) is not None:
        return {"fields": [_field(value, name, item) for name, item in sorted(fields.items())]}
    if converted := registered_base(type(value)):
        return _canonical(converted.to(value))
    return msgspec.to_builtins(value)


def _field(owner: Any, name: str, value: Any) -> Any:
    try:
        return name, _canonical(value)
    except TypeError:
        if not hasattr(owner, "model_dump"):
            raise
        return owner.model_dump(mode="json", include={name})  # one of pydantic's types, as a URL
