"""Reading jobs from a JSON or JSON Lines file."""

import json
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from erelong.model.errors import InvalidJob

_SPACE = re.compile(r"[\s\ufeff]*")  # joined files can have byte order marks inside


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_no_constant)
UNREADABLE = (ValueError, RecursionError, ArithmeticError)


def read(path: Path) -> Iterator[tuple[str, Any]]:
    """Each job with its place in the file, for error messages. `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        text = (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode()
    except OSError as error:
        raise InvalidJob(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidJob(
            f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8."
        ) from None
    for line, value in _values(re.sub(r"\r\n?", "\n", text), name):
        if isinstance(value, list):
            yield from ((f"{name}, job {number}", job) for number, job in enumerate(value, 1))
        else:
            yield f"{name}, line {line}", value


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Read consecutive JSON values, which covers both JSON and JSON Lines."""
    line, counted, end = 1, 0, 0
    while (start := _after_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = DECODER.raw_decode(text, start)
        except UNREADABLE as error:
            problem = str(error).partition(" (char ")[0]
            place = f"{name}, line {line}"
            raise InvalidJob(f"{place}: what starts here is not valid JSON. {problem}.") from None
        yield line, value


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
