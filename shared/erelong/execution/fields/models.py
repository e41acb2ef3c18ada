"""pydantic's models and dataclasses, through their own methods: pydantic is never imported here."""

import contextlib
import functools
import itertools
from operator import getitem
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from erelong.execution.fields.checked import reloaded
from erelong.execution.fields.codec import SENSITIVE, Codec, Mismatch, Schema, Source, Unresolved
from erelong.execution.fields.containers import JSON


class Pydantic(Codec):
    """It counts as exact, since `dump` makes the round trip to choose how to write a model."""

    def __init__(self, model: Any) -> None:
        self.model, self.label = model, model.__name__
        root = model.__pydantic_root_model__
        self.kinds = JSON.kinds - {"null"} if root else frozenset({"object"})
        if not model.__pydantic_complete__ and model.model_fields:
            try:
                model.model_rebuild()
            except NameError as error:
                raise Unresolved(f"in {self.label}, {str(error).splitlines()[0]}") from None
        self.sensitive = _holds_a_secret(model, set())

    def dump(self, value: Any, depth: int) -> Any:
        if type(value) is not self.model:
            raise self.mismatch(value)
        refusals = []
        # Unset fields stay unset, as a PATCH body needs, unless a default would come out different.
        for by_alias, exclude_unset in itertools.product((True, False), repeat=2):
            try:
                data = value.model_dump(
                    mode="json",
                    by_alias=by_alias,
                    round_trip=True,
                    warnings=False,
                    exclude_unset=exclude_unset,
                )
            except ValueError:
                raise Mismatch(f"pydantic cannot write this {self.label} as JSON.") from None
            try:
                reloaded(self, value, JSON.dump(data, depth), depth)
            except Mismatch as error:
                refusals.append(error)
            else:
                return data
        raise refusals[-1 if self._by_name else 1]

    def load(self, data: Any, source: Source, depth: int) -> Any:
        data = JSON.load(data, source, depth)
        try:
            return self.model.model_validate_json(msgspec.json.encode(data), **self._by_name)
        except ValueError as error:
            if source is not Source.OWN and (mended := _with_empty_objects(data, error)):
                return self.load(mended[0], source, depth)
            raise refusal(error) from None

    @functools.cached_property
    def _by_name(self) -> dict[str, bool]:
        """A field that is written under one alias and read under another is stored by its name."""
        return {"by_name": True} if _has_one_way_alias(self.model.__pydantic_core_schema__) else {}

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        try:
            schema = self.model.model_json_schema()
        except Exception:  # a model can work and have no schema, and the other jobs need theirs
            return {"type": sorted(self.kinds), "title": self.label}
        inlined: Schema = _inlined(schema, schema.pop("$defs", {}))
        return inlined


def build_dataclass(kind: Any, /, **values: Any) -> Any:
    """From values by their fields' names, where the constructor would want their aliases."""
    try:
        if any(field.validation_alias for field in kind.__pydantic_fields__.values()):
            validate = kind.__pydantic_validator__.validate_python
            return validate(values, strict=False, by_alias=False, by_name=True)
        return kind(**values)
    except ValueError as error:
        raise refusal(error) from None


def refusal(error: Any) -> Mismatch:
    """pydantic's own text repeats the value, which may be sensitive."""
    first = error.errors()[0] if hasattr(error, "errors") else {"msg": error, "loc": ()}
    return Mismatch(f"{first['msg']}.").inside("".join(f".{step}" for step in first["loc"]))


def _with_empty_objects(data: Any, error: Any) -> list[Any] | None:
    """`[data]` with `{}` wherever PHP's `[]` was refused as an object. None if it never was."""
    holder, mended = [data], False
    for one in error.errors():
        if one["type"] in ("dict_type", "model_type", "dataclass_type"):
            steps: list[Any] = [0, *one["loc"]]
            *way, last = steps
            with contextlib.suppress(LookupError, TypeError):  # a union adds steps of its own
                if (parent := functools.reduce(getitem, way, holder))[last] == []:
                    parent[last], mended = {}, True
    return holder if mended else None


def _holds_a_secret(hint: Any, seen: set[Any]) -> bool:
    """Whether `Sensitive` marks any part of a type that pydantic, and no codec, takes apart."""
    if isinstance(hint, str):
        return hint == SENSITIVE
    parts, kind = list(get_args(hint)), get_origin(hint) or hint
    if (isinstance(kind, type) or hasattr(kind, "__value__")) and kind not in seen:
        seen.add(kind)
        if isinstance(fields := getattr(kind, "model_fields", None), dict):
            parts += [part for one in fields.values() for part in (one.annotation, *one.metadata)]
        elif not isinstance(kind, type):  # a type alias
            parts.append(kind.__value__)
        else:
            try:
                parts += get_type_hints(kind, include_extras=True).values()
            except Exception:  # its names are local to a function, so only the text is left
                written = [getattr(base, "__annotations__", "") for base in kind.__mro__]
                parts += [SENSITIVE] if "sensitive" in str(written).lower() else []
    return any(_holds_a_secret(part, seen) for part in parts)


def _has_one_way_alias(schema: Any) -> bool:
    if isinstance(schema, dict):
        differs = schema.get("validation_alias") != schema.get("serialization_alias")
        return differs or any(map(_has_one_way_alias, schema.values()))
    return isinstance(schema, list | tuple) and any(map(_has_one_way_alias, schema))


def _inlined(schema: Any, definitions: Schema) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        others = dict(definitions)
        return _inlined(others.pop(schema["$ref"].rpartition("/")[2], {}), others)
    return {key: _inlined(item, definitions) for key, item in schema.items()}
