"""Storing what `report_progress` is told, without ever making the job wait for the ledger."""

import contextlib
import threading
from collections.abc import Callable

from erelong.model.errors import ServiceError
from erelong.model.record import Record, WorkDone
from erelong.store import ledger
from erelong.util import threads

_EVERY = 1.0  # seconds between writes


class Reporter:
    """Another thread stores the progress at intervals. The outcome stores its final value."""

    def __init__(self, record: Record, is_ours: Callable[[Record], bool]) -> None:
        self._record, self._is_ours = record, is_ours
        self._latest: WorkDone | None = None
        self._first = threading.Lock()
        self._writer: tuple[threading.Event, threads.Task[None]] | None = None

    def report(self, value: WorkDone) -> None:
        self._latest = value
        if self._first.acquire(blocking=False):
            stopped = threading.Event()
            self._writer = stopped, threads.spawn(lambda: self._write_until(stopped))

    def stop(self) -> None:
        self._first.acquire(blocking=False)  # so that a thread that the job leaves starts no writer
        if self._writer:
            self._writer[0].set()
            self._writer[1].wait(_EVERY)

    def added_to(self, record: Record) -> Record:
        latest = self._latest
        return record if latest in (None, record.work_done) else record.but(work_done=latest)

    def _write_until(self, stopped: threading.Event) -> None:
        while not stopped.is_set() and self._is_ours(self._record):
            with contextlib.suppress(ServiceError):
                self._record = ledger.update(
                    self._record,
                    lambda latest: self.added_to(latest) if self._is_ours(latest) else latest,
                )
            stopped.wait(_EVERY)
