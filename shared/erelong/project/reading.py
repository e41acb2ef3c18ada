"""Reading settings from TOML. Each error names its key, which msgspec's own errors leave out."""

import tomllib
import typing
from pathlib import Path
from typing import Any

import msgspec

from erelong.model.errors import ErelongError, quoted, suggest
from erelong.project.settings import Secret, Settings, StageName, Value

TABLE = "tool.erelong"


class InvalidSetting(ErelongError, ValueError):
    """Something in `[tool.erelong]` cannot be used."""


class _Decimal(float):
    """Keeps its spelling, so that a variable set to 3.10 is not "3.1"."""

    def __init__(self, text: str) -> None:
        self.text = text


def toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"), parse_float=_Decimal)
    except (OSError, ValueError) as error:
        raise InvalidSetting(f"{path} cannot be read as TOML in UTF-8: {error}") from None


def stages(table: object) -> dict[str | None, Settings]:
    """Every stage's settings, with the main ones under None. A mistake in any is refused."""
    main = dict(_table(table, TABLE))
    changes = _table(main.pop("stages", {}), f"{TABLE}.stages")
    found: dict[str | None, Settings] = {None: _read(main, Settings, TABLE)}
    for stage, given in changes.items():
        key = f"{TABLE}.stages.{stage}"
        _read(stage, StageName, f"The name of {key}")
        own = _table(given, key)
        inherited = {name: value for name, value in main.items() if name != "stack"}
        for one, other in (("env", "secrets"), ("secrets", "env")):  # either can replace the other
            replaced = _table(own.get(other, {}), f"{key}.{other}")
            inherited[one] = {k: v for k, v in main.get(one, {}).items() if k not in replaced}
        found[stage] = _read(_merged(inherited, own), Settings, key)
    return found


def _merged(main: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Anything else is replaced, and so is a trigger's pattern."""
    if own.get("worker_only", own.get("worker-only")) is True:  # the rest was for Lambda
        return own
    merged = dict(main)
    for key, value in own.items():
        both = isinstance(value, dict) and isinstance(main.get(key), dict)
        merged[key] = _merged(main[key], value) if both and key != "pattern" else value
    return merged


def _read(value: Any, kind: Any, key: str) -> Any:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if type(None) in inner:
        return _read(value, inner[0], key)
    if origin is list:  # one item needs no brackets
        return [_read(one, inner[0], key) for one in (value if type(value) is list else [value])]
    if origin is dict:
        return {
            _read(name, inner[0], f"The name of {key}.{name}"): _read(v, inner[1], f"{key}.{name}")
            for name, v in _table(value, key).items()
        }
    if origin is None:
        return _struct(_table(value, key), kind, key)
    if kind is Value and isinstance(value, _Decimal):
        return value.text
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        # What stands in place of a secret's ARN may be the secret itself.
        given = "" if kind is Secret else f", not {quoted(value)}"
        raise InvalidSetting(f"{key} must be {inner[1].description}{given}.") from None


def _struct(table: dict[str, Any], kind: Any, key: str) -> Any:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    values = {}
    for written, value in table.items():
        if (name := written.replace("-", "_")) not in fields:
            known = [*fields, "stages"] if key == TABLE else list(fields)
            hint = suggest(name.lower(), known) or f" The settings there are {', '.join(known)}."
            raise InvalidSetting(f"{key}.{written} is not a setting.{hint}")
        values[name] = _read(value, fields[name].type, f"{key}.{written}")
    for name, field in fields.items():
        if field.required and not values.get(name):
            raise InvalidSetting(f"{key} needs {name}.")
    return kind(**values)


def _table(value: object, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidSetting(f"{key} must be a table of keys and values.")
    return value
