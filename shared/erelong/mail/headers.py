"""Writing a header so that it reads back as it was given.

Python's own folding turns a long URL or message id into encoded words, which mail programs do not
decode there, and can drop the quotes around a name. So each spelling is checked before it is used.
"""

import re
from collections.abc import Iterator
from email import policy
from email.header import Header
from email.headerregistry import Address, AddressHeader, Group, UnstructuredHeader
from typing import Any

from erelong.model.errors import InvalidJob, quoted

MAX_LINE = 998  # RFC 5322

_LINE_BREAK = re.compile(r"\r?\n(?=[ \t])")
_LEGAL = re.compile(r"[!-9;-~]+:[\t -~]*(\r\n[\t ][\t -~]+)*")
# Programs read what these headers hold in angle brackets, so that part cannot be encoded.
_HAS_TOKENS = re.compile(r"list-.*|.*-id|references|in-reply-to|return-path|.*-to", re.IGNORECASE)


def parse(name: str, value: Any) -> Any:
    """A header object. A parsed message, or a `MIMEText`, holds its headers as text instead."""
    # Given a list of strings, Python leaves them in `addresses` unparsed.
    unparsed = any(isinstance(one, str) for one in getattr(value, "addresses", ()))
    if hasattr(value, "name") and not unparsed:
        return value
    text = _LINE_BREAK.sub("", _text(name, value)).strip(" \t")
    if "\r" in text or "\n" in text:
        raise InvalidJob(f"The header {quoted(name)} has a line break in it.")
    try:
        return policy.default.header_factory(name, text)
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        raise InvalidJob(f"The header {quoted(name)} is malformed.") from None


def write(name: str, value: Any) -> str:
    """The header's lines, in ASCII, with no line end after the last."""
    header = parse(name, value)
    if not hasattr(value, "name"):
        as_given = _LINE_BREAK.sub("\r\n", f"{name}: {_text(name, value).lstrip(' ')}")
        if _is_legal(as_given):
            return as_given
    has_tokens = _HAS_TOKENS.fullmatch(name) and not isinstance(header, AddressHeader)
    tokens = re.findall(r"<[^<>\s]+>", header) if has_tokens else []
    for spelling in _spellings(name, header):
        lines = _wrapped(spelling.removesuffix("\r\n"))
        if (
            _is_legal(lines)
            and all(token in lines for token in tokens)
            and _meaning(parse(name, lines.partition(":")[2])) == _meaning(header)
        ):
            return lines
    if header.defects and header.isascii():
        raise InvalidJob(f"The header {quoted(name)} is malformed: {header.defects[0]}.")
    raise InvalidJob(
        f"The header {quoted(name)} cannot be sent unchanged. Addresses, URLs and ids must be in "
        f"ASCII, and fit on a line of {MAX_LINE} characters."
    )


def _text(name: str, value: object) -> str:
    text = value.encode() if isinstance(value, Header) else str(value)
    try:
        return text.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise InvalidJob(f"The header {quoted(name)} has bytes that are not UTF-8.") from None


def _spellings(name: str, header: Any) -> Iterator[str]:
    """Ways to write the header, the plainest first."""
    is_text = isinstance(header, UnstructuredHeader)
    if is_text:
        yield f"{name}: {header}"
    elif header.isascii() or hasattr(header, "params"):
        yield header.fold(policy=policy.SMTP.clone(max_line_length=None))
    if isinstance(header, AddressHeader):
        yield f"{name}: " + ",\r\n ".join(map(_group, header.groups))
        return
    if is_text and not _HAS_TOKENS.fullmatch(name):
        yield f"{name}: {_encoded(header, name)}"
    yield header.fold(policy=policy.SMTP)
    yield header.fold(policy=policy.SMTP.clone(max_line_length=MAX_LINE))


def _group(group: Group) -> str:
    members = ",\r\n ".join(map(_mailbox, group.addresses))
    name = group.display_name
    if name is None:
        return members
    label = str(Group(name)).removesuffix(":;") if name.isascii() else f"{_phrase(name)} "
    return f"{label}: {members};"


def _mailbox(address: Address) -> str:
    name = address.display_name
    return str(address) if name.isascii() else f"{_phrase(name)} <{address.addr_spec}>"


def _phrase(name: str) -> str:
    """One encoded word, even a long one: readers differ on whether two have a space between."""
    return Header(name, "utf-8").encode(maxlinelen=MAX_LINE, linesep="\r\n")


def _encoded(text: str, name: str) -> str:
    return Header(str(text), "utf-8", header_name=name).encode(maxlinelen=76, linesep="\r\n")


def _wrapped(lines: str) -> str:
    """Break only a line that is too long to send, and only at a space."""
    wrapped = []
    for line in lines.split("\r\n"):
        start = 0
        while len(line) - start > MAX_LINE:
            end = line.rfind(" ", start + 1, start + MAX_LINE + 1)
            if end < 0:
                break
            wrapped.append(line[start:end])
            start = end
        wrapped.append(line[start:])
    return "\r\n".join(wrapped)


def _is_legal(lines: str) -> bool:
    return max(map(len, lines.split("\r\n"))) <= MAX_LINE and bool(_LEGAL.fullmatch(lines))


def _meaning(header: Any) -> object:
    if isinstance(header, AddressHeader):
        return header.groups
    if hasattr(header, "params"):
        return header.partition(";")[0].strip(), dict(header.params)
    return header.strip(" \t")
