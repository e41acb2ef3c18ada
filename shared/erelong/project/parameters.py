"""The template's parameters, checked as CloudFormation checks them."""

import math
import re
from typing import Any

from erelong.model.errors import NotConfigured


def value_of(name: str, declared: dict[str, Any], text: str) -> str | list[str]:
    """A list's items are trimmed, and each must meet the constraints."""
    is_list = "List" in declared["Type"]
    values = [part.strip() for part in text.split(",")] if is_list else [text]
    for value in values:
        if expected := _unmet(declared, value):
            raise NotConfigured(f"{name} must be {expected}, not {value!r}.")
    return values if is_list else text


def _unmet(declared: dict[str, Any], value: str) -> str:
    allowed = [str(one) for one in declared.get("AllowedValues", [value])]
    low, high = declared.get("MinValue", -math.inf), declared.get("MaxValue", math.inf)
    if value not in allowed:
        return f"one of {', '.join(allowed)}"
    if "AllowedPattern" in declared and not re.fullmatch(declared["AllowedPattern"], value):
        return str(declared.get("ConstraintDescription", f"like {declared['AllowedPattern']}"))
    if declared["Type"] == "Number" and not (
        re.fullmatch(r"-?\d+(\.\d+)?", value) and float(low) <= float(value) <= float(high)
    ):
        return f"a number from {low} to {high}"
    return ""
