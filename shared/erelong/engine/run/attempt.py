"""One attempt of a claimed job: run it, judge it, store the outcome, take the next step."""

import time
from collections.abc import Callable
from functools import partial
from threading import current_thread, main_thread
from typing import Any

from erelong.engine import extensions, next_step, results, telemetry
from erelong.engine.run.admission import Admission
from erelong.engine.run.host import Host
from erelong.engine.run.progress import Reporter
from erelong.execution import current, events, judge, registry, scopes, timeouts
from erelong.execution.judge import JobCrashed, JobTimeout
from erelong.execution.perform import perform
from erelong.execution.spec import Spec
from erelong.model import transitions
from erelong.model.directives import Interrupted, ProcessEnded
from erelong.model.errors import InvalidJob
from erelong.model.outcomes import Buried, Outcome, Snoozed
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import ledger, payloads
from erelong.util import clock, threads


class Claim:
    """The right to run a job. A write through it does nothing once the right has passed on."""

    def __init__(self, record: Record, admission: Admission) -> None:
        self.record, self.admission = record, admission
        self._owner = record.owner
        self.job: Any = None  # once it is loaded
        self.overran = False  # the job timed out, and could not be stopped
        self.time_left: Callable[[], float] = lambda: 0  # in seconds, once the attempt has begun
        self.time_given = 0.0

    def edit(self, change: Callable[[Record], Record]) -> bool:
        """Returns whether the job is still running under this claim."""
        self.record = ledger.update(
            self.record,
            lambda latest: change(latest) if self.holds(latest) else latest,
            patience=ledger.PATIENT,
        )
        return self.holds(self.record)

    def renew(self, until: int) -> bool:
        """Extend the lease, also of a timed-out attempt that is settled but still running."""

        def extended(record: Record) -> Record:
            ours = record.owner == self._owner and 0 < record.lease_until < until
            return record.but(lease_until=until) if ours else record

        self.admission.renew(until)
        # Not kept in `self.record`: this is another thread, and could put back a stale one.
        renewed = ledger.update(self.record, extended)
        return renewed.owner == self._owner and renewed.lease_until >= until

    def end_lease(self) -> None:
        """A timed-out attempt that was settled while it still ran has stopped after all."""
        self.record = ledger.update(
            self.record,
            lambda latest: latest.but(lease_until=0) if latest.owner == self._owner else latest,
        )

    def refresh(self) -> bool:
        """Read the record again. Returns whether the job is still running under this claim."""
        gone = self.record.but(deleted=True, state=State.CANCELLED)
        self.record = ledger.record(self.record.id) or gone
        return self.holds(self.record)

    def holds(self, record: Record) -> bool:
        return record.state is State.RUNNING and record.owner == self._owner


def run(claim: Claim, spec: Spec, payload: bytes, host: Host) -> None:
    record, began = claim.record, time.monotonic()
    allowed = host.time_for(spec)

    def time_left() -> float:
        return (
            0 if host.stopping else min(began + allowed - time.monotonic(), host.time_left(), 1e9)
        )

    job = current.CurrentJob.of(record)
    job.claim, claim.time_left, claim.time_given = claim, time_left, time_left()
    reporter = Reporter(record, claim.holds)
    job.report = reporter.report
    host.claims.add(claim)
    with current.running(job), telemetry.tagging(record):
        call = host.run(spec, lambda: _perform(claim, spec, payload))
        reporter.stop()
        claim.overran, timeout = call in host.overran, None
        if not (claim.overran or claim.admission.permits):  # a permit may bring another job
            claim.admission.leave_room()
        try:
            try:
                outcome = call.result()
            except JobTimeout as error:
                if call.held_up and not record.alone:
                    outcome = _again_alone(claim)
                else:
                    timeout = error.with_traceback(None)
                    outcome = judge.raised(spec, record, None, timeout)
            duration = time.monotonic() - began
            outcome = results.offloaded(record.id, outcome)
            claim.edit(lambda latest: _settled(reporter.added_to(latest), outcome, claim))
            telemetry.attempted(record, outcome, duration)
            claim.admission.settled(claim.record)
            if timeout:  # a listener may be stuck on whatever the job was
                threads.spawn(lambda: _tell_of(timeout, claim.job)).wait(1)
            if claim.overran:
                _keep_stopping(call, claim, host)
        finally:
            if claim.overran:
                claim.admission.keep()
            else:
                host.claims.discard(claim)


def _settled(record: Record, outcome: Outcome, claim: Claim) -> Record:
    settled = transitions.settled(record, outcome, clock.now(), lingering=claim.overran)
    block = settled.waits_for
    return extensions.blocker(block.kind).on_suspend(settled) if block else settled


def _again_alone(claim: Claim) -> Outcome:
    """Another job may be the culprit. As after a crash, this one runs again alone, uncharged."""
    claim.edit(lambda latest: latest.but(suspect=True))
    return Snoozed(0)


def _keep_stopping(call: timeouts.Call[Outcome], claim: Claim, host: Host) -> None:
    """The process lives until its other jobs end. A job that stops by then gives up its lease."""
    while not call.stop(0.1):
        if host.time_left() <= 0 or all(other.overran for other in list(host.claims)):
            return
    host.overran.remove(call)
    claim.overran = False
    claim.end_lease()
    if claim.record.state in WAITING:
        next_step.take(claim.record)


def recover(record: Record) -> None:
    """The lease is over and no outcome was stored."""
    spec, now = registry.find(record.job), clock.now()
    if spec and (record.alone or spec.bury_on_crash):
        crash = JobCrashed("The process ended, or ran out of memory or time, during the attempt.")
        outcome = judge.raised(spec, record, None, crash)
        settled = ledger.swap(record, transitions.settled(record.but(suspect=True), outcome, now))
        telemetry.attempted(record, outcome)
    else:
        settled = ledger.swap(record, transitions.requeued_after_crash(record, now))
        with telemetry.tagging(record):
            telemetry.logger().warning("process ended with several jobs running")
    next_step.take(settled)


@scopes.entered()
def _perform(claim: Claim, spec: Spec, payload: bytes) -> Outcome:
    record = claim.record
    try:
        claim.job = payloads.load(record, spec, payload)
        if claim.admission.error:
            raise claim.admission.error
        work: Callable[[], Any] = partial(perform, claim.job)
        for feature in extensions.features:
            if type(feature).around_perform is not extensions.Feature.around_perform:
                work = partial(feature.around_perform, claim, work)
        return judge.returned(spec, work())
    except (ProcessEnded, Interrupted):
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
            raise
        if isinstance(error, MemoryError) and not record.alone:
            return _again_alone(claim)
        if claim.job is None:
            events.emit("error", None, error)
            if isinstance(error, InvalidJob):  # arguments that do not fit now never will
                return Buried(judge.describe(None, error.with_traceback(None)))
        return judge.raised(spec, record, claim.job, error)


@scopes.entered()
def _tell_of(timeout: JobTimeout, job: object) -> None:
    events.emit("error", job, timeout)
