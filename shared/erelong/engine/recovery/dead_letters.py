"""What the failure function does with the dead-letter queue: the one way that a job dies."""

import contextlib
from collections.abc import Sequence
from functools import partial

from erelong.engine import extensions, next_step, telemetry, wakeups
from erelong.engine.recovery import alerts
from erelong.engine.run import intake
from erelong.engine.run.consume import Verdict, guarded, hand_back, not_before
from erelong.engine.run.host import Host
from erelong.execution import current, events, registry, scopes
from erelong.execution.once import Run
from erelong.model import bounds, messages, transitions
from erelong.model.decide import Decision, decide
from erelong.model.failure import failure
from erelong.model.messages import Bundle, Call, Marker, WindowDue
from erelong.model.outcomes import Buried
from erelong.model.ports import Delivery
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger, payloads
from erelong.util import clock, ids

_HOOK_RETRY = 60  # seconds


def report(deliveries: Sequence[Delivery], host: Host) -> list[Delivery]:
    """Returns the messages that were handed back."""
    dead: dict[Delivery, Record] = {}

    def store(delivery: Delivery) -> Verdict:
        if record := _store_and_alert(delivery):
            dead[delivery] = record
        return Verdict()

    # Every death is stored and alerted before any of the user's code, which may crash, is loaded.
    verdicts = {one: guarded(one, partial(store, one)) for one in deliveries}
    for one, record in dead.items():
        verdicts[one] = guarded(one, partial(_run_hooks, record, host))
    return [hand_back(one, v.again_in) for one, v in verdicts.items() if v.again_in is not None]


def _store_and_alert(delivery: Delivery) -> Record | None:
    """Returns the record if the job is dead and its hooks are still to run."""
    message = messages.parse(delivery.body)
    if isinstance(message, Marker | WindowDue):  # the scheduler makes up for either
        return None
    if isinstance(message, Bundle):
        wakeups.forward(delivery.origin or queue_of(message), message.wakes)
        return None
    record = intake.record_for(delivery, message)
    if record is None:
        return None
    if not (isinstance(message, Call) and message.dead_letter):
        record = ledger.update(record, _bounced)
        if record.state is State.RUNNING:
            wakeups.send([record])
        elif record.state is not State.DEAD:
            next_step.take(record)
    if decide(record, clock.now()) is not Decision.REPORT:
        return None
    if not record.alerted:
        if record.errors[-1].type in ("UnreadableMessage", "Undeliverable"):  # no attempt logged it
            telemetry.attempted(record, Buried(record.errors[-1]))
        for feature in extensions.features:
            feature.on_death(record)
        if record.alert:
            alerts.count(record)
        died = record
        record = ledger.update(record, lambda latest: _mark(latest, died, alerted=True))
    # It may have been redriven and have died again meanwhile. That death has its own letter.
    return record if record.alerted else None


def queue_of(bundle: Bundle) -> str:
    """For when SQS does not say which queue a dead letter came from."""
    records = (ledger.record(wake.id) for wake in bundle.wakes)
    return next((record.queue for record in records if record), "default")


def _bounced(record: Record) -> Record:
    """The queue gave up on a message never dealt with: throttling, or a broken consumer."""
    now = clock.now()
    if decide(record, now) not in (Decision.RUN, Decision.RECOVER):
        return record
    if record.bounces < bounds.MAX_BOUNCES:
        return record.but(bounces=record.bounces + 1)
    problem = "The consumer never dealt with it. See whether it starts, and is not throttled."
    lost = failure("Undeliverable", problem, unknown=record.state is State.RUNNING)
    return transitions.buried(record.but(lease_until=0), lost, now)


def _run_hooks(record: Record, host: Host) -> Verdict:
    token, died = ids.random(12), record

    def claim(latest: Record) -> Record:
        if latest.hook_owner == token or latest.hook_until > clock.now():
            return latest
        if latest.hook_tries >= bounds.MAX_HOOK_TRIES:
            return _mark(latest, died, reported=True)
        tries = latest.hook_tries + 1
        return _mark(latest, died, hook_tries=tries, hook_owner=token, hook_until=host.lease())

    record = ledger.update(record, claim)
    if _mark(record, died) is record:
        return Verdict()
    if record.hook_owner != token:
        return not_before(record.hook_until)
    done = _call_hooks(record) or record.hook_tries >= bounds.MAX_HOOK_TRIES
    ledger.update(
        record, lambda latest: _mark(latest, died, reported=done, hook_until=0), patience=60
    )
    return Verdict() if done else Verdict(again_in=_HOOK_RETRY)


def _mark(record: Record, died: Record, **changes: object) -> Record:
    """Change the record, unless this death has been reported or redriven meanwhile."""
    same = (record.finished_at, record.redriven_at) == (died.finished_at, died.redriven_at)
    return record.but(**changes) if same and decide(record, 0) is Decision.REPORT else record


def _call_hooks(record: Record) -> bool:
    """Returns False if they should be tried again."""
    job = spec = None
    last, ok = record.errors[-1], True
    # S3 would call them forbidden here, not missing, since this function may not list the bucket.
    lost = last.type == "ArgumentsLost" and not last.traceback
    with (
        current.running(current.CurrentJob.of(record)),
        telemetry.tagging(record),
        contextlib.ExitStack() as scope,
    ):
        try:
            registry.load()
            scope.enter_context(scopes.entered())  # after the imports, which register them
            if (spec := registry.find(record.job)) and (
                spec.hooks.failed or events.heard("failed")
            ):
                job = None if lost else payloads.load_if_possible(record, spec)
            with Run(job) as run:
                for hook in spec.hooks.failed if spec and job is not None else ():
                    run.bound(hook)(job, last)
        except BaseException as error:
            events.ignore(_call_hooks, job, error)
            ok = False
        if ok or record.hook_tries >= bounds.MAX_HOOK_TRIES:
            events.emit("failed", job, last)
    return ok
