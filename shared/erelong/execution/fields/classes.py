"""What a class with fields is made of, and whether its own code runs when one is built."""

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import msgspec

from erelong.execution.fields import hints, models
from erelong.execution.fields.codec import Unsupported

MISSING = dataclasses.MISSING


class Shape(NamedTuple):
    defaults: dict[str, Any]  # every field in order, with its default or MISSING
    optional: Collection[str]
    build: Callable[..., Any]
    exact: bool = True


def of_typed_dict(kind: Any, scope: hints.Scope) -> Shape:
    optional = set(kind.__optional_keys__)
    for name, (annotation, own) in hints.declarations(kind, scope).items():
        with hints.naming(kind, name):  # Python misses these marks in annotations that are strings
            marks = set(hints.qualifiers(own.resolve(annotation)))
        if "NotRequired" in marks:
            optional.add(name)
        elif "Required" in marks:
            optional.discard(name)
    return Shape(dict.fromkeys(kind.__annotations__, MISSING), optional, dict)


def of_struct(kind: Any) -> Shape:
    names = kind.__struct_fields__
    last = zip(reversed(names), reversed(kind.__struct_defaults__), strict=False)
    optional = {name for name, default in last if default is not msgspec.NODEFAULT}
    exact = not (hasattr(kind, "__post_init__") or kind.__struct_config__.dict)
    return Shape(dict.fromkeys(names, MISSING), optional, kind, exact)


def of_dataclass(kind: Any) -> Shape:
    fields = dataclasses.fields(kind)
    defaults = {field.name: field.default for field in fields}
    if skipped := [field.name for field in fields if not field.init]:
        raise Unsupported(f"{kind.__name__}.{skipped[0]} has init=False, so it would be lost")
    if described := vars(kind).get("__pydantic_fields__"):
        optional = {name for name, field in described.items() if not field.is_required()}
        return Shape(defaults, optional, functools.partial(models.build_dataclass, kind), False)
    if extra := inspect.signature(kind).parameters.keys() - defaults.keys():
        raise Unsupported(f"{kind.__name__} takes {min(extra)}, which is not one of its fields")
    optional = {f.name for f in fields if f.default is not MISSING or callable(f.default_factory)}
    return Shape(defaults, optional, kind, _only_stores(kind, defaults))


def _only_stores(kind: Any, names: Collection[str]) -> bool:
    """Whether building it does nothing but set its fields. When in doubt, it does more."""
    members = {name: one for base in kind.__mro__[-2::-1] for name, one in vars(base).items()}
    slots = {name for name, one in members.items() if isinstance(one, types.MemberDescriptorType)}
    return (
        type(kind).__call__ is type.__call__
        and _is_generated(vars(kind).get("__init__"))
        and ("__setattr__" not in members or _is_generated(members["__setattr__"]))
        and not members.keys() & {"__new__", "__post_init__", "__getattribute__"}
        and slots <= set(names)
        and not any(hasattr(members.get(name), "__set__") for name in set(names) - slots)
    )


def _is_generated(method: Any) -> bool:
    """dataclasses compiles the methods that it writes inside a function of this name."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__.")
