"""The round trip: a value that may change on loading is loaded once before it is sent."""

from collections import defaultdict, deque
from contextvars import ContextVar
from typing import Any

from erelong.execution.fields.codec import Codec, Mismatch, Schema, Source
from erelong.execution.fields.comparison import difference

# By GlobalID, the records met in this round trip. They stand in for what a locator would load.
records: ContextVar[dict[str, deque[Any]] | None] = ContextVar("erelong.records", default=None)


class Checked(Codec):
    def __init__(self, inner: Codec) -> None:
        self.inner, self.parts = inner, (inner,)
        self.label, self.kinds = inner.label, inner.kinds

    def dump(self, value: Any, depth: int) -> Any:
        return round_trip(self.inner, value, depth)[0]

    def load(self, data: Any, source: Source, depth: int) -> Any:
        return self.inner.load(data, source, depth)

    def schema(self, inside: tuple[Codec, ...] = ()) -> Schema:
        return self.inner.schema(inside)


def checked(codec: Codec) -> Codec:
    """A codec that refuses any value that would come back changed."""
    return codec if all(part.exact for part in codec.walk()) else Checked(codec)


def round_trip(codec: Codec, value: Any, depth: int = 0) -> tuple[Any, Any]:
    """`value` as JSON data, and the equal value that is loaded from that."""
    codec = codec.inner if isinstance(codec, Checked) else codec
    token = records.set(defaultdict(deque))
    try:
        data = codec.dump(value, depth)
        return data, reloaded(codec, value, data, depth)
    finally:
        records.reset(token)


def reloaded(codec: Codec, value: Any, data: Any, depth: int) -> Any:
    try:
        back = codec.load(data, Source.OWN, depth)
    except Mismatch as error:
        raise Mismatch(f"could not be loaded again: {error.problem}").inside(error.path) from None
    except OSError:  # it needs a file or a service, which the consumer may have
        return value
    except Exception as error:
        raise Mismatch(f"could not be loaded again ({type(error).__name__}).") from error
    if (path := difference(value, back)) is not None:
        raise Mismatch(
            "would come back changed. Either it is not stored whole, or a constructor, "
            "__post_init__ or validator changes it when it is loaded."
        ).inside(path[:200])
    return back
