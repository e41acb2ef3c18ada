"""Unions, whose arms must look different in JSON."""

from collections.abc import Sequence
from typing import Any

from erelong.execution.fields.adapted import Located
from erelong.execution.fields.codec import Codec, Mismatch, Schema, Source, Unsupported
from erelong.execution.fields.containers import JSON
from erelong.execution.fields.scalars import KINDS, Choice, Float

LITERAL = "a literal"


def union(options: Sequence[Codec]) -> Codec:
    """Literals are one arm between them, and so are records, since a GlobalID names its model."""
    nested = (one.parts if is_union(one) else [one] for one in options)
    arms = list(dict.fromkeys(arm for group in nested for arm in group))
    sensitive = any(one.sensitive for one in (*options, *arms))
    if any(isinstance(arm, type(JSON)) for arm in arms):
        arms = [arm for arm in arms if arm.kinds != {"null"}]
    literals = [arm for arm in arms if isinstance(arm, Choice) and arm.label == LITERAL]
    located = [arm for arm in arms if isinstance(arm, Located)]
    arms = [arm for arm in arms if arm not in (*literals, *located)]
    if literals:
        values = {(type(value), value): value for arm in literals for value in arm.values}
        arms.append(Choice(LITERAL, list(values.values())))
    if located:
        arms.insert(0, Located([model for arm in located for model in arm.models]))
    either = Either(arms)
    either.sensitive = sensitive
    return JSON if arms == [JSON] and not sensitive else either


def is_union(codec: Codec) -> bool:
    return isinstance(codec, Either)


class Either(Codec):
    def __init__(self, parts: Sequence[Codec]) -> None:
        # A float takes an int too, so it has the last turn.
        self.parts = sorted(parts, key=lambda part: isinstance(part, Float))
        self.label = " or ".join(part.label for part in parts)
        self._by_kind: dict[str, Codec] = {}
        for part in parts:
            for kind in part.kinds:
                if (other := self._by_kind.setdefault(kind, part)) is not part:
                    raise Unsupported(
                        f"the union is ambiguous: {other.label} and {part.label} are both a JSON "
                        f"{kind}, so one could come back as the other. Use a field for each"
                    )
        self.kinds = frozenset(self._by_kind)

    def dump(self, value: Any, depth: int) -> Any:
        closest = self.mismatch(value)
        for part in self.parts:
            try:
                return part.dump(value, depth)
            except Mismatch as error:
                if error.path or error.problem != part.mismatch(value).problem:
                    closest = error
        raise closest

    def load(self, data: Any, source: Source, depth: int) -> Any:
        if part := self._by_kind.get(KINDS[type(data)]):
            return part.load(data, source, depth)
        if data == [] and (part := self._by_kind.get("object")):  # PHP's empty object
            return part.load(data, source, depth)
        if KINDS[type(data)] in ("integer", "number"):  # as a float, a Decimal or a whole 5.0
            for part in self.parts:
                try:
                    return part.load(data, source, depth)
                except Mismatch:
                    continue
        raise self.mismatch(data)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return {"anyOf": [part.schema(inside) for part in self.parts]}
