"""Whether a value came back as it went in. `==` alone overlooks types, zones and attributes."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import msgspec

_Pairs = Iterator[tuple[str, Any, Any]]
_ATOMS = frozenset({str, int, bool, bytes})
_CONTAINERS = (dict, list, tuple, deque, set, frozenset)
_BOOKKEEPING = ("__orig_class__", "__pydantic_fields_set__", "__pydantic_initialized__")
_ABSENT = object()


def difference(sent: Any, back: Any) -> str | None:
    """The path to the first part that differs, such as `.lines[…].price`. None if none does."""
    todo = [("", sent, back)]
    seen: dict[tuple[int, int], object] = {}  # it holds the objects, so that no id is used again
    while todo:
        path, one, other = todo.pop()
        if one is other or (id(one), id(other)) in seen:
            continue
        if type(one) is not type(other) or (same := _same(one, other)) is False:
            return path
        if same is None:
            seen[id(one), id(other)] = one, other
            todo += reversed([(path + step, a, b) for step, a, b in _parts(one, other)])
    return None


def attributes(value: Any) -> dict[str, Any]:
    """What is set on an object, less what it only caches."""
    if isinstance(value, msgspec.Struct):
        found = msgspec.structs.asdict(value) | getattr(value, "__dict__", {})
    else:
        state: Any = object.__getstate__(value)  # its __dict__, or a pair of that and its slots
        own, slots = state if isinstance(state, tuple) else (state, {})
        found = {**(own or {}), **slots}
    for held in ("__pydantic_extra__", "__pydantic_private__"):
        found.update(found.pop(held, None) or {})
    return {name: item for name, item in found.items() if not _is_cache(type(value), name)}


def _is_cache(kind: type, name: str) -> bool:
    declared = getattr(kind, name, None)  # functools has a cached_property, and so has Django
    return name in _BOOKKEEPING or type(declared).__name__ == "cached_property"


def _same(one: Any, other: Any) -> bool | None:
    """None if that depends on their parts."""
    if type(one) in _ATOMS:
        return bool(one == other)
    if isinstance(one, float | Decimal):
        return repr(one) == repr(other)
    if isinstance(one, datetime | time):
        return _clock_face(one) == _clock_face(other)
    if isinstance(one, _CONTAINERS):
        return None if len(one) == len(other) else False
    kind: Any = type(one)
    if _has_fields(one) or kind.__eq__ is object.__eq__:
        return None
    equal = one == other
    return equal if isinstance(equal, bool) else None  # an array compares item by item


def _clock_face(value: Any) -> tuple[Any, ...]:
    zone, offset = value.tzinfo, value.utcoffset()
    fixed = zone is None or zone.utcoffset(None) is not None
    rules = None if fixed else getattr(zone, "key", None) or zone
    return value.replace(tzinfo=None), offset, rules, offset is None and value.fold


def _has_fields(value: Any) -> bool:
    model = hasattr(type(value), "model_fields_set")
    return model or dataclasses.is_dataclass(type(value)) or isinstance(value, msgspec.Struct)


def _parts(one: Any, other: Any) -> _Pairs:
    if isinstance(one, dict):
        keys = list(_paired(one, other))
        yield from (("[…]", a, b) for a, b in keys)
        yield from (("[…]", one[a], other[b]) for a, b in keys)
    elif isinstance(one, set | frozenset):
        yield from (("[…]", a, b) for a, b in _paired(one, other))
    elif isinstance(one, _CONTAINERS):
        yield from (("[…]", a, b) for a, b in zip(one, other, strict=True))
    if type(one) in _CONTAINERS:
        return
    if isinstance(one, _CONTAINERS) or _has_fields(one) or _is_ordinary(one):
        ours, theirs = attributes(one), attributes(other)
        for name in ours | theirs:
            yield f".{name}", ours.get(name, _ABSENT), theirs.get(name, _ABSENT)
    else:
        yield "", _state(one), _state(other)


def _paired(ours: Any, theirs: Any) -> Iterator[tuple[Any, Any]]:
    """Keys or members with their equals. Those that equal nothing are paired by their state."""
    left = {item: item for item in theirs}
    alone = []
    for item in ours:
        if item in left:
            yield item, left.pop(item)
        else:
            alone.append(item)
    ordered = (sorted(items, key=lambda item: repr(_state(item))) for items in (alone, left))
    yield from zip(*ordered, strict=True)


def _is_ordinary(value: Any) -> bool:
    """Whether it is a Python object that says nothing of how it is to be copied."""
    methods = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__")
    usual = all(getattr(type(value), name) is getattr(object, name) for name in methods)
    return usual and (hasattr(value, "__dict__") or hasattr(value, "__slots__"))


def _state(value: Any) -> Any:
    """What `copy` would rebuild it from. A lock or a connection has nothing to compare."""
    try:
        return value.__reduce_ex__(4)[1:]
    except TypeError:
        return None
