"""The ledger's record of one job. It alone says what happens to the job next."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

from erelong.model import bounds, formats
from erelong.model.document import Document, Key, Lane
from erelong.model.failure import Failure
from erelong.model.states import FINISHED, WAITING, Block, State
from erelong.util import ids

NO_DATA = msgspec.Raw(b"{}")
NO_RESULT = msgspec.Raw(b"null")
BUILT_IN = "erelong."  # the prefix of built-in jobs' names
UNREADABLE = "(unreadable)"  # the name given to a message that is not a job

# The bucket's areas. Whoever may read a record may read the objects that are kept with it.
KEPT_OBJECTS = "arguments/kept/"
LARGE_OBJECTS = "arguments/large/"  # arguments that go when their job has finished

WorkDone = tuple[int | float, int | float | None]  # how much, and of how much

# All that a message may set. Anyone who can send one gets no other powers by it.
_SET_BY_A_MESSAGE = (
    *("v", "version", "writer", "etag", "id", "job", "data", "queue", "enqueued_at"),
    *("scheduled_for", "available_at", "sensitive", "max_attempts", "deadline", "context"),
    *("tenant", "depth", "overlapped", "alert"),
)


def job_of_object(key: str) -> str:
    """The id in an object's key. Keys of format 1 have none."""
    return key.split("/")[-2] if key.startswith((KEPT_OBJECTS, LARGE_OBJECTS)) else ""


