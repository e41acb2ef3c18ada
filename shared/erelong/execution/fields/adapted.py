"""Codecs that hand the work to someone else: a locator, a registered type or msgspec."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec

from erelong.execution import globalid
from erelong.execution.fields.checked import records
from erelong.execution.fields.codec import Codec, Mismatch, Schema, Source, Unsupported
from erelong.model.errors import InvalidJob


class Located(Codec):
    """An application object, as a GlobalID. The id names the model, so unions of them are safe."""

    kinds = frozenset({"string"})

    def __init__(self, models: Sequence[type]) -> None:
        self.models = tuple(models)
        self.label = " or ".join(model.__name__ for model in models)

    def dump(self, value: Any, depth: int) -> Any:
        if not isinstance(value, self.models):
            raise self.mismatch(value)
        try:
            gid = globalid.to_gid(value)
        except InvalidJob as error:
            raise Mismatch(str(error)) from None
        if (met := records.get()) is not None:
            met[gid].append(value)
        return gid

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if (met := records.get()) and met[data]:
            return met[data].popleft()
        try:
            named = globalid.parse(data if type(data) is str else "")[0].model
        except InvalidJob as error:
            raise Mismatch(str(error)) from None
        if not any(issubclass(named, one) or issubclass(one, named) for one in self.models):
            raise Mismatch(f"expected {self.label}, but the GlobalID names {named.__name__}.")
        record = globalid.locate(data)
        if not isinstance(record, self.models):
            raise self.mismatch(record)
        return record

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": "string", "pattern": "^gid://", "description": f"GlobalID of {self.label}"}


class Converted(Codec):
    """A type given to `register_type`, stored as another type."""

    exact = False

    def __init__(
        self, kind: type, to: Callable[[Any], Any], back: Callable[[Any], Any], stored: Codec
    ) -> None:
        self.kind, self.to, self.back, self.stored = kind, to, back, stored
        self.label, self.kinds = kind.__name__, stored.kinds - {"null"}
        self.parts = (stored,)

    def dump(self, value: Any, depth: int) -> Any:
        if not isinstance(value, self.kind):  # every Path is a PosixPath or a WindowsPath
            raise self.mismatch(value)
        return self.stored.dump(self.to(value), depth)

    def load(self, data: Any, source: Source, depth: int) -> Any:
        stored = self.stored.load(data, source, depth)
        try:
            return self.back(stored)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Mismatch(f"is not a valid {self.label} ({type(error).__name__}).") from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return self.stored.schema(inside)


class Recursive(Codec):
    """Stands for a type alias inside its own definition."""

    label = "the alias"
    kinds: frozenset[str] = frozenset()

    def __init__(self) -> None:
        self.parts: list[Codec] = []  # the alias's codec, once there is one

    def dump(self, value: Any, depth: int) -> Any:
        return self.parts[0].dump(value, depth)

    def load(self, data: Any, source: Source, depth: int) -> Any:
        return self.parts[0].load(data, source, depth)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"type": sorted(self.kinds)}


class Constrained(Codec):
    """A type with `msgspec.Meta` constraints, such as a range or a length."""

    def __init__(self, inner: Codec, annotation: Any, meta: msgspec.Meta) -> None:
        self.inner, self.parts, self.annotation = inner, (inner,), Annotated[annotation, meta]
        self.label, self.kinds = inner.label, inner.kinds
        try:
            self._schema = msgspec.json.schema(self.annotation)
        except TypeError as error:
            raise Unsupported(str(error)) from None

    def dump(self, value: Any, depth: int) -> Any:
        data = self.inner.dump(value, depth)
        self._check(value)
        return data

    def load(self, data: Any, source: Source, depth: int) -> Any:
        value = self.inner.load(data, source, depth)
        self._check(value)
        return value

    def _check(self, value: Any) -> None:
        try:
            msgspec.convert(value, self.annotation)
        except msgspec.ValidationError as error:
            raise Mismatch(f"{error}.") from None

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        constraints = {key: item for key, item in self._schema.items() if key != "$defs"}
        return {**constraints, **self.inner.schema(inside)}
