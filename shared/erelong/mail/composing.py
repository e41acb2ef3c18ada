"""Turning a message into the bytes and recipients that SES takes, or refusing it."""

import base64
import copy
import re
from email import errors, policy
from email.message import Message
from typing import Any

from erelong.mail import headers
from erelong.model import bounds
from erelong.model.errors import InvalidJob, quoted

# SES's limits
_MAX_BYTES = 10 * bounds.MIB
_MAX_RECIPIENTS = 50

_RECIPIENTS = ("To", "Cc", "Bcc")
_RESENT = ("Resent-To", "Resent-Cc", "Resent-Bcc")
_OTHER_ADDRESSES = (
    "Sender",
    "Reply-To",
    "Return-Path",
    "Resent-From",
    "Resent-Sender",
    "Disposition-Notification-To",
)
_MISREAD = (
    errors.MissingHeaderBodySeparatorDefect,
    errors.NoBoundaryInMultipartDefect,
    errors.StartBoundaryNotFoundDefect,
)
_NOT_7BIT = re.compile(rb"[\x00\x80-\xff]|\r(?!\n)|^[^\r\n]{%d}" % (headers.MAX_LINE + 1), re.M)


class _Policy(policy.EmailPolicy):
    def fold_binary(self, name: str, value: Any) -> bytes:
        return f"{headers.write(name, value)}\r\n".encode()


def compose(message: Message, sender: str) -> tuple[bytes, list[str]]:
    """`sender` is the one address that mail may come from, or empty if any will do."""
    if not isinstance(message, Message):
        raise InvalidJob(f"Expected an email.message.EmailMessage, not {type(message).__name__}.")
    for defect in message.defects:
        if isinstance(defect, _MISREAD):
            raise InvalidJob(f"The message is malformed, so part of it was not read: {defect!r}.")
    message = copy.deepcopy(message)
    if "From" not in message:
        message["From"] = sender or "test@example.com"
    authors = _addresses(message, "From")
    if sender and authors != [sender]:
        raise InvalidJob(
            f"From must be the stack's MailSender, {sender}: {quoted(', '.join(authors))}."
        )
    _addresses(message, *_OTHER_ADDRESSES)
    recipients = _recipients(message)
    del message["Bcc"], message["Resent-Bcc"]
    _merge_repeats(message)
    try:
        if _encode_bodies(message) and "MIME-Version" not in message:
            message["MIME-Version"] = "1.0"
        raw = message.as_bytes(policy=_Policy(linesep="\r\n"))
    except (UnicodeError, LookupError) as error:
        raise InvalidJob(f"The message's text does not fit its charset: {error}.") from None
    if len(raw) > _MAX_BYTES:
        raise InvalidJob(f"The message takes {len(raw):,} bytes, and SES allows {_MAX_BYTES:,}.")
    return raw, recipients


def _recipients(message: Message) -> list[str]:
    """As in `smtplib`, a resent message goes to its new recipients and not to its first ones."""
    resent = len(_values(message, "Resent-Date"))
    if resent > 1 or (not resent and any(name in message for name in _RESENT)):
        raise InvalidJob(
            "It is not clear who the message is for. Give it one Resent-Date to send it to "
            "Resent-To, or remove the Resent- headers to send it to To."
        )
    names = _RESENT if resent else _RECIPIENTS
    found = list(dict.fromkeys(_addresses(message, *names)))
    if not 1 <= len(found) <= _MAX_RECIPIENTS:
        raise InvalidJob(
            "{}, {} and {} need 1 to {} addresses, not {}.".format(
                *names, _MAX_RECIPIENTS, len(found)
            )
        )
    return found


def _values(message: Message, name: str) -> list[Any]:
    return [value for key, value in message.raw_items() if key.lower() == name.lower()]


def _addresses(message: Message, *names: str) -> list[str]:
    found = []
    for name, value in [(key, one) for key in names for one in _values(message, key)]:
        header = headers.parse(name, value)
        if name == "Return-Path" and header == "<>":  # asks for no bounces
            continue
        if not hasattr(header, "addresses"):  # Python takes some of these for plain text
            header = headers.parse("To", str(header))
        for address in header.addresses:
            if not (address.username and address.domain and address.addr_spec.isascii()):
                raise InvalidJob(
                    f"{name} has {quoted(address.addr_spec)}, which SES cannot send to. An address "
                    "is name@domain in ASCII, with an international domain in Punycode."
                )
            found.append(address.addr_spec)
        # Python keeps the addresses that it could read, and notes the rest only as a defect.
        for defect in header.defects:
            if not isinstance(defect, errors.ObsoleteHeaderDefect):
                raise InvalidJob(
                    f"{name} cannot be read in full ({defect}). Put commas between addresses, "
                    "and double quotes around a name that has punctuation."
                )
    return found


def _merge_repeats(message: Message) -> None:
    """SES rejects a second copy of a header that may appear only once.

    A list in an obsolete form, such as one with a stray comma, is also written afresh.
    """
    for name in ("To", "Cc", "Reply-To"):
        found = [headers.parse(name, value) for value in _values(message, name)]
        if len(found) > 1 or any(header.defects for header in found):
            groups = [group for header in found for group in header.groups]
            groups = [group for group in groups if group.addresses or group.display_name]
            del message[name]
            message.set_raw(name, policy.default.header_factory(name, groups))
    for name in ("From", "Sender", "Subject", "Date", "Message-ID", "Content-Type"):
        if len(_values(message, name)) > 1:
            raise InvalidJob(f"The message has more than one {name} header.")


def _encode_bodies(part: Message) -> bool:
    """Put in base64 each body that mail servers could alter. Returns whether there was one."""
    payload: Any = part.get_payload()
    if isinstance(payload, list):
        signed = part.get_content_type() == "multipart/signed"  # any change breaks the signature
        return not signed and sum(map(_encode_bodies, payload)) > 0
    if not payload:
        return False
    data: Any = part.get_payload(decode=True)
    encoding = str(part.get("Content-Transfer-Encoding", "")).strip().lower()
    if encoding in ("base64", "quoted-printable"):
        if payload.isascii() and not _NOT_7BIT.search(payload.encode()):
            return False
    elif not payload.isascii() and data == payload.encode("raw-unicode-escape"):
        # The body was given as a string, and has not been encoded yet.
        if not part.get_content_charset():
            part.set_param("charset", "utf-8")
        data = payload.encode(part.get_content_charset("utf-8"))
    elif encoding != "binary" and not _NOT_7BIT.search(data):
        return False
    part.set_payload(base64.encodebytes(data).decode())
    del part["Content-Transfer-Encoding"]
    part["Content-Transfer-Encoding"] = "base64"
    return True
