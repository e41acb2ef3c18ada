"""A job is due. Everything that can keep it from running, and then the claim."""

import math

from erelong.engine import extensions, next_step, telemetry, wakeups
from erelong.engine.run import attempt
from erelong.engine.run.admission import Admission
from erelong.engine.run.host import Host
from erelong.execution import registry, stored_secrets
from erelong.execution.spec import Spec
from erelong.model import bounds, transitions
from erelong.model.errors import ServiceError, quoted, suggest
from erelong.model.failure import failure
from erelong.model.outcomes import Buried, Discarded, Outcome
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger, payloads
from erelong.util import clock, ids

_LOOK_FOR_CLASS_EVERY = 3 * clock.MINUTE
_LONGEST_TURN = clock.MINUTE  # before a worker's thread goes back to its queues, most urgent first


def start(record: Record, admission: Admission) -> bool:
    """Run the job, and then on the same thread any jobs that were waiting for it to end.

    Returns False, having done nothing, if the job cannot wait for room and the host has none.
    """
    host = admission.host
    if host.room and _must_start_at_once(record) and not admission.enter_room():
        return False
    try:
        _start(record, admission)
        until = clock.now() + (_LONGEST_TURN if host.time_left() == math.inf else math.inf)
        while clock.now() < until and (following := admission.next_job()):
            try:
                _start(following[1], admission)
            except ledger.Changed:
                following[0].lost_race()
    except Exception:
        admission.release()
        raise
    finally:
        admission.leave_room()
    admission.release()  # not after a BaseException, which stands for the end of the process
    return True


def _start(record: Record, admission: Admission) -> None:
    host, spec = admission.host, registry.find(record.job)
    if spec is None:
        return _await_class(record)
    record = _with_class_options(record, spec)
    if refusal := _refusal(record, spec, host):
        return _end_unrun(record, refusal)
    if not (admission.permits or admission.has_time_for(spec)):  # `next_job` has checked already
        return wakeups.send([record])
    try:
        payload = payloads.read(record)
    except ServiceError as error:
        if error.code != "NoSuchKey":
            raise
        return _end_unrun(record, Buried(failure("ArgumentsLost", "They are not in the bucket.")))
    if admitted := admission.admit(record, spec, payload):
        claim = attempt.Claim(_claim(admitted, host, admission.alone), admission)
        # Getting here can be slow. The tenth to spare lets the longest timeout start at all.
        in_time = admission.error or host.time_left() >= 0.9 * admission.time_needed(spec)
        if in_time and admission.enter_room():
            attempt.run(claim, spec, payload, host)
        else:
            starts = {"started_at": record.started_at, "first_started_at": record.first_started_at}
            claim.edit(lambda latest: transitions.unclaimed(latest.but(**starts), clock.now()))
            next_step.take(claim.record)
    return None


def _must_start_at_once(record: Record) -> bool:
    """A wait after its claim would leave a slot idle, bunch a rate's starts or pass a deadline."""
    if (spec := registry.find(record.job)) is None:
        return False
    return bool(spec.deadline_of(record)) or any(one.gates(spec) for one in extensions.features)


def _claim(record: Record, host: Host, alone: bool) -> Record:
    owner, until = ids.random(12), host.lease()
    claimed = transitions.claimed(
        record, clock.now(), owner=owner, until=until, alone=alone, log=host.log
    )
    try:
        claimed = ledger.swap(record, claimed, patience=min(host.time_left(), ledger.PATIENT))
    except ledger.Changed as changed:
        # Our write may have landed, lost its answer, and then been followed by a cancel request.
        current: Record | None = changed.current
        if not (current and current.owner == owner and current.state is State.RUNNING):
            raise
        claimed = current
    if clock.now() >= until:  # the write took so long that the job may be someone else's
        raise ledger.Changed(claimed)
    return claimed


def _with_class_options(record: Record, spec: Spec) -> Record:
    """What only the class knows. A job from another program first meets its class here."""
    if spec.returns.sensitive:
        record = stored_secrets.noting(record, stored_secrets.SECRET_RESULT)
    if not record.foreign:
        return record
    record = stored_secrets.noting(record, *spec.arguments.sensitive)
    return record.but(max_attempts=record.max_attempts or spec.max_attempts, alert=spec.alert)


def _refusal(record: Record, spec: Spec, host: Host) -> Outcome | None:
    deadline = spec.deadline_of(record)
    if deadline and clock.now() > deadline:
        problem = f"It could not start by {clock.rfc3339(deadline)}."
        return Discarded(failure("DeadlineExceeded", problem))
    if record.depth > bounds.MAX_DEPTH:
        problem = f"It is the last of {record.depth:,} jobs that each enqueued the next."
        return Buried(failure("Runaway", problem))
    if spec.timeout / clock.SECOND > host.longest_timeout:
        problem = (
            f"Its timeout is {spec.timeout / clock.SECOND:g} s, but the consumer can give a job "
            f"{host.longest_timeout:g} s. Lower it, raise its queue's timeout in the settings "
            "(with SAM alone, FunctionTimeout), or put the job on a queue that `erelong work` "
            "serves."
        )
        return Buried(failure("TimeoutTooLong", problem))
    return None


def _await_class(record: Record) -> None:
    """In a rolling deploy a job can arrive before its class does."""
    now = clock.now()
    since = record.unknown_since or now
    if now - since >= bounds.UNKNOWN_JOB_GRACE:
        hint = suggest(record.job, [spec.name for spec in registry.public()])
        problem = f"The consumer has no job named {quoted(record.job)}.{hint}"
        return _end_unrun(record, Buried(failure("UnknownJob", problem)))
    later = transitions.postponed(record.but(unknown_since=since), now + _LOOK_FOR_CLASS_EVERY, now)
    return next_step.take(ledger.swap(record, later))


def _end_unrun(record: Record, outcome: Outcome) -> None:
    ended = ledger.swap(record, transitions.settled(record, outcome, clock.now()))
    telemetry.attempted(record, outcome)
    next_step.take(ended)
