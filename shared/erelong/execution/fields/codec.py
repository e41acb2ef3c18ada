"""What every codec has in common."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import Annotated, Any, TypeVar

from erelong.model import bounds

Schema = dict[str, Any]

T = TypeVar("T")
SENSITIVE = "erelong.sensitive"
Sensitive = Annotated[T, SENSITIVE]
"""Marks a field whose value is masked in errors, the CLI, the dashboard and the API."""


class Source(Enum):
    """Who wrote the JSON that is being loaded."""

    OWN = auto()  # Erelong, perhaps under last month's class: unknown fields are dropped
    FOREIGN = auto()  # another program: as OWN, but 5 in a float field is 5.0
    REQUEST = auto()  # a caller who can be told of mistakes: as FOREIGN, but no unknown fields


class Mismatch(Exception):
    """A value does not fit its field. The text never holds the value, since it reaches alerts."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def inside(self, step: str) -> "Mismatch":
        if len(self.path) < 200:
            self.path = step + self.path
        elif not step.startswith("["):
            self.path = f"{step}…"
        return self


class Unsupported(Exception):
    """No value of this type could come back as it went in."""


class Unresolved(Unsupported):
    """An annotation names something that is not defined, or not yet."""


class Codec:
    label: str  # the type as an error names it
    kinds: frozenset[str]  # the JSON types that it is written as, which tell a union's arms apart
    parts: Sequence["Codec"] = ()
    sensitive = False
    exact = True  # False if it runs the application's code, which may change a value

    def dump(self, value: Any, depth: int) -> Any:
        """`value` as plain JSON data."""
        raise NotImplementedError

    def load(self, data: Any, source: Source, depth: int) -> Any:
        raise NotImplementedError

    def schema(self, inside: tuple["Codec", ...] = ()) -> Schema:
        """JSON Schema for what `load` takes. `inside` ends the recursion of a recursive type."""
        raise NotImplementedError

    def mismatch(self, value: object) -> Mismatch:
        got = "None" if value is None else type(value).__name__
        return Mismatch(f"expected {self.label}, got {got}.")

    def walk(self) -> Iterator["Codec"]:
        """This codec and all that it holds, once each."""
        seen, todo = {self}, [self]
        while todo:
            yield (codec := todo.pop())
            todo += set(codec.parts) - seen
            seen.update(codec.parts)

    def has_secrets(self) -> bool:
        return any(codec.sensitive for codec in self.walk())


def an_object(codec: Codec, data: Any, source: Source) -> dict[str, Any]:
    if type(data) is dict:
        return data
    if data == [] and source is not Source.OWN:  # PHP writes an empty object so
        return {}
    raise codec.mismatch(data)


def built(build: Callable[..., Any], /, *args: Any, **values: Any) -> Any:
    try:
        return build(*args, **values)
    except (TypeError, ValueError) as error:  # the class's own code refuses the values
        raise Mismatch(str(error)) from error


def deeper(depth: int) -> int:
    if depth >= bounds.MAX_NESTING:
        raise Mismatch(f"is nested more than {bounds.MAX_NESTING} levels deep, the limit.")
    return depth + 1