def is_record(key: Key) -> bool:
    """Every other kind of document has a colon in its partition, or an item of its own."""
    return key == Key(key.partition) and ids.is_valid(key.partition)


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
    blob: str = ""  # the S3 key of arguments that are not in `data`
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

    # The latest attempt
    attempts: int = 0
    owner: str = ""  # the token of its claim
    started_at: int = 0
    lease_until: int = 0  # it may be running until then
    alone: bool = False  # no other job shared its process
    log: str = ""
    work_done: WorkDone | None = None  # what `report_progress` was last told, by any attempt

    # What earlier attempts left
    first_started_at: int = 0  # zero until there is a second attempt
    errors: tuple[Failure, ...] = ()
    rule_attempts: dict[str, int] = {}  # failures for each `retry_on` rule
    snoozes: int = 0
    progress: dict[str, object] = {}  # a durable job's cursors and, in format 1, its steps
    suspended: bool = False  # an attempt has ended in order to wait
    attached: bool = False  # it has rows or S3 objects that must go at once if it is deleted
    suspect: bool = False  # was running when a process died, so now runs alone

    # Waiting
    blocked: Block | None = None  # it stays on a job that is cancelled while it is blocked
    cancelling: bool = False
    unknown_since: int = 0
    bounces: int = 0
    sweeps: int = 0
    sweep_at: int = 0  # the sweeper leaves it alone until then

    # The end
    result: msgspec.Raw = NO_RESULT
    result_blob: str = ""  # the S3 key of a result that is not in `result`
    result_error: str = ""  # why what the job returned could not be kept
    result_pair: bool = False  # the result is [plain JSON, the JSON that keeps its type]
    finished_at: int = 0
    needs_cleanup: bool = msgspec.field(default=False, name="loose_ends")
    kept_for: int = 0  # how long the finished record lasts, if that is not the usual time
    deleted: bool = False  # a tombstone
    erased: bool = False  # no write may put data in it again. See `transitions.erased`
    alert: bool = True
    alerted: bool = False
    hook_tries: int = 0
    hook_owner: str = ""  # the token of whoever is running the `failed` hooks
    hook_until: int = 0
    reported: bool = False
    redriven_at: tuple[int, ...] = ()

    extra: dict[str, Any] = {}  # the features' fields. Each reads its own through an `Extension`

    def key(self) -> Key:
        return Key(self.id)

    @property
    def due_at(self) -> int:
        """The earliest time for an attempt. A timed-out one may outlive its outcome."""
        return max(self.available_at, self.lease_until)

    @property
    def waits_for(self) -> Block | None:
        """What the job is blocked by, unless it has ended."""
        return self.blocked if self.state in WAITING else None

    @property
    def outcome_unknown(self) -> bool:
        return bool(self.errors) and self.errors[-1].outcome_unknown

    @property
    def withdrawn(self) -> bool:
        """The tombstone of an enqueue that failed."""
        return self.deleted and not self.job

    @property
    def keeps_blob(self) -> bool:
        """Whether its arguments are in S3, and stay there for as long as the record lasts."""
        return self.blob.startswith(KEPT_OBJECTS) and not self.deleted

    @property
    def needed_objects(self) -> list[str]:
        arguments = self.blob if self.keeps_blob or self.state not in FINISHED else ""
        return [] if self.deleted else list(filter(None, (arguments, self.result_blob)))

    @property
    def fits_a_message(self) -> bool:
        """Whether a message may create it."""
        allowed = {name: getattr(self, name) for name in _SET_BY_A_MESSAGE}
        if job_of_object(self.blob) == self.id:  # and never another job's arguments
            allowed["blob"] = self.blob
        plain = self == Record(state=State.QUEUED, **allowed) and not self.job.startswith(BUILT_IN)
        return plain and len(self.data) <= bounds.INLINE_ARGUMENT_BYTES

    def stopped(self, now: int) -> bool:
        """Cancelled, with no timed-out attempt that may still be running."""
        return self.state is State.CANCELLED and self.lease_until <= now

    def listing(self) -> tuple[Lane, int] | None:
        if self.needs_cleanup:
            return Lane.CLEANUP, max(self.finished_at, self.sweep_at)
        if self.deleted:
            return None
        if self.state is State.DEAD and not self.reported:
            return Lane.UNREPORTED, max(self.finished_at, self.sweep_at)
        if self.finished_at:
            return Lane(self.state), self.finished_at
        lane, at = Lane(self.state), max(self.due_at, self.sweep_at)
        if self.blocked and not self.blocked.rechecked:  # with no end, it is never overdue
            return Lane.SUSPENDED, at if self.blocked.until else at + bounds.MAX_WAIT
        if self.blocked:
            lane = Lane.BLOCKED_DUE if self.state is State.QUEUED else Lane.BLOCKED
            lane = Lane.BLOCKED_UNTIL if self.blocked.until else lane
        return lane, at

    def summary(self) -> Mapping[str, str]:
        summary = {"job": self.job, "queue": self.queue}
        if self.errors:
            summary["error"] = self.errors[-1].type
        if self.tenant:
            summary["tenant"] = self.tenant
        return summary

    def retained_for(self, retention: int) -> Self:
        """With a stack's own retention, if it has finished and nothing needs it for longer."""
        if self.state not in FINISHED:
            return self
        # A message from another program carries its job, so only the record stops a second run.
        # A withdrawn one holds no data, and tells the sweeper that the rest of its flow must go.
        needed = bounds.RETENTION if self.foreign or self.withdrawn else 0
        return self.but(kept_for=max(self.kept_for, retention, needed))

    def expires_at(self) -> int:
        if self.state not in FINISHED or self.needs_cleanup:
            return 0
        return self.finished_at + (self.kept_for or bounds.RETENTION)

    def stored(self) -> dict[str, Any]:
        return formats.record_to_stored(super().stored())

    @classmethod
    def from_stored(cls, body: str) -> Self:
        record = super().from_stored(body)
        missed = formats.record_from_stored(body, cls.__struct_encode_fields__)
        return record.but(**missed) if missed else record


class Extension(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields that one feature keeps in a job's record. Each needs a default.

    A job that has any gets a clean-up when it finishes, unless their stored names begin with an
    underscore. Those are only data, and go when the job is deleted.
    """

    @classmethod
    def of(cls, record: Record) -> Self:
        return msgspec.convert(record.extra, cls)

    def but(self, **changes: object) -> Self:
        return msgspec.structs.replace(self, **changes)

    def on(self, record: Record) -> Record:
        """The record with these in place of the feature's earlier fields."""
        others = {k: v for k, v in record.extra.items() if k not in self.__struct_encode_fields__}
        return record.but(extra={**others, **msgspec.json.decode(msgspec.json.encode(self))})
