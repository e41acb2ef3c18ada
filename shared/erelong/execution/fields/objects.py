"""The codec for named fields: a job's own, a dataclass's, a Struct's or a TypedDict's."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection
from operator import getitem
from typing import Any

from erelong.execution.fields.codec import Codec, Mismatch, Schema, Source, an_object, built, deeper
from erelong.execution.fields.comparison import attributes
from erelong.model.errors import quoted, suggest


class Fields(Codec):
    kinds = frozenset({"object"})

    def __init__(
        self, kind: Any, label: str, required: Collection[str], build: Callable[..., Any]
    ) -> None:
        self.kind, self.label, self.required, self._build = kind, label, required, build
        self._is_dataclass = dataclasses.is_dataclass(kind)
        self.fields: dict[str, Codec] = {}  # filled in afterwards, since a type may hold itself
        self.read: Callable[[Any, str], Any] = getattr
        self.defaults: dict[str, Any] = {}

    @property
    def parts(self) -> list[Codec]:  # type: ignore[override]
        return list(self.fields.values())

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.kind:
            raise self.mismatch(value)
        depth = deeper(depth)
        read = self.read
        names: Collection[str] = self.fields
        if self.kind is dict:
            self.check_names(value)
            read, names = getitem, value
        elif self._is_dataclass and self.exact and not self._has_only_fields(value):
            for name in attributes(value).keys() - names:
                raise Mismatch("is not a field, so it would be lost.").inside(f".{name}")
        data = {}
        for name in names:
            try:
                data[name] = self.fields[name].dump(read(value, name), depth)
            except Mismatch as error:
                raise error.inside(f".{name}") from None
        return data

    def _has_only_fields(self, value: Any) -> bool:
        return getattr(value, "__dict__", self.fields).keys() <= self.fields.keys()

    def load(self, data: Any, source: Source, depth: int) -> Any:
        data, depth = an_object(self, data, source), deeper(depth)
        if source is not Source.REQUEST:
            data = {name: item for name, item in data.items() if name in self.fields}
        self.check_names(data)
        values = {}
        for name, item in data.items():
            try:
                values[name] = self.fields[name].load(item, source, depth)
            except Mismatch as error:
                raise error.inside(f".{name}") from None
        return built(self._build, **values)

    def check_names(self, given: Collection[str]) -> None:
        for name in given:
            if name not in self.fields:
                hint = suggest(str(name), self.fields)
                hint = hint or f" The fields are: {', '.join(self.fields) or 'none'}."
                raise Mismatch(f"there is no field {quoted(name)}.{hint}")
        for name in self.required:
            if name not in given:
                raise Mismatch(f"the field {name!r} is missing.")

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        if self in inside:
            return {"type": "object"}
        properties = {}
        for name, codec in self.fields.items():
            properties[name] = schema = codec.schema((*inside, self))
            if codec.has_secrets():
                schema["x-sensitive"] = True
            elif name in self.defaults:
                with contextlib.suppress(Exception):  # a bad default must not cost the schema
                    schema["default"] = codec.dump(self.defaults[name], 0)
        return {
            "type": "object",
            "title": self.label,
            "properties": properties,
            "required": list(self.required),
            "additionalProperties": False,
        }
