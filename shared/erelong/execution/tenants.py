"""A job's tenant. It is stored as SQS's message group, which is 1 to 128 ASCII characters.

A name that fits is stored as it is, and any other is encoded. A secret is stored as a digest.
"""

import base64
import contextlib
import functools
import re
import unicodedata
from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import msgspec

from erelong.execution import globalid, keys, rules, secrets
from erelong.execution.masking import Mask
from erelong.execution.spec import Spec
from erelong.model.record import Record
from erelong.util import ids

_GROUP_ID = re.compile(r"[!-~]{1,128}")
_ENCODED = re.compile(r"=\?((?:[\w-]{4})*(?:[\w-]{2}==|[\w-]{3}=)?)\?=", re.ASCII)
_DIGEST = re.compile(r"[0-9a-f]{32}")
_LONGEST = 93  # bytes of a name that still fit once they are encoded


def of(job: object, spec: Spec) -> str:
    """What to store for a new job."""
    if not spec.tenant or (value := rules.key_of(job, spec.tenant)) is None:
        return ""
    name = _name(value)
    if not name:
        return spec.digest(value)
    group, pieces = _group(name), [name]
    if not isinstance(value, str | int) or group != name:
        pieces += map(str, secrets.leaves(value))
        # A function may have taken a part of a secret, and put other text around it.
        pieces += re.findall(r"\w{4,}", name) if callable(spec.tenant) else ()
    return spec.digest(value) if _show_a_secret(pieces, job) else group


def shown(record: Record) -> str:
    """The tenant's name, or its digest if that is all there is."""
    if _DIGEST.fullmatch(record.tenant) and not record.sensitive:
        # Release 0.1.0 stored a digest for any name that did not fit. An argument may have it.
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            for value in msgspec.json.decode(record.data, type=dict[str, object]).values():
                if isinstance(value, str) and keys.digest(record.job, value) == record.tenant:
                    return value
    return decoded(record.tenant)


def decoded(group: str) -> str:
    encoded = _ENCODED.fullmatch(group)
    return base64.urlsafe_b64decode(encoded[1]).decode(errors="replace") if encoded else group


@functools.lru_cache(256)
def stored_forms(name: str, job: str) -> frozenset[str]:
    """All that the tenant of one of this class's jobs may be stored as, if it has this name."""
    texts = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    with contextlib.suppress(ValueError):
        texts |= {str(UUID(name))} if "-" in name else set()
    values = [*texts, *([int(name)] if re.fullmatch(r"-?[0-9]+", name) else [])]
    return frozenset([*map(_group, texts), *(keys.digest(job, value) for value in values)])


def _name(value: object) -> str:
    """Empty for a value that has no short form as text."""
    if isinstance(value, str | int | float | Decimal | UUID | date):
        return str(value)
    if isinstance(value, Enum):
        return _name(value.value)
    if isinstance(value, tuple | list):
        return "/".join(parts) if all(parts := list(map(_name, value))) else ""
    return globalid.to_gid(value) if globalid.locator_for(value.__class__) else ""


def _group(name: str) -> str:
    if _GROUP_ID.fullmatch(name) and not _ENCODED.fullmatch(name):
        return name
    name = unicodedata.normalize("NFC", name)
    data = name.encode(errors="backslashreplace")
    if len(data) > _LONGEST:  # the digest tells apart long names that begin alike
        start = data[: _LONGEST - 15].decode(errors="ignore")
        data = f"{start}…{ids.derived(name, length=12)}".encode()
    return f"=?{base64.urlsafe_b64encode(data).decode()}?="


def _show_a_secret(texts: list[str], job: object) -> bool:
    """A tenant's name is often a part of a field, so here even the shortest part counts."""
    values = set(secrets.leaves(secrets.values_of(job)))
    whole = [value.lower() for value in values if isinstance(value, str)]
    inside = any(text.lower() in value for text in texts for value in whole)
    return inside or Mask(values).texts(texts) != texts
