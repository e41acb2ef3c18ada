"""From a type annotation to its codec."""

import contextlib
import copy
import dataclasses
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ForwardRef, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from erelong.execution import globalid
from erelong.execution.fields import classes, hints, unions
from erelong.execution.fields.adapted import Constrained, Converted, Located, Recursive
from erelong.execution.fields.checked import checked
from erelong.execution.fields.classes import MISSING, Shape
from erelong.execution.fields.codec import SENSITIVE, Codec, Unsupported
from erelong.execution.fields.containers import JSON, Fixed, Items, Mapped
from erelong.execution.fields.hints import Scope
from erelong.execution.fields.models import Pydantic
from erelong.execution.fields.objects import Fields
from erelong.execution.fields.scalars import Choice, scalar
from erelong.model.errors import InvalidDefinition

T = TypeVar("T")
S = TypeVar("S")

registered: dict[type, Converted] = {}


def register_type(
    kind: type[T], *, dump: Callable[[T], S], load: Callable[[S], T], stored_as: Any = Any
) -> None:
    """Let fields have the type `kind`. `dump` gives a `stored_as`, and `load` undoes it."""
    try:
        stored = Compiler().codec(stored_as, Scope(kind.__module__))
    except Unsupported as error:
        raise InvalidDefinition(f"{kind.__name__}, stored_as: {error}.") from None
    registered[kind] = Converted(kind, dump, load, stored)


def registered_base(kind: type) -> Converted | None:
    return next((registered[base] for base in kind.__mro__ if base in registered), None)


def codec_for(annotation: Any, module: str = "builtins", names: Mapping[str, Any] = {}) -> Codec:
    """A codec whose `dump` raises `Mismatch` for any value that would come back changed.

    Names in strings are looked up in `names`, and then in the module. Raises `Unsupported`.
    """
    scope = Scope(module, names)
    return checked(Compiler().codec(scope.resolve(annotation), scope))


