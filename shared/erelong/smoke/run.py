"""Sending the probes through a stack, and seeing what becomes of them."""

import contextlib
from collections.abc import Callable, Iterator

from erelong.admin import queries
from erelong.engine import actions
from erelong.engine.enqueue import drafts, storing
from erelong.engine.recovery.causes import Cause, cause_key
from erelong.model import messages
from erelong.model.errors import ErelongError
from erelong.model.findings import Finding
from erelong.model.record import Record
from erelong.model.states import State
from erelong.smoke.probes import DyingProbe, Probe
from erelong.store import backend, ledger
from erelong.util import clock

LONGEST_TIMEOUT = 240  # seconds. After five minutes the sweeper would rescue a lost probe
_DELAY = 5
_POLL = 0.5


class _Failed(ErelongError):
    """A probe did not do what it should."""


class Smoke:
    """One smoke test. All its probe jobs are in progress at the same time."""

    def __init__(self, queue: str, timeout: float) -> None:
        self._queue, self._timeout = queue, timeout
        self._ids: list[str] = []
        self._until = 0

    def findings(self) -> Iterator[Finding]:
        stack = backend.current().stack
        logs = f"Run `erelong doctor`, and read the logs in /erelong/{stack}/"
        try:
            immediate = self._sent(Probe().enqueue(queue=self._queue).id)
            delayed = self._sent(Probe().enqueue(queue=self._queue, delay=_DELAY).id)
            timed = self._through_timer()
            dying = self._sent(DyingProbe().enqueue(queue=self._queue).id)
            self._until = clock.now() + clock.span(self._timeout)
            steps = [
                ("a job at once", self._ran, immediate, f"{logs}consumer."),
                ("a delayed job", self._ran, delayed, f"{logs}consumer."),
                ("a Step Functions wait", self._ran, timed, "Read the state machine's executions."),
                ("a death", self._died, dying, f"{logs}failure."),
                ("its alert", self._alerted, dying, "Run `erelong alert-test`."),
                ("its redrive", self._redriven, dying, f"{logs}consumer."),
            ]
            for name, step, job_id, fix in steps:
                try:
                    yield Finding(name, "ok", step(job_id))
                except ErelongError as error:
                    yield Finding(name, "failed", str(error), fix)
        finally:
            for job_id in self._ids:  # a stuck probe would otherwise alert hours later
                with contextlib.suppress(ErelongError):
                    actions.cancel(queries.find(job_id))

    def _sent(self, job_id: str) -> str:
        self._ids.append(job_id)
        return job_id

    def _through_timer(self) -> str:
        """Start a timer directly, since `enqueue` uses one only for a wait of over 15 minutes."""
        record = storing.store_one(drafts.draft(Probe().set(queue=self._queue, delay=_DELAY)))
        job_id, due = self._sent(record.id), record.available_at
        backend.current().timers.start(f"smoke-{job_id}", due, self._queue, messages.call(job_id))
        return job_id

    def _ran(self, job_id: str) -> str:
        record = self._wait(job_id, lambda latest: latest.finished_at > 0)
        if record.state is not State.SUCCEEDED:
            raise _Failed(f"Job {job_id} is {record.state}. {_last_error(record)}")
        late = (record.started_at - record.available_at) / clock.SECOND
        if late < 0:
            raise _Failed(f"Job {job_id} started {-late:.1f} s early.")
        return f"It started {late:.1f} s after it was due."

    def _died(self, job_id: str) -> str:
        record = self._wait(job_id, lambda latest: latest.reported)
        if not record.errors[-1].type.startswith("SmokeTest"):
            raise _Failed(f"Job {job_id} died of something else. {_last_error(record)}")
        return "The failure function stored it."

    def _alerted(self, job_id: str) -> str:
        record = queries.find(job_id)
        cause = record.alerted and ledger.get(Cause, cause_key(record.job, record.errors[-1].type))
        if not cause or not cause.told:
            raise _Failed("No alert was sent.")
        if missed := [name for name, told in cause.told.items() if not told.deaths]:
            raise _Failed(f"It was not taken by: {', '.join(missed)}.")
        return f"It was taken by: {', '.join(cause.told)}. See that it has reached you."

    def _redriven(self, job_id: str) -> str:
        actions.redrive(queries.find(job_id))
        return self._ran(job_id)

    def _wait(self, job_id: str, reached: Callable[[Record], bool]) -> Record:
        # One probe that never arrives must leave the later ones a little time.
        until = max(self._until, clock.now() + clock.span(min(self._timeout, 10)))
        while not reached(record := queries.find(job_id)):
            if clock.now() >= until:
                raise _Failed(
                    f"Job {job_id} is still {record.state}. {_last_error(record)}".strip()
                )
            clock.sleep(_POLL)
        return record


def _last_error(record: Record) -> str:
    return str(record.errors[-1]) if record.errors else ""
