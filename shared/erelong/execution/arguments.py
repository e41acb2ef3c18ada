"""A job class's fields: finding them, and turning a job into JSON and back."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from erelong.execution import secrets
from erelong.execution.fields.checked import checked, round_trip
from erelong.execution.fields.classes import Shape
from erelong.execution.fields.codec import Mismatch, Schema, Source, Unresolved, Unsupported
from erelong.execution.fields.compiler import Compiler
from erelong.execution.fields.hints import Scope
from erelong.execution.fields.objects import Fields
from erelong.model import bounds
from erelong.model.errors import InvalidDefinition, InvalidJob
from erelong.util.text import to_json

# Other programs' fractions are read as Decimals, so that 19.99 reaches a Decimal field unrounded.
OUTSIDE_JSON = msgspec.json.Decoder(float_hook=Decimal)

_CLASS_VAR = re.compile(r"(\w+\.)?ClassVar\b")
_MISSING = dataclasses.MISSING
_IMMUTABLE = frozenset({type(None), bool, int, float, str, bytes})


class UnresolvedType(InvalidDefinition):
    """A field's annotation names something that is not defined, or not yet."""


class Arguments:
    def __init__(self, cls: type, namespace: Mapping[str, Any]) -> None:
        self._cls, self._namespace = cls, namespace
        self._defaults = dict(_declared(cls))
        self._read = field_of if hasattr(cls, "_parameters") else getattr
        self._makers = {
            name: make for name, value in self._defaults.items() if (make := _maker(value))
        }
        with contextlib.suppress(UnresolvedType):  # it may be defined further down the module
            self.check()

    def check(self) -> None:
        """Raises InvalidDefinition unless every field's type can be stored."""
        self._codec  # noqa: B018

    @property
    def names(self) -> list[str]:
        return list(self._defaults)

    @functools.cached_property
    def _codec(self) -> Fields:
        scope = Scope(self._cls.__module__, self._namespace).inside(self._cls, ())
        try:
            shape = Shape(self._defaults, self._makers, self._cls)
            codec = Compiler().fields(self._cls, scope, shape)
        except Unresolved as error:
            hint = "A field's type must be imported when the job runs, not under TYPE_CHECKING."
            raise UnresolvedType(f"{error}. {hint}") from None
        except Unsupported as error:
            raise InvalidDefinition(f"{error}.") from None
        codec.fields.update({name: checked(one) for name, one in codec.fields.items()})
        codec.read, self._namespace = self._read, {}
        return codec

    @property
    def sensitive(self) -> tuple[str, ...]:
        """All of them, if the types cannot be read."""
        try:
            return self._sensitive
        except InvalidDefinition:
            return tuple(self._defaults)

    @functools.cached_property
    def _sensitive(self) -> tuple[str, ...]:
        return tuple(name for name, codec in self._codec.fields.items() if codec.has_secrets())

    def complete(self, given: dict[str, Any]) -> dict[str, Any]:
        """The constructor's keywords, with the defaults filled in."""
        if given.keys() == self._defaults.keys():
            return given
        self._named(self._codec.check_names, given)
        return {name: given[name] if name in given else self._makers[name]() for name in self.names}

    def values(self, job: object) -> dict[str, Any]:
        return {name: self._read(job, name) for name in self._defaults}

    def copied(self, job: object) -> dict[str, Any]:
        """The values, apart from the caller's objects. Records are still the caller's own."""
        values = self.values(job)
        for name, value in values.items():
            if type(value) not in _IMMUTABLE:
                with contextlib.suppress(Exception):  # `enqueue` reports it, unless a hook mends it
                    values[name] = round_trip(self._codec.fields[name], value, 1)[1]
        return values

    def dump(self, job: object) -> dict[str, Any]:
        data: dict[str, Any] = self._named(self._codec.dump, job, 0)
        return data

    def encode(self, job: object) -> bytes:
        data = to_json(self.dump(job)).encode()
        if len(data) > bounds.MAX_ARGUMENT_BYTES:
            raise InvalidJob(
                f"{self._cls.__name__}: the arguments take {len(data):,} bytes, and the limit is "
                f"{bounds.MAX_ARGUMENT_BYTES:,}. Store the data and pass its key."
            )
        return data

    def load(self, data: Any, source: Source) -> Any:
        try:
            codec = self._codec
        except InvalidDefinition as error:  # this job fails by name, and the others go on
            raise InvalidJob(str(error)) from None
        return self._named(codec.load, data, source, 0)

    def decode(self, text: bytes, *, foreign: bool) -> Any:
        try:
            data = OUTSIDE_JSON.decode(text) if foreign else msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError, ArithmeticError) as error:
            raise InvalidJob(f"{self._cls.__name__}: {error}") from None
        secrets.remember(self.secret_values(data))  # before loading, whose errors may show them
        job = self.load(data, Source.FOREIGN if foreign else Source.OWN)
        secrets.remember_job(job)  # with its dicts' keys, which in JSON look like fields' names
        return job

    def schema(self) -> Schema:
        try:
            return self._codec.schema()
        except InvalidDefinition as error:
            return {"type": "object", "properties": {}, "required": [], "description": str(error)}

    def secret_values(self, fields: Mapping[str, Any]) -> list[Any]:
        return [fields.get(name) for name in self.sensitive]

    def _named(self, step: Callable[..., Any], *args: Any) -> Any:
        try:
            return step(*args)
        except Mismatch as error:
            raise InvalidJob(f"{self._cls.__name__}{error.path}: {error.problem}") from None


def field_of(job: object, name: str) -> Any:
    """`getattr`, except that a task's argument comes before a method of the same name."""
    return vars(job)[name] if name in getattr(job, "_parameters", ()) else getattr(job, name)


def _declared(cls: type) -> Iterator[tuple[str, Any]]:
    for base in reversed(cls.__mro__):
        if not hasattr(base, "_root"):  # as with dataclasses, a plain mixin adds no fields
            continue
        if "_parameters" in vars(base):  # a task, whose fields may have any name
            for name, default in vars(base)["_parameters"].items():
                yield name, _MISSING if default is inspect.Parameter.empty else default
            continue
        for name, annotation in inspect.get_annotations(base).items():
            shared = typing.ClassVar in (annotation, typing.get_origin(annotation)) or (
                isinstance(annotation, str) and _CLASS_VAR.match(annotation)
            )
            if not shared and not name.startswith("_"):
                yield name, getattr(cls, name, _MISSING)


def _maker(default: Any) -> Callable[[], Any] | None:
    """What gives each job its own copy of a default, written plainly or with a `field()`."""
    if type(default).__module__ == "pydantic.fields":
        raise InvalidDefinition("A job's field cannot be a pydantic Field. Give a plain default.")
    if hasattr(default, "default_factory"):
        if callable(default.default_factory):
            return typing.cast(Callable[[], Any], default.default_factory)
        default = default.default
    if default is _MISSING or default is msgspec.NODEFAULT:
        return None
    return functools.partial(copy.deepcopy, default)
