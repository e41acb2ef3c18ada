"""A job's arguments from `name=value` words, typed by the job's schema."""

from collections.abc import Sequence
from typing import Any

from erelong.admin.jobs import Json
from erelong.cli import job_files
from erelong.model.errors import InvalidJob, quoted


def parse(words: Sequence[str], schemas: dict[str, Json]) -> Json:
    """A field that takes text gets it as typed. Others, and `name:=value`, read it as JSON."""
    data = {}
    for word in words:
        left, equals, text = word.partition("=")
        name = left.removesuffix(":")
        if not equals:
            raise InvalidJob(f"Write an argument as name=value, not {quoted(word)}.")
        if name in data:
            raise InvalidJob(f"The argument {quoted(name)} is given twice.")
        as_text = name == left and _takes(schemas.get(name, {}), text)
        data[name] = text if as_text else _value(name, text)
    return data


def _takes(schema: Json, text: str) -> bool:
    if "anyOf" in schema:
        return any(_takes(arm, text) for arm in schema["anyOf"])
    if "enum" in schema:  # other text is passed on, so the error lists the choices
        return text in schema["enum"] or all(isinstance(one, str) for one in schema["enum"])
    return "string" in schema.get("type", "string")


def _value(name: str, text: str) -> Any:
    try:
        return job_files.DECODER.decode({"True": "true", "False": "false"}.get(text, text))
    except job_files.UNREADABLE:
        raise InvalidJob(
            f"The value of {quoted(name)} must be JSON, such as 5, true or [1, 2]."
        ) from None
