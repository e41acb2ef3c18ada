"""What the engine needs from AWS. `aws` provides it, and `memory` does for the test adapter.

Every method raises `ServiceError` when the service fails.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from erelong.model import bounds
from erelong.model.document import Entry, Key, Row
from erelong.model.errors import ServiceError


class Conflict(Exception):
    """The row was not the one expected."""

    def __init__(self, current: Row | None) -> None:
        self.current = current


class Outgoing(NamedTuple):
    body: str
    delay: int = 0  # seconds
    tenant: str = ""


class Delivery(NamedTuple):
    """A message as SQS hands it over."""

    message_id: str
    body: str
    queue: str | None  # None is the dead-letter queue
    receipt: str = ""
    origin: str | None = None  # for a dead letter, the queue that gave up on it
    sent_at: int = 0  # no earlier than SQS took it. Zero if that is not known


class Alert(NamedTuple):
    title: str
    text: str
    job: str
    queue: str


class Table(Protocol):
    def get(self, key: Key) -> Row | None:
        """A strongly consistent read."""

    def get_many(self, keys: Sequence[Key]) -> list[Row]:
        """Those of the rows that exist, in any order, strongly consistent."""

    def put(self, row: Row, expected: str | None) -> None:
        """Write if the stored etag is `expected` (None: no row), or raise `Conflict`."""

    def put_many(self, rows: Sequence[Row]) -> None:
        """Write without conditions."""

    def delete(self, key: Key, expected: str) -> None:
        """Delete if the stored etag is `expected`, or raise `Conflict`."""

    def partition(self, partition: str, after: str, limit: int) -> list[Row]:
        """The rows whose item follows `after`, in order, strongly consistent."""

    def shard(self, shard: str, low: str, high: str, limit: int, reverse: bool) -> list[Entry]:
        """Index entries positioned from `low` to `high`. They may lag behind the table."""


class Queues(Protocol):
    """Queues by their short names. None is the dead-letter queue."""

    def exists(self, queue: str) -> bool: ...

    def send(self, queue: str | None, messages: Sequence[Outgoing]) -> dict[int, ServiceError]:
        """Returns the errors of the messages that were not sent, by index."""

    def receive(self, queue: str | None, most: int, hide: int, wait: int) -> list[Delivery]: ...

    def hide(self, delivery: Delivery, seconds: int) -> None: ...

    def delete(self, deliveries: Sequence[Delivery]) -> None: ...

    def depth(self, queue: str | None) -> tuple[int, int, int]:
        """About how many messages are ready, in flight and delayed."""


class Timers(Protocol):
    def start(self, name: str, at: int, queue: str, body: str) -> None:
        """Send `body` to `queue` at `at`. Starting a name again does nothing."""


class Blobs(Protocol):
    def put(self, key: str, data: bytes) -> None: ...

    def get(self, key: str) -> bytes: ...

    def delete(self, key: str) -> None: ...

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        """The keys that begin with `prefix` and follow `after`, in order."""


Channel = Callable[[Alert], None]


class Mailer(NamedTuple):
    sender: str  # empty if any will do
    send: Callable[[bytes, Sequence[str]], str]  # a raw message and its recipients, to its id


class Driver(NamedTuple):
    """How a caller that waits for a job runs it, where no consumer would."""

    run_due: Callable[[], None]
    next_at: Callable[[], int | None]  # when the next message or timer is due
    move_to: Callable[[int], None]  # let time pass, up to that moment at the latest
    patience: float = math.inf  # how far ahead a wait that has no timeout looks
    recovers_within: int = 0  # how long a sweeper may take to find a job that has no message


class Backend(NamedTuple):
    stack: str
    table: Table
    queues: Queues
    timers: Timers
    blobs: Blobs
    topic: Channel
    chats: Callable[[], Mapping[str, Channel]]  # by a name that gives away no secret
    mailer: Mailer | None = None
    retention: int = bounds.RETENTION  # how long a finished job is kept
    after_sending: Callable[[], None] = lambda: None  # the inline adapter runs jobs here
    driver: Driver | None = None
    template: int = 2  # a project may keep version 1, whose policies allow less
