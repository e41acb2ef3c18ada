"""Why jobs that an action has made due will not start at once."""

import contextlib
from collections import Counter

from erelong.admin.fallout import counted
from erelong.engine import pauses
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.model.states import WAITING


class Delays:
    def __init__(self) -> None:
        self._queues: list[str] = []
        self._refusals: list[ServiceError] = []

    def due(self, record: Record) -> None:
        self._queues.append(record.queue)

    def unsent(self, record: Record, refusal: ServiceError) -> None:
        if record.state in WAITING:
            self._refusals.append(refusal)

    def sentences(self) -> list[str]:
        said = []
        with contextlib.suppress(ServiceError):  # what was done must be reported even so
            for queue, count in Counter(self._queues).items():
                if pauses.is_paused(queue):
                    waits = f"{counted(count)} will wait until it is resumed"
                    said.append(f"The queue {queue} is paused, so {waits}.")
        if self._refusals:
            late = f"{counted(len(self._refusals))} will start some minutes late"
            said.append(f"{late}, as the queue refused the message: {self._refusals[0]}")
        return said
