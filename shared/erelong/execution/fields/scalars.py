"""Codecs for single values. msgspec knows their JSON forms."""

import math
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag
from typing import Any
from uuid import UUID

import msgspec

from erelong.execution.fields.codec import Codec, Mismatch, Schema, Source, Unsupported
from erelong.util import times

KINDS: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",  # how the fractions in other programs' JSON are read
    str: "string",
    list: "array",
    dict: "object",
}
_FORMS: dict[type, str] = {
    bytes: "base64 text",
    bytearray: "base64 text",
    date: "a date such as 2030-01-31",
    timedelta: "an ISO 8601 duration such as PT90S",
    UUID: "a UUID",
    datetime: "a date and time such as 2030-01-31T09:00:00Z",
    time: "a time such as 09:00:00",
    Decimal: "a decimal number such as 1234.50",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_FOLD = "[_fold=1]"
_LARGEST_INT = 10**4000  # Python refuses to convert many more digits than this


class Plain(Codec):
    """None, bool, int or str: the same in JSON as in Python."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.label = "None" if kind is type(None) else kind.__name__
        self.kinds = frozenset({KINDS[kind]})

    def dump(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is not self.kind:
            raise self.mismatch(value)
        if kind is str and not value.isascii() and _SURROGATE.search(value):
            raise Mismatch("has a lone surrogate, which is not valid Unicode.")
        if kind is int and abs(value) >= _LARGEST_INT:
            raise Mismatch("has more than 4,000 digits, the limit.")
        return value

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if type(data) is self.kind:
            return data
        if type(data) is Decimal:
            if self.kind is int and data.copy_abs() < 2**53 and data == int(data):
                return int(data)
            data = float(data)
        raise self.mismatch(data)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": KINDS[self.kind]}


class Float(Codec):
    """Takes an int too, as type checkers do, and gives it back as an int."""

    label = "float"
    kinds = frozenset({"number"})

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is int:
            return Plain(int).dump(value, depth)
        if type(value) is not float:
            raise self.mismatch(value)
        if not math.isfinite(value):
            raise Mismatch("is NaN or infinite, which JSON cannot hold.")
        return value

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if type(data) in (int, Decimal) and source is not Source.OWN:
            data = float(Decimal(data))
        return self.dump(data, depth)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": "number"}


class Text(Codec):
    """A value that JSON holds as a string."""

    kinds = frozenset({"string"})

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.label = kind.__name__

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.kind:
            raise self.mismatch(value)
        return msgspec.to_builtins(value)

    def load(self, data: Any, source: Source, depth: int) -> Any:
        try:
            return msgspec.convert(data if type(data) is str else None, self.kind)
        except msgspec.ValidationError:
            raise self._unreadable(data) from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {**msgspec.json.schema(self.kind), "description": _FORMS[self.kind]}

    def _unreadable(self, data: Any) -> Mismatch:
        return Mismatch(f"expected {_FORMS[self.kind]}{', as a string' * (type(data) is not str)}.")


class Exact(Text):
    """A Decimal, written as a string so that no reader rounds it."""

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is Decimal and not value.is_finite():
            raise Mismatch("is NaN or infinite.")
        return super().dump(value, depth)

    def load(self, data: Any, source: Source, depth: int) -> Any:
        value = super().load(str(data) if type(data) in (int, Decimal) else data, source, depth)
        self.dump(value, depth)
        return value

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": ["string", "number"], "format": "decimal", "pattern": r"^-?\d+(\.\d+)?$"}


class Zoned(Text):
    """A datetime or time. A named zone follows in brackets, as in RFC 9557."""

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.kind:
            raise self.mismatch(value)
        text, zone = value.isoformat(), value.tzinfo
        # With no offset, nothing else says which turn of a repeated hour is meant.
        fold = _FOLD if value.fold and value.utcoffset() is None else ""
        if zone is None or type(zone) is timezone:
            return text + fold
        if type(zone).__name__ == "ZoneInfo" and zone.key:
            return f"{text}[{zone.key}]{fold}"
        if type(zone).__name__ == "TzInfo":  # pydantic's name for a fixed offset
            return text
        raise Mismatch(
            f"has a {type(zone).__name__} time zone, which would not come back. "
            "Use zoneinfo.ZoneInfo or datetime.timezone."
        )

    def load(self, data: Any, source: Source, depth: int) -> Any:
        try:
            text = data if type(data) is str else ""
            value = times.parse(text.removesuffix(_FOLD), self.kind)
            return value.replace(fold=1) if text.endswith(_FOLD) else value
        except ValueError:
            raise self._unreadable(data) from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        form = "date-time" if self.kind is datetime else "time"
        return {"type": "string", "format": form, "description": _FORMS[self.kind]}


class Choice(Codec):
    """An Enum or a Literal."""

    def __init__(self, label: str, values: list[Any], flags: type[Flag] | None = None) -> None:
        self.label, self.values = label, values
        self._flags = flags
        self._values = {(type(_bare(value)), _bare(value)): value for value in values if _ok(value)}
        if len(self._values) != len(values):
            raise Unsupported(f"the values of {label} must be distinct text, numbers or None")
        self.kinds = frozenset(KINDS[kind] for kind, _ in self._values)

    def dump(self, value: Any, depth: int) -> Any:
        bare = _bare(value)
        if type(self.load(bare, Source.OWN, depth)) is not type(value):
            raise self.mismatch(value)
        return bare

    def load(self, data: Any, source: Source, depth: int) -> Any:
        data = float(data) if type(data) is Decimal else data
        try:
            if self._flags and type(data) is int:
                return self._flags(data)
            return self._values[type(data), data]
        except (KeyError, TypeError, ValueError):
            choices = ", ".join(repr(bare) for _, bare in list(self._values)[:20])
            raise Mismatch(f"expected {self.label}, one of {choices}.") from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": "integer"} if self._flags else {"enum": [bare for _, bare in self._values]}


def _bare(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value


def _ok(value: Any) -> bool:
    return type(_bare(value)) in (type(None), bool, int, float, str)


def scalar(kind: type) -> Codec | None:
    if kind in (type(None), bool, int, str):
        return Plain(kind)
    if kind is float:
        return Float()
    if kind is Decimal:
        return Exact(kind)
    if kind in (datetime, time):
        return Zoned(kind)
    if kind in _FORMS:
        return Text(kind)
    if issubclass(kind, Enum):
        return Choice(kind.__name__, list(kind), kind if issubclass(kind, Flag) else None)
    return None
