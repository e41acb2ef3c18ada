"""The types of steps and signals, through the codecs of a job's arguments."""

import functools
import inspect
import types
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from erelong.execution import secrets
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.execution.fields.adapted import Located
from erelong.execution.fields.codec import Codec, Mismatch, Source, Unresolved, Unsupported, deeper
from erelong.execution.fields.compiler import codec_for
from erelong.execution.fields.containers import JSON
from erelong.execution.fields.hints import Scope, is_typed_dict
from erelong.model import bounds
from erelong.model.directives import Fail
from erelong.model.errors import quoted
from erelong.util.text import to_json

_PLAIN = (type(None), bool, int, float, str, list, dict)


class Type:
    def __init__(self, codec: Codec, *, binding: bool = True) -> None:
        self.codec = codec
        self.binding = binding  # False for an annotation, which Python itself does not enforce
        self.secret = codec.has_secrets()
        self.has_records = any(isinstance(part, Located) for part in codec.walk())

    def dump(self, value: object) -> bytes:
        """Raises `Mismatch`."""
        if self.secret:
            secrets.remember([value], all_keys=True)
        return encoded(self.codec.dump(value, 0))

    def load(self, text: bytes, *, foreign: bool = False) -> Any:
        """Raises `Mismatch`."""
        data = OUTSIDE_JSON.decode(text) if foreign else msgspec.json.decode(text)
        if self.secret:  # before loading, whose errors may show them
            secrets.remember([data])
        return self.codec.load(data, Source.FOREIGN if foreign else Source.OWN, 0)


UNTYPED = Type(JSON)


def declared(name: str, returns: Any, work: Callable[..., Any] | None = None) -> Type:
    """The type that `returns` gives, or else the return annotation of `work`."""
    try:
        if returns is not Any:
            return _cached(_given, returns, getattr(work, "__module__", None) or "builtins")
        return _cached(_annotated, *_annotation(work)) if work else UNTYPED
    except Unsupported as error:
        raise Fail(f"The value of {quoted(name)} could not be stored: {error}.") from None


def by_its_own_type(value: object) -> tuple[bytes, bool]:
    """A value as JSON, and whether it is sensitive. Raises `Mismatch`."""
    found: list[Type] = []

    def dump(one: Any, depth: int) -> Any:
        if type(one) in (list, tuple, set, frozenset):
            return [dump(item, deeper(depth)) for item in one]
        if type(one) is dict:
            return {dump(key, depth): dump(item, deeper(depth)) for key, item in one.items()}
        found.append(kind := _cached(_given, type(one), "builtins"))
        return kind.codec.dump(one, depth)

    try:
        return encoded(dump(value, 0)), any(kind.secret for kind in found)
    except (Unsupported, TypeError) as error:
        raise Mismatch(f"{error}.") from None


def encoded(data: Any) -> bytes:
    text = to_json(data).encode()
    if len(text) > bounds.MAX_ARGUMENT_BYTES:
        raise Mismatch("it is larger than 32 MiB, the limit. Store the data and use its key.")
    return text


def _annotation(work: Any) -> tuple[Any, str]:
    while isinstance(work := inspect.unwrap(work), functools.partial):
        work = work.func
    if isinstance(work, type):
        return work, work.__module__
    if not inspect.isroutine(work):
        work = type(work).__call__
    written = getattr(work, "__annotations__", {}).get("return", Any)
    return written, getattr(work, "__module__", None) or "builtins"


def _given(annotation: Any, module: str) -> Type:
    return Type(codec_for(annotation, module))


def _annotated(annotation: Any, module: str) -> Type:
    """An annotation that does not say which class to build leaves the value plain JSON."""
    try:
        hint = Scope(module).resolve(annotation)
        if get_origin(hint) in (Awaitable, Coroutine):
            hint = (get_args(hint) or [Any])[-1]
        return Type(codec_for(hint, module), binding=False)
    except Unresolved:
        return UNTYPED
    except Unsupported:
        if _may_be_plain(hint):
            return UNTYPED
        raise


def _may_be_plain(hint: Any) -> bool:
    """Whether plain JSON can satisfy it, as it does `Sequence[str]` and `list[int] | list[str]`."""
    kind, args = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, types.UnionType):
        return any(_may_be_plain(arg) for arg in args if arg is not type(None))
    if kind is Annotated:
        return _may_be_plain(args[0])
    if not isinstance(kind, type) or kind in (Any, Awaitable, Coroutine):
        return True
    if is_typed_dict(kind) or getattr(kind, "_is_protocol", False):
        return True
    return any(issubclass(plain, kind) for plain in _PLAIN) and all(map(_may_be_plain, args))


@functools.lru_cache(maxsize=1024)
def _remembered(make: Callable[[Any, str], Type], annotation: Any, module: str, _: str) -> Type:
    return make(annotation, module)


def _cached(make: Callable[[Any, str], Type], annotation: Any, module: str) -> Type:
    try:
        hash(annotation)
    except TypeError:
        return make(annotation, module)
    return _remembered(make, annotation, module, repr(annotation))  # unions are equal in any order
