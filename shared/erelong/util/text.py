"""JSON and text that SQS and DynamoDB will take."""

from collections.abc import Iterable

import msgspec


def to_json(value: object) -> str:
    # Of the characters that SQS refuses, JSON leaves only these two unescaped.
    text = msgspec.json.encode(value).decode()
    return text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def either(words: Iterable[str]) -> str:
    """Such as `red, green or blue`."""
    *rest, last = [*words] or [""]
    return f"{', '.join(rest)} or {last}" if rest else last


def clip(text: str, size: int, *, keep_end: bool = False) -> str:
    """Shorten `text` to about `size` bytes of JSON, and escape what is not valid Unicode."""
    kept = text
    room = size
    while True:
        kept = kept[-room:] if keep_end else kept[:room]
        safe = kept.encode(errors="backslashreplace").decode()
        excess = len(to_json(safe).encode()) - 2 - size
        if excess <= 0:
            break
        room = len(kept) - max(1, excess // 7)
    if len(kept) == len(text):
        return safe
    return f"…{safe}" if keep_end else f"{safe}…"