class Compiler:
    def __init__(self) -> None:
        self._known: list[tuple[Any, Codec]] = []  # not a dict: an annotation may have no hash

    def fields(self, annotation: Any, scope: Scope, shape: Shape) -> Fields:
        """The codec for a class with named fields. `scope` is that of its definition."""
        kind = get_origin(annotation) or annotation
        required = [name for name in shape.defaults if name not in shape.optional]
        codec = Fields(dict if shape.build is dict else kind, kind.__name__, required, shape.build)
        codec.exact = shape.exact
        codec.defaults = {name: one for name, one in shape.defaults.items() if one is not MISSING}
        self._known.append((annotation, codec))
        declared = hints.declarations(kind, scope)
        for name in shape.defaults:
            with hints.naming(kind, name):
                written, own = declared[name]
                codec.fields[name] = self._written(written, own._replace(owner=annotation))
        return codec

    def codec(self, annotation: Any, scope: Scope) -> Codec:
        annotation = scope.meaning(annotation)
        for known, codec in self._known:
            if known == annotation:
                return codec
        codec = self._compile(annotation, scope)
        if isinstance(annotation, type):
            self._known.append((annotation, codec))
        return codec

    def _written(self, annotation: Any, scope: Scope) -> Codec:
        return self.codec(scope.resolve(annotation), scope)

    def _compile(self, annotation: Any, scope: Scope) -> Codec:
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if annotation is Any or annotation is object:
            return JSON
        if origin is Annotated:
            return self._annotated(args[0], args[1:], scope)
        if args and hints.is_qualifier(origin):
            return self.codec(args[0], scope)
        if hints.special_name(annotation) == "LiteralString":
            return self.codec(str, scope)
        if isinstance(annotation, typing.NewType):
            return self.codec(annotation.__supertype__, scope)
        if isinstance(annotation, TypeVar):
            return self._variable(annotation, scope)
        if isinstance(annotation, str | ForwardRef):  # how an alias without `type` names itself
            return self._alias(annotation, annotation, scope)
        if type(origin).__name__ == "TypeAliasType":
            return self._alias(annotation, hints.value_of(origin), scope.inside(origin, args))
        if origin is Literal:
            return Choice(unions.LITERAL, list(args))
        if origin in (Union, types.UnionType):
            return unions.union([self.codec(arg, scope) for arg in args])
        if origin is tuple and hasattr(annotation, "__args__") and args[-1:] != (...,):
            return Fixed(tuple, [self.codec(arg, scope) for arg in args])
        if origin in (list, set, frozenset, tuple):
            return Items(origin, self.codec(args[0] if args else Any, scope))
        if origin is dict:
            key, value = args or (str, Any)
            return Mapped(self.codec(str if key is Any else key, scope), self.codec(value, scope))
        if isinstance(origin, type) and (codec := self._class(annotation, origin, scope)):
            return codec
        raise Unsupported(
            f"{getattr(origin, '__name__', annotation)} cannot come back from JSON as it went in. "
            "Use a concrete type such as list, dict or a dataclass, or call register_type() or "
            "register_locator() before the class is defined"
        )

    def _annotated(self, annotation: Any, marks: tuple[Any, ...], scope: Scope) -> Codec:
        codec = self.codec(annotation, scope)
        for mark in marks:
            if isinstance(mark, msgspec.Meta):
                codec = Constrained(codec, annotation, mark)
        if SENSITIVE in marks:
            codec = copy.copy(codec)
            codec.sensitive = True
        return codec

    def _variable(self, variable: Any, scope: Scope) -> Codec:
        """A type variable that was given no type."""
        default = variable.__default__ if getattr(variable, "has_default", bool)() else None
        with contextlib.suppress(Unsupported):  # a generic base may have an abstract bound
            return self._written(default or variable.__bound__ or Any, scope)
        return JSON

    def _alias(self, alias: Any, value: Any, scope: Scope) -> Codec:
        """One that holds itself is compiled twice: its inner unions need its JSON types."""
        itself, start = Recursive(), len(self._known)
        self._known.append((alias, itself))
        codec = self._written(value, scope)
        if any(part.parts is itself.parts for part in codec.walk()):
            if codec.parts is itself.parts or (unions.is_union(codec) and itself in codec.parts):
                raise Unsupported(f"{alias} stands for itself")
            del self._known[start + 1 :]
            itself.label, itself.kinds = codec.label, codec.kinds
            codec = self._written(value, scope)
        itself.parts.append(codec)
        self._known[start] = alias, codec
        return codec

    def _class(self, annotation: Any, kind: Any, outer: Scope) -> Codec | None:
        if kind in registered:
            return registered[kind]
        if globalid.locator_for(kind):
            return Located([kind])
        if hasattr(kind, "model_validate_json"):
            return Pydantic(kind)
        scope = outer.inside(kind, get_args(annotation))
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self._named_tuple(annotation, kind, scope)
        if hints.is_typed_dict(kind):
            return self.fields(annotation, scope, classes.of_typed_dict(kind, scope))
        if issubclass(kind, msgspec.Struct):
            return self.fields(annotation, scope, classes.of_struct(kind))
        if dataclasses.is_dataclass(kind):
            return self.fields(annotation, scope, classes.of_dataclass(kind))
        if codec := scalar(kind):
            return codec
        base = registered_base(kind)
        return base and Converted(kind, base.to, base.back, base.stored)

    def _named_tuple(self, annotation: Any, kind: Any, scope: Scope) -> Codec:
        parts: list[Codec] = []
        self._known.append((annotation, codec := Fixed(kind, parts)))
        codec.exact = "_fields" in vars(kind)  # a subclass can have a __new__ and attributes
        declared = hints.declarations(kind, scope)
        for name in kind._fields:
            with hints.naming(kind, name):
                parts.append(self._written(*declared.get(name, (Any, scope))))
        return codec
