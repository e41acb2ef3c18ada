"""Codecs for values that hold other values."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from erelong.execution.fields.codec import (
    Codec,
    Mismatch,
    Schema,
    Source,
    Unsupported,
    an_object,
    built,
    deeper,
)
from erelong.execution.fields.scalars import KINDS, Float, Plain


def _each(convert: Iterable[Callable[..., Any]], items: Iterable[Any], *args: Any) -> list[Any]:
    done: list[Any] = []
    try:
        for one, item in zip(convert, items, strict=False):
            done.append(one(item, *args))
    except Mismatch as error:
        raise error.inside(f"[{len(done)}]") from None
    return done


class Items(Codec):
    """A list, set, frozenset or tuple of any length."""

    kinds = frozenset({"array"})

    def __init__(self, kind: Any, item: Codec) -> None:
        self.kind, self.item, self.parts = kind, item, (item,)
        self.label = kind.__name__

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.kind:
            raise self.mismatch(value)
        items = _each(itertools.repeat(self.item.dump), value, deeper(depth))
        # Sorted, so that equal sets give equal JSON.
        return items if self.kind in (list, tuple) else sorted(items, key=msgspec.json.encode)

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if type(data) is not list:
            raise self.mismatch(data)
        items = _each(itertools.repeat(self.item.load), data, source, deeper(depth))
        try:
            return self.kind(items)
        except TypeError:
            raise Mismatch("a set cannot hold lists or objects.") from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": "array", "items": self.item.schema(inside)}


class Fixed(Codec):
    """A tuple or NamedTuple with a type for each place."""

    kinds = frozenset({"array"})

    def __init__(self, kind: Any, parts: Sequence[Codec]) -> None:
        self.kind, self.parts = kind, parts

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"a {self.kind.__name__} of {len(self.parts)}"

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.kind or len(value) != len(self.parts):
            raise self.mismatch(value)
        return _each((part.dump for part in self.parts), value, deeper(depth))

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if type(data) is not list or len(data) != len(self.parts):
            raise self.mismatch(data)
        items = _each((part.load for part in self.parts), data, source, deeper(depth))
        return tuple(items) if self.kind is tuple else built(self.kind, *items)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        if self in inside:
            return {"type": "array"}
        size = len(self.parts)
        places = [part.schema((*inside, self)) for part in self.parts]
        return {"type": "array", "minItems": size, "maxItems": size, "prefixItems": places or [{}]}


class Mapped(Codec):
    label = "dict"
    kinds = frozenset({"object"})

    def __init__(self, key: Codec, value: Codec) -> None:
        if key.kinds not in ({"string"}, {"integer"}):
            raise Unsupported(f"JSON cannot have {key.label} keys")
        self.key, self.value, self.parts = key, value, (key, value)
        self._numbered = key.kinds == {"integer"}

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not dict:
            raise self.mismatch(value)
        depth = deeper(depth)
        key, item = self.key.dump, self.value.dump
        try:
            return {str(key(k, depth)): item(v, depth) for k, v in value.items()}
        except Mismatch as error:
            raise error.inside("[…]") from None

    def load(self, data: Any, source: Source, depth: int) -> Any:
        data = an_object(self, data, source)
        depth = deeper(depth)
        key, item = self.key.load, self.value.load
        try:
            keys = map(_number, data) if self._numbered else data
            pairs = zip(keys, data.values(), strict=True)
            return {key(k, source, depth): item(v, source, depth) for k, v in pairs}
        except Mismatch as error:
            raise error.inside("[…]") from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        names = {"pattern": r"^-?\d+$"} if self._numbered else self.key.schema(inside)
        values = self.value.schema(inside)
        return {"type": "object", "propertyNames": names, "additionalProperties": values}


def _number(key: str) -> int:
    try:
        return int(key)
    except ValueError:
        raise Mismatch("expected whole numbers as keys.") from None


class Json(Codec):
    """`Any`: with no type to restore a value by, only what JSON itself has is safe."""

    label = "Any"
    kinds = frozenset(KINDS.values())

    def __init__(self) -> None:
        self._by_type: dict[type, Codec] = {
            **{kind: Plain(kind) for kind in (type(None), bool, int, str)},
            float: Float(),
            list: Items(list, self),
            dict: Mapped(Plain(str), self),
        }

    def dump(self, value: Any, depth: int) -> Any:
        if codec := self._by_type.get(type(value)):
            return codec.dump(value, depth)
        raise Mismatch(
            f"the {type(value).__name__} in an untyped place would come back changed. Give the "
            "field a precise type, or use only None, bool, int, float, str, list and dict."
        )

    def load(self, data: Any, source: Source, depth: int) -> Any:
        return self._by_type[float if type(data) is Decimal else type(data)].load(
            data, source, depth
        )

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {}


JSON = Json()
