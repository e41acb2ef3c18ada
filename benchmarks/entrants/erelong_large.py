"""Sizes that would take the stand-in many minutes. The services run on the in-memory backend."""

import contextlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.erelong_meter import assert_each_ran_once
from benchmarks.entrants.harness import timed
from erelong.adapters import MemoryAdapter
from erelong.memory.table import MemoryTable
from erelong.memory.transport import MemoryTransport
from erelong.model.document import Row
from erelong.model.errors import ServiceError
from erelong.model.ports import Outgoing
from erelong.store import backend


class _CountingTable(MemoryTable):
    writes: Counter[str] = Counter()

    def _store(self, row: Row) -> None:
        self.writes[row.key.partition] += 1
        super()._store(row)


# These two keep nothing, so that the memory which is measured is the producer's.
_sizes: list[int] = []


class _NoTable(MemoryTable):
    def put_many(self, rows: Sequence[Row]) -> None:
        _sizes.append(len(rows))


class _NoQueues(MemoryTransport):
    def send(self, queue: str | None, messages: Sequence[Outgoing]) -> dict[int, ServiceError]:
        _sizes.append(len(messages))
        return {}


def batch(count: int) -> tuple[float, int]:
    """The time from enqueue to callback, and the most writes that any partition took."""
    adapter = MemoryAdapter()
    members = (Work(number=n) for n in range(count))
    with (
        backend.using(adapter.backend._replace(table=_CountingTable())),
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        flow = erelong.batch(members, on_success=Work(number=count))
        seconds = timed(flow.enqueue) + timed(adapter.run_due)
    assert_each_ran_once(count + 1)
    assert work.done[-1] == count
    return seconds, max(_CountingTable.writes.values())


def generator(count: int) -> tuple[float, float]:
    """The time, and the bytes a job by which the process grew at its peak."""
    before = work.peak_megabytes()
    with backend.using(MemoryAdapter().backend._replace(table=_NoTable(), queues=_NoQueues())):
        seconds = timed(lambda: erelong.enqueue_all(Work(number=n) for n in range(count)))
    assert sum(_sizes) == 2 * count
    return seconds, (work.peak_megabytes() - before) * 2**20 / count
