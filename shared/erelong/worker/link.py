"""What the supervisor and its processes say to each other."""

import contextlib
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import NamedTuple

from erelong.engine.run.consume import Verdict
from erelong.model.ports import Delivery


class Ready(NamedTuple):
    queues: list[str]
    classes: int


class Broken(NamedTuple):
    """The process cannot start, for a reason that its user must fix."""

    problem: str


class Retiring(NamedTuple):
    """The process takes no more jobs, though it may be a long time finishing those it has."""


class Dealt(NamedTuple):
    """The answer to a `Delivery`, which asks for it to be run alone."""

    delivery: Delivery
    verdict: Verdict | None  # None: every solo process is taken


class Link:
    """One end of a socket. The other end's death is only the end of its messages."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._connection.send(message)

    def __iter__(self) -> Iterator[object]:
        with contextlib.suppress(EOFError, OSError):
            while True:
                yield self._connection.recv()
