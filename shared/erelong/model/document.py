"""What the ledger stores: versioned JSON documents, each replaced whole or not at all."""

import hashlib
import zlib
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
from msgspec.structs import replace

from erelong.model import formats
from erelong.model.errors import NewerFormat
from erelong.util import ids
from erelong.util.text import to_json

# A DynamoDB partition takes 1,000 writes a second, and a job enters and leaves each lane once.
SHARDS = 32


class Lane(StrEnum):
    """A section of the ledger's one index, ordered by time."""

    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"
    DEAD = "dead"
    BLOCKED = "held"  # scheduled, until something unblocks it
    BLOCKED_DUE = "parked"  # the same, but queued: it is due, so its wait counts as lag
    BLOCKED_UNTIL = "blocked"  # scheduled, until something unblocks it or its time comes
    SUSPENDED = "suspended"  # blocked in a way that the sweeper need not recheck
    UNREPORTED = "unreported"  # dead, with the alert or the hooks still to come
    CLEANUP = "closing"  # finished, with its clean-up still to come
    WINDOWS = "windows"  # of long waits, by when their jobs are to be sent on
    LIMITS = "slots"  # concurrency limits in use
    CAUSES = "causes"  # causes of death that are being alerted
    SCHEDULES = "schedules"  # those made at run time, by their next tick
    HELD_KEYS = "held-keys"  # ordered keys that a dead job holds up
    ATTACHMENTS = "attachments"  # rows and S3 objects that must go when a job's record does

    def shard(self, number: int) -> str:
        return f"{self}#{number % SHARDS}"


class Key(NamedTuple):
    partition: str
    item: str = "-"


class Entry(NamedTuple):
    """A document as the index lists it."""

    key: Key
    position: str  # sorts by time, and is unique
    summary: Mapping[str, str]

    @property
    def at(self) -> int:
        return int(self.position[:17])


def position(at: int, key: Key | None = None) -> str:
    return f"{at:017d}" + (f"#{key.partition}#{key.item}" if key else "")


class Row(NamedTuple):
    """A document as the table holds it."""

    key: Key
    body: str
    etag: str
    shard: str = ""
    position: str = ""
    summary: Mapping[str, str] = {}
    expires_at: int = 0


class Document(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    v: int = 0
    version: int = 0  # never resets
    writer: str = ""  # random, so that no two writes have the same body
    etag: str = ""  # a digest of the stored body, and so not a part of it

    def key(self) -> Key:
        raise NotImplementedError

    def listing(self) -> tuple[Lane, int] | None:
        """Where and when the index lists this document, if it does."""
        return None

    def summary(self) -> Mapping[str, str]:
        return {}

    def expires_at(self) -> int:
        """When DynamoDB may delete this document. Zero is never."""
        return 0

    def stored(self) -> dict[str, Any]:
        """The members of its JSON. `v` is the lowest format that can handle them."""
        return {**formats.fields(msgspec.json.encode(self)), "v": 1}

    @classmethod
    def from_stored(cls, body: str) -> Self:
        return msgspec.json.decode(body, type=cls)

    def but(self, **changes: object) -> Self:
        return replace(self, **changes)


D = TypeVar("D", bound=Document)


def digest(body: str) -> str:
    return hashlib.sha256(body.encode(errors="surrogatepass")).hexdigest()[:24]


def next_version(old: Document | None, new: D) -> tuple[D, Row]:
    """`new` as the successor of `old`, and the row that stores it."""
    new = new.but(v=1, version=old.version + 1 if old else 1, writer=ids.random(12), etag="")
    stored = new.stored()
    body, key = to_json(stored), new.key()
    etag = digest(body)
    shard = place = ""
    if listing := new.listing():
        shard = listing[0].shard(zlib.crc32("".join(key).encode()))
        place = position(listing[1], key)
    row = Row(key, body, etag, shard, place, new.summary(), new.expires_at())
    return new.but(v=stored["v"], etag=etag), row


def from_row(kind: type[D], row: Row) -> D:
    # Before the fields, whose types a newer format may have changed.
    if (stamp := msgspec.json.decode(row.body, type=Document).v) > formats.LATEST:
        raise NewerFormat(f"{row.key.partition} has format {stamp}. Upgrade Erelong.")
    return kind.from_stored(row.body).but(etag=row.etag)
