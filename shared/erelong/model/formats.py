"""Format versions.

A reader takes every format up to its own. A writer stamps each document with the lowest format
that can handle it, so an older release goes on with the jobs that it understands, and leaves the
others alone rather than run them and drop their new fields.
"""

from collections.abc import Collection
from typing import Any

import msgspec

from erelong.model import bounds
from erelong.model.states import Block

LATEST = 2

HELD = Block("job")  # the one block that format 1 can handle

# A record with no other keys has format 1. That format works `kept_for` out, so may drop it.
_RECORD_1 = frozenset(
    """v version writer id job data queue state enqueued_at scheduled_for available_at blob
    sensitive max_attempts deadline context tags tenant depth foreign overlapped adopted
    fingerprint held then seat batch size fanned attempts owner started_at lease_until alone log
    first_started_at errors rule_attempts snoozes progress suspect cancelling booked unknown_since
    bounces sweeps sweep_at result finished_at loose_ends deleted alert alerted hook_tries
    hook_owner hook_until reported redriven_at kept_for""".split()  # noqa: SIM905
)

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def fields(body: bytes | str) -> dict[str, Any]:
    """A JSON object's members, each still as JSON."""
    return _FIELDS.decode(body)


def record_to_stored(stored: dict[str, Any]) -> dict[str, Any]:
    """The features' fields are stored beside the record's own."""
    if extra := stored.pop("extra", None):
        stored.update(fields(extra))
    if "blocked" in stored and msgspec.json.decode(stored["blocked"], type=Block) == HELD:
        del stored["blocked"]
        stored["held"] = True
    stored["v"] = 1 if _RECORD_1.issuperset(stored) else 2
    return stored


def record_from_stored(body: str, own: Collection[str]) -> dict[str, Any]:
    """The record's fields that decoding it misses: `extra`, and those that format 1 lacked."""
    stored = fields(body)
    if not (extra := {name: msgspec.json.decode(stored[name]) for name in stored.keys() - own}):
        return {}
    found: dict[str, Any] = {"extra": extra}
    limit = extra.pop("slots", "")
    if extra.pop("parked", False):
        found["blocked"] = Block("concurrency", limit)
    if extra.pop("held", False):
        found["blocked"] = HELD
    awaited = extra.get("seat", [])[3:] == [True]
    if "finished_at" in stored and (awaited or bytes(stored["job"]) == b'"erelong.Batch"'):
        found["kept_for"] = bounds.LONG_RETENTION
    return found
