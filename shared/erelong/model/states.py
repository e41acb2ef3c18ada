"""A job's states. docs/architecture.md draws them."""

from enum import StrEnum

import msgspec


class State(StrEnum):
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"
    DEAD = "dead"


WAITING = frozenset({State.SCHEDULED, State.QUEUED, State.RETRYING})
FINISHED = frozenset({State.SUCCEEDED, State.DISCARDED, State.CANCELLED})


class Block(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a job waits for, other than its own delay or back-off."""

    kind: str  # names the feature that blocked the job, and that will unblock it
    key: str = ""  # which limit, signal or the like
    until: int = 0  # the job goes on at this time, if nothing has unblocked it. Zero is never
    rule: str = ""  # the class's option as it was, so that the feature can tell when it has changed
    since: int = 0  # when a suspended job began to wait
    rechecked: bool = True  # False if only `until`, or a write to this record, can end the wait
