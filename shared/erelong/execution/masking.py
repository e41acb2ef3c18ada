"""Finding secrets in text, by one rule, in time that is linear in the text and the secrets.

Text is masked where it shares eight bytes in a row with a secret or with one of its encodings.
Case and separators are ignored. A shorter secret is masked whole, and so is a word of a secret.
"""

import base64
import contextlib
import html
import json
import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any
from urllib.parse import quote

from erelong.model import bounds

MASK = "[sensitive]"

_RUN = 8  # bytes, so that a run can be read as one integer
_LARGE = bounds.MIB
# What wrapping, grouping, quoting and base64's two alphabets add to a value or change in it.
_SEPARATORS = b" \t\r\n-_+/\\"
_IS_KEPT = bytes(byte not in _SEPARATORS for byte in range(256))
_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")


class Mask:
    """`secrets` is None if there are some but they cannot be known. Then everything is masked."""

    def __init__(self, secrets: Collection[str | bytes] | None) -> None:
        self.secrets = secrets

    def text(self, text: str) -> str:
        return self.texts([text])[0]

    def texts(self, texts: Sequence[str]) -> list[str]:
        """Many at once, since the secrets are read once for each call."""
        if self.secrets is None:
            return [text and MASK for text in texts]
        if not self.secrets:
            return list(texts)
        encoded = [_bytes(text) for text in texts]
        found = _Found(self.secrets, b" ".join(map(_folded, encoded)))
        return [found.cut(data) or text for text, data in zip(texts, encoded, strict=True)]

    def json(self, value: Any, *, any_size: bool = False) -> Any:
        """Plain JSON with its strings, numbers and keys masked.

        Searching a large value is slow, so all of it is masked, unless `any_size` is given.
        """
        if value is None or (self.secrets is not None and not self.secrets):
            return value
        with contextlib.suppress(RecursionError):
            texts = list(set(_scalars(value)))
            if self.secrets and (any_size or sum(map(len, texts)) <= _LARGE):
                return _replaced(value, dict(zip(texts, self.texts(texts), strict=True)))
        return MASK

    def entries(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """`json` for an object that must stay one."""
        shown = self.json(dict(values)) if values else {}
        return shown if isinstance(shown, dict) else {MASK: MASK}


class _Found:
    """What some folded text has in common with the secrets."""

    def __init__(self, secrets: Collection[str | bytes], text: bytes) -> None:
        self.runs: set[int] = set()
        self.short: set[bytes] = set()
        self.words: set[bytes] = set()
        small = bytearray()
        for data in chain.from_iterable(map(_plain_forms, secrets)):
            if len(data) <= bounds.KIB:  # the words of a whole document tell nothing
                self.words.update(word for word in _WORD.findall(data.lower()) if len(word) > 3)
            for form in chain([data], _encodings(data)):
                folded = _folded(form)
                if len(folded) > _LARGE:  # every eighth run of an encoding will do
                    self.runs |= _shared_runs(text, folded, 1 if form is data else _RUN)
                elif len(folded) >= _RUN:
                    small += folded + b"\\"
                elif len(folded) > (2 if form is data else 3):
                    self.short.add(folded)
                elif form is data:  # a month of 1 is no reason to mask a part of "401"
                    (self.words if folded.isalnum() else self.short).add(folded)
        self.runs |= _shared_runs(text, bytes(small))
        self.lengths = {len(one) for one in self.short if one}

    def cut(self, data: bytes) -> str:
        """Empty if there is nothing to mask."""
        folded = _folded(data)
        places = array("I", compress(range(len(data)), data.translate(_IS_KEPT)))
        spans = [word.span() for word in _WORD.finditer(data.lower()) if word[0] in self.words]
        for offset in range(_RUN if self.runs else 0):
            for index, run in enumerate(_aligned_runs(folded, offset)):
                if run in self.runs:
                    at = offset + index * _RUN
                    spans.append((places[at], places[at + _RUN - 1] + 1))
        for size in self.lengths:
            for at in range(len(folded) - size + 1):
                if folded[at : at + size] in self.short:
                    spans.append((places[at], places[at + size - 1] + 1))
        kept, done = [], -1
        for start, end in sorted(spans):
            if start > done:
                kept.append(data[max(done, 0) : start])
            done = max(done, end)
        return MASK.encode().join([*kept, data[done:]]).decode(errors="ignore") if kept else ""


def _plain_forms(secret: str | bytes) -> set[bytes]:
    if isinstance(secret, bytes):
        return {secret}
    forms = {_bytes(secret)}
    if not secret.isascii() and len(secret) <= _LARGE:
        forms |= {_bytes(secret.lower()), _bytes(secret.upper())}
    if len(secret) >= _RUN or secret.endswith("="):
        with contextlib.suppress(ValueError):  # bytes are stored as base64
            forms.add(base64.b64decode(secret, validate=True))
    return forms


def _encodings(data: bytes) -> Iterator[bytes]:
    for shift in range(3):  # it may start anywhere in base64's groups of three bytes
        encoded = base64.b64encode(bytes(shift) + data)
        yield encoded[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
        if not shift:
            yield encoded[-1024:]  # with its padding
    yield data.hex().encode()
    # Between escapes, a large value's own runs are found.
    start = data[:_LARGE]
    text = start.decode(errors="replace")
    escaped = {repr(text)[1:-1], ascii(text)[1:-1], repr(start)[2:-1], json.dumps(text)[1:-1]}
    escaped |= {html.escape(text), *(quote(start, safe) for safe in ("", "/", " "))}
    yield from map(_bytes, escaped - {text})


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _folded(data: bytes) -> bytes:
    return data.translate(None, _SEPARATORS).lower()


def _shared_runs(text: bytes, form: bytes, step: int = 1) -> set[int]:
    """Only the shorter one's runs are held in memory."""
    shorter, longer = _runs(text), _runs(form, step)
    if len(form) < len(text):
        shorter, longer = longer, shorter
    return set(shorter).intersection(longer)


def _runs(data: bytes, step: int = 1) -> Iterator[int]:
    return chain.from_iterable(_aligned_runs(data, offset) for offset in range(0, _RUN, step))


def _aligned_runs(data: bytes, offset: int) -> Sequence[int]:
    rest = memoryview(data)[offset:]
    return rest[: len(rest) - len(rest) % _RUN].cast("Q")


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in chain(value, value.values()) if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _replaced(value: Any, masked: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_replaced(item, masked) for item in value]
    if isinstance(value, dict):
        shown: dict[str, Any] = {}
        for key, item in value.items():
            name = masked[str(key)]
            shown[f"{name} {len(shown) + 1}" if name in shown else name] = _replaced(item, masked)
        return shown
    if value is None or isinstance(value, bool) or masked[str(value)] == str(value):
        return value
    return masked[str(value)]
