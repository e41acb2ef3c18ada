"""The ledger's record of one job. It alone says what happens to the job next."""

from collections.abc import Mapping

import msgspec

from erelong.model import bounds
from erelong.model.document import Document, Key, Lane
from erelong.model.failure import Failure
from erelong.model.states import FINISHED, State
from erelong.util import ids

NO_DATA = msgspec.Raw(b"{}")
NO_RESULT = msgspec.Raw(b"null")
BUILT_IN = "erelong."  # the prefix of built-in jobs' names
GATE = "erelong.Batch"  # the records that mark a batch's start and its end. They never run
UNREADABLE = "(unreadable)"  # the name given to a message that is not a job


def is_record(key: Key) -> bool:
    """Every other kind of document has a colon in its partition, or an item of its own."""
    return key == Key(key.partition) and ids.is_valid(key.partition)


class Seat(msgspec.Struct, frozen=True, array_like=True):
    """A job's place in a batch."""

    batch: str
    index: int
    size: int
    awaited: bool = False  # a callback may read its record, long after it has finished


class Record(Document, frozen=True, kw_only=True):
    id: str
    job: str
    data: msgspec.Raw
    queue: str
    state: State
    enqueued_at: int
    scheduled_for: int  # when it was first due
    available_at: int  # when it is next due

    # Fixed at enqueue
    blob: str = ""  # the S3 key of arguments too large for `data`
    sensitive: tuple[str, ...] = ()  # the fields to mask
    max_attempts: int = 0  # zero until a foreign job meets its class
    deadline: int = 0
    context: dict[str, object] = {}
    tags: tuple[str, ...] = ()
    tenant: str = ""
    depth: int = 0  # how many jobs, each enqueueing the next, led to this one
    foreign: bool = False  # the data was written by another program
    overlapped: bool = False  # its first message may arrive before it is stored
    adopted: bool = False  # a second enqueue matched it, so the first may not withdraw it
    fingerprint: str = ""  # of the HTTP request that gave its idempotency key

    # Chains and batches
    held: bool = False  # waits for another job to release it
    then: str = ""  # the job that this one's success releases
    seat: Seat | None = None
    batch: str = ""  # the batch that this job is a callback or a gate of
    size: int = 0  # a gate's: how many members the batch has
    fanned: int = 0  # a gate's: how many of them it has released or cancelled

    # The latest attempt
    attempts: int = 0
    owner: str = ""  # the token of its claim
    started_at: int = 0
    lease_until: int = 0  # it may be running until then
    alone: bool = False  # no other job shared its process
    log: str = ""

    # What earlier attempts left
    first_started_at: int = 0  # zero until there is a second attempt
    errors: tuple[Failure, ...] = ()
    rule_attempts: dict[str, int] = {}  # failures for each `retry_on` rule
    snoozes: int = 0
    progress: dict[str, object] = {}  # a resumable job's steps and cursors
    suspect: bool = False  # was running when a process died, so now runs alone

    # Waiting
    cancelling: bool = False
    slots: str = ""  # the concurrency limit that it waits for a slot of
    parked: bool = False
    booked: str = ""  # the rate limit that has set `available_at` aside for it
    unknown_since: int = 0
    bounces: int = 0
    sweeps: int = 0
    sweep_at: int = 0  # the sweeper leaves it alone until then

    # The end
    result: msgspec.Raw = NO_RESULT
    finished_at: int = 0
    loose_ends: bool = False  # finished, but its blob, tags, slot or successors are not seen to
    deleted: bool = False  # a tombstone
    alert: bool = True
    alerted: bool = False
    hook_tries: int = 0
    hook_owner: str = ""  # the token of whoever is running the `failed` hooks
    hook_until: int = 0
    reported: bool = False
    redriven_at: tuple[int, ...] = ()

    def key(self) -> Key:
        return Key(self.id)

    @property
    def due_at(self) -> int:
        """The earliest time for an attempt. A timed-out one may outlive its outcome."""
        return max(self.available_at, self.lease_until)

    @property
    def outcome_unknown(self) -> bool:
        return bool(self.errors) and self.errors[-1].outcome_unknown

    @property
    def withdrawn(self) -> bool:
        """The tombstone of an enqueue that failed."""
        return self.deleted and not self.job

    @property
    def fits_a_message(self) -> bool:
        """Whether a message may create it. Anyone who can send one gets no extra powers by it."""
        in_a_flow = self.held, self.then, self.seat, self.batch
        powers = *in_a_flow, self.blob, self.slots, self.booked, self.tags
        plain = not (any(powers) or self.job.startswith(BUILT_IN) or self.finished_at)
        return plain and len(self.data) <= bounds.INLINE_ARGUMENT_BYTES

    def stopped(self, now: int) -> bool:
        """Cancelled, with no timed-out attempt that may still be running."""
        return self.state is State.CANCELLED and self.lease_until <= now

    def listing(self) -> tuple[Lane, int] | None:
        if self.loose_ends:
            return Lane.CLOSING, max(self.finished_at, self.sweep_at)
        if self.deleted:
            return None
        if self.state is State.DEAD and not self.reported:
            return Lane.UNREPORTED, max(self.finished_at, self.sweep_at)
        if self.finished_at:
            return Lane(self.state), self.finished_at
        lane = Lane.HELD if self.held else Lane.PARKED if self.parked else Lane(self.state)
        return lane, max(self.due_at, self.sweep_at)

    def summary(self) -> Mapping[str, str]:
        summary = {"job": self.job, "queue": self.queue}
        if self.errors:
            summary["error"] = self.errors[-1].type
        if self.tenant:
            summary["tenant"] = self.tenant
        return summary

    def expires_at(self) -> int:
        if self.state not in FINISHED or self.loose_ends:
            return 0
        for_callbacks = self.job == GATE or (self.seat and self.seat.awaited)
        return self.finished_at + (bounds.LONG_RETENTION if for_callbacks else bounds.RETENTION)
