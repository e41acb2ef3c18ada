"""The type of a job's result, from the return annotation of its `perform`."""

import contextlib
import functools
import inspect
from collections.abc import Awaitable, Coroutine, Mapping
from typing import Any, get_args, get_origin

import msgspec

from erelong.execution.fields.checked import checked, reloaded
from erelong.execution.fields.codec import Codec, Mismatch, Source, Unsupported
from erelong.execution.fields.compiler import Compiler
from erelong.execution.fields.containers import JSON
from erelong.execution.fields.hints import Scope, lineage
from erelong.util.text import to_json


class Returns:
    """The annotation is read when it is first needed, and no class is refused for it."""

    def __init__(self, cls: Any, namespace: Mapping[str, Any]) -> None:
        self._cls, self._namespace = cls, namespace

    def dump(self, value: object, plain: bytes | None) -> bytes | None:
        """The value as its type's codec writes it. None if it does not fit, or `plain` will do."""
        with contextlib.suppress(Exception, SystemExit):
            if (codec := self._codec) is None or codec is JSON:
                return None
            typed = to_json(codec.dump(value, 0)).encode()
            if typed == plain or (plain and _gives_back(codec, plain, value)):
                return None
            return typed
        return None

    def load(self, text: bytes) -> Any:
        """Raises `Mismatch` if the JSON does not fit the type, or `Unsupported`."""
        if (data := msgspec.json.decode(text)) is None:  # as when an error handler ended the job
            with contextlib.suppress(Mismatch, Unsupported):  # an Enum's value may be None
                return self._codec and self._codec.load(data, Source.OWN, 0)
            return None
        if self._codec is JSON:
            return data
        if self._codec:
            return self._codec.load(data, Source.OWN, 0)
        try:  # an abstract type such as Sequence[int], which any list of ints satisfies
            return msgspec.convert(data, self._declared[0], str_keys=True)
        except (msgspec.ValidationError, TypeError, NameError) as error:
            raise Unsupported(str(error)) from None

    @functools.cached_property
    def sensitive(self) -> bool:
        with contextlib.suppress(Exception, SystemExit):  # as in `dump`
            return bool(self._codec and self._codec.has_secrets())
        return False

    @functools.cached_property
    def _codec(self) -> Codec | None:
        """None if no codec can store the type. Raises `Unsupported` if it cannot be read."""
        hint, scope = self._declared
        try:
            return checked(Compiler().codec(hint, scope))
        except (Unsupported, RecursionError):
            return None

    @functools.cached_property
    def _declared(self) -> tuple[Any, Scope]:
        cls = self._cls
        owner = next(base for base in cls.__mro__ if "perform" in vars(base))
        own = Scope(cls.__module__, self._namespace).inside(cls, ())
        scope = dict(lineage(cls, own))[owner]
        scope = scope._replace(names={**scope.names, **_nested(owner)})
        try:
            written = inspect.get_annotations(inspect.unwrap(cls.perform)).get("return", Any)
        except (NameError, TypeError) as error:
            raise Unsupported(str(error)) from None
        hint = scope.resolve(written)
        if get_origin(hint) in (Awaitable, Coroutine):
            hint = (get_args(hint) or [Any])[-1]
        return hint, scope


def _gives_back(codec: Codec, text: bytes, value: object) -> bool:
    try:
        reloaded(codec, value, msgspec.json.decode(text), 0)
    except Mismatch:
        return False
    return True


def _nested(cls: type) -> dict[str, type]:
    return {name: one for name, one in vars(cls).items() if isinstance(one, type)}
