"""Making text inert in a chat.

Each chat has its own escapes, and a webhook's reader is unknown. So the characters that act are
replaced by ones that look like them and act nowhere.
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
