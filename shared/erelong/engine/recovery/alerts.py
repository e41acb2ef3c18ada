"""Alerts: the first death of a cause at once, the rest in digests, and none lost to an outage."""

import contextlib

from erelong.engine import extensions, telemetry
from erelong.engine.recovery import causes
from erelong.engine.recovery.causes import Cause, Told
from erelong.model.errors import ServiceError
from erelong.model.ports import Alert, Channel
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock, ids

_SENDING = 2 * clock.MINUTE


def count(record: Record) -> None:
    note = "\n".join(filter(None, (one.describe_death(record) for one in extensions.features)))
    key = causes.cause_key(record.job, record.errors[-1].type)
    cause = ledger.change(
        ledger.get(Cause, key), lambda latest: causes.counting(latest, record, note)
    )
    if record.tags and (latest := ledger.record(record.id)) and latest.erased:  # just now
        causes.forget(record)
    elif cause and cause.due_at <= clock.now():
        with contextlib.suppress(ServiceError):  # it is counted, so the scheduler will send it
            flush(cause)


def flush(cause: Cause) -> None:
    """Send each channel what it is owed, or forget a cause that has gone quiet."""
    now, token = clock.now(), ids.random(12)
    if not cause.owed:
        if cause.due_at <= now:
            ledger.remove(cause)
        return

    def claim(latest: Cause | None) -> Cause | None:
        free = latest and latest.due_at <= now and latest.owed
        return latest.but(sender=token, busy_until=now + _SENDING) if latest and free else latest

    claimed = ledger.change(cause, claim)
    if claimed is None or claimed.sender != token:
        return
    told = {name: _tell(claimed, name, channel, now) for name, channel in channels().items()}

    def sent(latest: Cause | None) -> Cause | None:
        return latest.but(told=told, busy_until=0) if latest and latest.sender == token else latest

    ledger.change(claimed, sent, patience=60)


def channels() -> dict[str, Channel]:
    """The topic and the chats. Chats that cannot be listed count as one that is down."""
    stack = backend.current()
    try:
        chats = {f"chat {name}": chat for name, chat in stack.chats().items()}
    except ServiceError as error:
        return {"topic": stack.topic, "chats": _down(error)}
    return {"topic": stack.topic, **chats}


def _tell(cause: Cause, name: str, channel: Channel, now: int) -> Told:
    told = cause.told.get(name, Told())
    if told.deaths >= cause.deaths or told.next_at > now:
        return told
    try:
        channel(causes.alert(cause, told, backend.current().stack))
    except Exception as error:
        telemetry.logger().warning("alert not sent", extra={"channel": name, "error": str(error)})
        return told.after_failure(now)
    return told.after_alert(cause.deaths, now)


def _down(error: ServiceError) -> Channel:
    def fail(alert: Alert) -> None:
        raise error

    return fail
