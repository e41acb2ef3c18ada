"""Each queue's depth and lag, and pausing one."""

from collections import Counter

from erelong.admin.jobs import Json, timestamp
from erelong.aws import control
from erelong.engine import pauses
from erelong.engine.recovery import sweeper
from erelong.model import checks
from erelong.model.document import Lane
from erelong.model.errors import ErelongError, InvalidJob, suggest
from erelong.store import backend, index
from erelong.util import clock, threads

_ORDER = ("high", "default", "low")
_ON = ("Creating", "Enabling", "Enabled", "Updating")
_DELAYED = (Lane.SCHEDULED, Lane.RETRYING, Lane.BLOCKED_UNTIL, Lane.SUSPENDED)
_EXAMINED = 2000
_COUNTED = 5000  # delayed jobs
_POLL = 2  # seconds
_LONGEST_TRANSITION = 300  # seconds


def names() -> list[str]:
    found = control.queue_names(backend.current().stack)
    return [name for name in _ORDER if name in found] + sorted(set(found) - set(_ORDER))


def overview() -> Json:
    """`lag` is how many seconds the queue's oldest due job has waited.

    Behind another queue's backlog it is only known to be at most that, and `lag_exact` is false.
    `delayed` counts the jobs that wait for a later time, and there are more if `delayed_capped`.
    `mapping` is enabled, disabled, or None for a queue that only workers serve.
    """
    now, paused, queues = clock.now(), pauses.paused(), names()
    due, capped = index.first(sweeper.LAGGING, _EXAMINED, until=now, reverse=False)
    oldest = {entry.summary["queue"]: entry.at for entry in reversed(due)}
    later, more = index.first(_DELAYED, _COUNTED, since=now + 1, reverse=False)
    delayed = Counter(entry.summary["queue"] for entry in later)
    *described, dead_letters = threads.each(_described, [*queues, None])
    for name, queue in zip(queues, described, strict=True):
        hidden = capped and name not in oldest and queue["ready"] > 0
        since = due[-1].at if hidden else oldest.get(name, now)
        pause = paused.get(name)
        queue.update(
            name=name,
            delayed=delayed[name],
            delayed_capped=more,
            lag=(now - since) / clock.SECOND,
            lag_exact=not hidden,
            paused=pause is not None,
            paused_at=pause and timestamp(pause.since),
            warning=_warning(queue["mapping"], paused=pause is not None),
        )
    return {"queues": described, "dead_letters": dead_letters}


def pause(queue: str) -> None:
    """Stop starting a queue's jobs. Those that are already running finish."""
    _switch(queue, enabled=False)
    pauses.mark(queue)


def resume(queue: str) -> None:
    # Remove the record of the pause first, or this resume would be alerted as an accident.
    pauses.clear(_known(queue))
    _switch(queue, enabled=True)


def _switch(queue: str, *, enabled: bool) -> None:
    arn = control.queue_attributes(backend.current().stack, _known(queue))["QueueArn"]
    for _ in range(_LONGEST_TRANSITION // _POLL):
        switched = [_switch_mapping(mapping, enabled=enabled) for mapping in control.mappings(arn)]
        if all(switched):
            return
        clock.sleep(_POLL)
    raise ErelongError(
        f"Lambda has been changing the event source mapping of {queue!r} for over "
        f"{_LONGEST_TRANSITION // 60} minutes, and takes no other change meanwhile. Try again."
    )


def _switch_mapping(mapping: Json, *, enabled: bool) -> bool:
    """Returns False while the mapping is in transition, when Lambda refuses to update it."""
    wanted = ("Enabled", "Enabling") if enabled else ("Disabled", "Disabling")
    if mapping["State"] in wanted:
        return True
    return mapping["State"] in ("Enabled", "Disabled") and control.switch(mapping, enabled=enabled)


def _known(queue: str) -> str:
    if not backend.current().queues.exists(checks.queue(queue)):
        hint = suggest(queue, known := names()) or f" There are: {', '.join(known)}."
        raise InvalidJob(f"There is no queue {queue!r}.{hint}")
    return queue


def _described(queue: str | None) -> Json:
    found = control.queue_attributes(backend.current().stack, queue)
    on = [mapping["State"] in _ON for mapping in control.mappings(found["QueueArn"])]
    return {
        "ready": int(found["ApproximateNumberOfMessages"]),
        "in_flight": int(found["ApproximateNumberOfMessagesNotVisible"]),
        "delayed": int(found["ApproximateNumberOfMessagesDelayed"]),
        "mapping": ("enabled" if any(on) else "disabled") if on else None,
    }


def _warning(mapping: str | None, *, paused: bool) -> str | None:
    if paused and mapping == "enabled":
        return "It was paused, but Lambda is reading it again, as after a deploy."
    if not paused and mapping == "disabled":
        return "Its event source mapping is disabled, though nobody paused it with Erelong."
    return None
