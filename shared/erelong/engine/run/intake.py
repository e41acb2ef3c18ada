"""Finding the record that a message stands for, and creating it if the message may."""

import msgspec

from erelong.engine import wakeups
from erelong.engine.enqueue import drafts, outside, storing
from erelong.engine.enqueue.drafts import Draft
from erelong.execution import registry, stored_secrets
from erelong.execution.arguments import OUTSIDE_JSON
from erelong.model import bounds, transitions
from erelong.model.errors import InvalidJob, quoted
from erelong.model.failure import failure
from erelong.model.messages import CLASS_QUEUE, Call, Foreign
from erelong.model.ports import Delivery
from erelong.model.record import BUILT_IN, UNREADABLE, Record
from erelong.model.states import WAITING
from erelong.store import ledger
from erelong.util import clock, ids
from erelong.util.text import to_json

_AS_WRITTEN = msgspec.json.Encoder(decimal_format="number")
# Shorter than any record's life, so a first message that comes late cannot run its job again.
_RECENT = bounds.SHORTEST_RETENTION // 2


def record_for(delivery: Delivery, message: Call | Foreign) -> Record | None:
    """None if nothing is left to do for this message."""
    if isinstance(message, Call):
        found = ledger.record(message.id)
        if found is None and message.copy and _may_create(message.copy):
            return _create(message.copy)
        return found
    job_id = delivery.message_id
    job_id = job_id if ids.is_valid(job_id) else ids.derived(job_id)
    record = ledger.record(job_id) or _store(job_id, _draft(delivery))
    if record.state in WAITING and delivery.queue not in (None, record.queue):
        wakeups.send([record])  # it asks for another queue, whose workers and pauses apply
        return None
    return record


def _may_create(copy: Record) -> bool:
    return copy.overlapped and copy.fits_a_message and clock.now() - copy.enqueued_at < _RECENT


def _create(record: Record) -> Record | None:
    try:
        return ledger.swap(None, record)
    except ledger.Changed as changed:
        current: Record | None = changed.current
        return current


def _store(job_id: str, draft: Draft) -> Record:
    record = draft.record.but(id=job_id, foreign=True)
    return storing.store_one(draft.but(record=record, known_id=True))


def _draft(delivery: Delivery) -> Draft:
    queue = delivery.queue or delivery.origin or "default"
    try:
        return _requested(delivery.body, queue, delivery.sent_at)
    except RecursionError:
        problem = "it is nested too deeply"
    except (ValueError, ArithmeticError, msgspec.DecodeError) as error:
        problem = str(error)
    body = delivery.body.encode(errors="backslashreplace").decode()
    draft = drafts.compose(UNREADABLE, to_json({"body": body}).encode(), {"queue": queue})
    reason = failure(
        "UnreadableMessage",
        stored_secrets.unreadable(body)[1].text(f"The message is not a job: {problem}"),
    )
    return draft.but(record=transitions.buried(draft.record, reason, clock.now()))


def _requested(body: str, queue: str, sent_at: int) -> Draft:
    given = OUTSIDE_JSON.decode(body.removeprefix("\ufeff"))
    sent = outside.read(given, ignore_other_keys=True)
    if sent.job.startswith(BUILT_IN):
        raise InvalidJob(f"{quoted(sent.job)} is built in, and only Erelong can enqueue it.")
    spec = registry.find(sent.job)
    options = {"queue": spec.queue if spec and CLASS_QUEUE in given else queue, **sent.options}
    if "delay" in options:
        start = min(sent_at or clock.now(), clock.now())
        options["at"] = clock.to_datetime(start + clock.span(options.pop("delay")))
    draft = drafts.compose(
        sent.job,
        _AS_WRITTEN.encode(sent.data),
        options,
        max_attempts=sent.max_attempts,
        sensitive=spec.arguments.sensitive if spec else (),
        context=drafts.checked_context(sent.context),
    )
    if draft.record.queue != queue:
        drafts.check_queues([draft])
    return draft
