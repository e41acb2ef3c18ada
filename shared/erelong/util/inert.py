"""Stopping a chat from reading text as markup or as a mention.

Each chat has its own escapes, and a webhook's reader is unknown. So each special character is
replaced by one that looks like it and has no special meaning anywhere.
"""

import re

_MENTION = re.compile(r"<(?=[!@#])|(?<![\w.])@|@(?=everyone|here|channel|all|room)")
_MARKUP = re.compile(r"[<>*`~|\[\]]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|:(?=//|[a-z_+-]+:)")
_LOOKALIKES = dict(zip("<>@*`~|[]&_:", "‹›＠∗ˋ∼∣［］＆＿꞉", strict=True))  # noqa: RUF001


def without_mentions(text: str) -> str:
    return _MENTION.sub(_lookalike, text)


def without_markup(text: str) -> str:
    return _MARKUP.sub(_lookalike, without_mentions(text))


def _lookalike(match: re.Match[str]) -> str:
    return _LOOKALIKES[match[0]]
