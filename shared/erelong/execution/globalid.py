"""Application objects as arguments: `gid://app/Model/id` in the message, loaded fresh to run."""

import base64
import hmac
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import msgspec

from erelong.model import checks
from erelong.model.errors import (
    ErelongError,
    InvalidDefinition,
    InvalidJob,
    NotConfigured,
    RecordNotFound,
)
from erelong.util import clock

T = TypeVar("T")
Id = str | tuple[str, ...]  # a composite key has a text for each part

_GID = re.compile(r"gid://([^/]+)/([^/?#]+)/([^?#]*)(?:[?#].*)?")  # parameters are ignored


class InvalidSignature(ErelongError, ValueError):
    """A signed id is forged, expired or meant for another purpose."""


@dataclass(frozen=True)
class Locator:
    model: type
    name: str
    app: str
    find: Callable[[Any], object]
    identify: Callable[[Any], object]


_by_model: dict[type, Locator] = {}
_by_name: dict[tuple[str, str], Locator] = {}


def register_locator(
    model: type[T],
    find: Callable[[str], T | None] | Callable[[tuple[str, ...]], T | None],
    *,
    identify: Callable[[T], object] = attrgetter("id"),
    name: str | None = None,
    app: str = "app",
) -> None:
    """Let jobs take instances of `model`. `find` gets the id as text, and returns None if gone."""
    if not (isinstance(app, str) and app):
        raise InvalidDefinition(f"app must be a name, such as 'shop', not {app!r}.")
    locator = Locator(model, name or model.__name__, app, find, identify)
    known = _by_name.get((app, locator.name), locator).model
    if (known.__module__, known.__qualname__) != (model.__module__, model.__qualname__):
        raise InvalidDefinition(
            f"The GlobalID name {locator.name!r} belongs to {known.__module__}."
            f"{known.__qualname__}. Give one of the two models another with name=."
        )
    _by_model[model] = _by_name[app, locator.name] = locator


def locator_for(model: type) -> Locator | None:
    return next((_by_model[base] for base in model.__mro__ if base in _by_model), None)


def to_gid(record: object) -> str:
    locator = locator_for(record.__class__)  # not type(): Django's request.user is a lazy proxy
    if locator is None:
        raise InvalidJob(f"{type(record).__name__} has no locator. See register_locator().")
    key = locator.identify(record)
    parts = key if isinstance(key, tuple | list) else [key]
    if not parts or any(part is None or str(part) == "" for part in parts):
        raise InvalidJob(f"this {locator.name} has no id yet. Save it first.")
    path = "/".join(quote_plus(str(part)) for part in parts)
    return f"gid://{quote(locator.app, safe='')}/{quote(locator.name, safe=':')}/{path}"


def parse(gid: str) -> tuple[Locator, Id]:
    found = _GID.fullmatch(gid)
    if not (found and (parts := [unquote_plus(part) for part in found[3].split("/") if part])):
        raise InvalidJob("expected a GlobalID, such as gid://app/User/7.")
    app, name = found[1], unquote(found[2])
    if locator := _by_name.get((app, name)) or _by_name.get((unquote(app), name)):
        return locator, parts[0] if len(parts) == 1 else tuple(parts)
    raise InvalidJob("the GlobalID names a model that has no locator.")


def locate(gid: str) -> object:
    locator, key = parse(gid)
    record = locator.find(key)
    if record is None:
        raise RecordNotFound(f"The {locator.name} that the job was given does not exist.")
    return record


def to_signed_gid(
    record: object,
    *,
    purpose: str = "default",
    expires_in: clock.Duration | None = 30 * 86_400,
    secret: str | None = None,
) -> str:
    """A URL-safe token for `record` that cannot be altered. It is signed, not encrypted."""
    expiry = None if expires_in is None else clock.now() + checks.wait("expires_in", expires_in)
    claims = _base64(msgspec.json.encode([to_gid(record), purpose, expiry]))
    return f"{claims}.{_signature(claims, secret)}"


def locate_signed(token: str, *, purpose: str = "default", secret: str | None = None) -> object:
    if not isinstance(token, str):
        raise InvalidSignature(f"A signed id is a string, not {type(token).__name__}.")
    claims, _, signature = token.strip().partition(".")
    if not token.isascii() or not hmac.compare_digest(signature, _signature(claims, secret)):
        raise InvalidSignature("The signed id was altered, or signed with another secret.")
    gid, signed_for, expiry = msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="))
    if signed_for != purpose:
        raise InvalidSignature(f"The signed id is for {signed_for!r}, not {purpose!r}.")
    if expiry is not None and clock.now() >= expiry:
        raise InvalidSignature("The signed id has expired.")
    return locate(gid)


def _signature(claims: str, secret: str | None) -> str:
    secret = secret or os.environ.get("ERELONG_SIGNING_SECRET")
    if not secret:
        raise NotConfigured("Signed ids need a secret: pass secret= or set ERELONG_SIGNING_SECRET.")
    return _base64(hmac.digest(secret.encode(), claims.encode(), "sha256"))


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
