"""Asserting on the jobs that the test adapter has captured, and running them."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from erelong.adapters import MemoryAdapter
from erelong.admin.waiting import MOST_WAITS
from erelong.features.schedules.feature import FIRE
from erelong.features.workflows.links import GATE
from erelong.job import Job
from erelong.model import checks
from erelong.model.decide import Decision, decide
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import backend, ledger
from erelong.testing.matching import CapturedJob, Expectation, Expected
from erelong.util import clock

if TYPE_CHECKING:
    from email.message import EmailMessage


class Jobs:
    """Assertions take a class, a task or a job, then `queue`, `delay`, `at`, `count` and arguments.

    An argument that has one of those names goes in `arguments={...}`.
    """

    def __init__(self, adapter: MemoryAdapter) -> None:
        self._adapter = adapter

    @property
    def all(self) -> list[CapturedJob]:
        """Every job, in the order that they were enqueued."""
        records = self._adapter.table.records()
        return [
            CapturedJob(record)
            for record in records
            if record.job != GATE and (record.job != FIRE or record.state is State.DEAD)
        ]

    @property
    def enqueued(self) -> list[CapturedJob]:
        """The jobs that are waiting to run."""
        return [job for job in self.all if job.status.state in WAITING]

    @property
    def performed(self) -> list[CapturedJob]:
        """The jobs that have run at least once, whether they succeeded or failed."""
        return [job for job in self.all if job.record.started_at]

    @property
    def alerts(self) -> list[str]:
        return [alert.text for alert in self._adapter.alerts]

    @property
    def mail(self) -> list["EmailMessage"]:
        """The messages that were delivered."""
        import email.policy

        return [
            email.message_from_bytes(raw, policy=email.policy.default) for raw in self._adapter.mail
        ]

    def assert_enqueued(self, job: Expected = Job, /, **expected: Any) -> None:
        """At least one waiting job matches or, with `count`, exactly that many."""
        __tracebackhide__ = True
        Expectation(job, **expected).check("enqueued", self.enqueued)

    def assert_not_enqueued(self, job: Expected = Job, /, **expected: Any) -> None:
        __tracebackhide__ = True
        self.assert_enqueued(job, count=0, **expected)

    def assert_performed(self, job: Expected = Job, /, **expected: Any) -> None:
        __tracebackhide__ = True
        Expectation(job, **expected).check("performed", self.performed)

    def assert_not_performed(self, job: Expected = Job, /, **expected: Any) -> None:
        __tracebackhide__ = True
        self.assert_performed(job, count=0, **expected)

    def perform_enqueued(
        self, *, within: clock.Duration | None = None, allow_dead: bool = False
    ) -> None:
        """Run jobs with the production executor until none is left, or for `within` of time.

        Erelong's clock skips delays and back-offs. A job's death fails the test, unless allowed.
        """
        __tracebackhide__ = True
        dead_before = self._dead()
        waits, most_waits = 0, MOST_WAITS + 10 * len(self._adapter.table.rows)
        end = None if within is None else clock.now() + checks.wait("within", within)
        unsettled = None
        while True:
            self._adapter.run_due()
            # A schedule never ends, so only a bounded run waits for its ticks.
            adapter = self._adapter
            at = adapter.transport.next_at() if end is None else adapter.next_message_or_tick()
            if at is None or (end is not None and at > end):
                break
            if end is None and not (unsettled := self._unsettled(unsettled)):
                break  # the messages left are for times that were called off or changed
            if end is None and (waits := waits + 1) > most_waits:
                raise AssertionError("Jobs keep scheduling more jobs. Bound the time with within=.")
            clock.skip_to(at)
        clock.skip_to(end or 0)
        died = [job for key, job in self._dead().items() if key not in dead_before]
        if died and not allow_dead:
            last = died[0].status.errors[-1]
            raise AssertionError(
                f"{len(died)} died. If that is expected, pass allow_dead=True.\n"
                f"{died[0]}\n{last.traceback or last}"
            )

    def _unsettled(self, last: Record | None) -> Record | None:
        """A job that time may yet move on. It tries the last one first, to save reading all."""
        if last and (latest := ledger.record(last.id)) and _needs_time(latest):
            return latest
        found = filter(_needs_time, self._adapter.table.records())
        return max(found, key=lambda record: record.due_at, default=None)

    def _dead(self) -> dict[tuple[str, int], CapturedJob]:
        dead = (job for job in self.all if job.record.state is State.DEAD)
        return {(job.record.id, job.record.finished_at): job for job in dead}


def _needs_time(record: Record) -> bool:
    block = record.waits_for
    only_a_signal = block and not (block.until or block.rechecked)
    return not only_a_signal and decide(record, clock.now()) is not Decision.DROP


@contextlib.contextmanager
def capture_jobs() -> Iterator[Jobs]:
    """Use a fresh test adapter inside the block. The `jobs` fixture calls this."""
    adapter = MemoryAdapter()
    with clock.skipping(), backend.using(adapter.backend):
        yield Jobs(adapter)
