"""Enqueueing the jobs of schedules that are due. A consumer does this, a few hundred at a time."""

import contextlib
from collections.abc import Sequence

from erelong.engine import telemetry
from erelong.engine.enqueue import drafts
from erelong.engine.enqueue.drafts import Draft
from erelong.execution import current, registry
from erelong.execution.spec import spec_of
from erelong.features.schedules import origin, stored, ticks
from erelong.features.schedules.origin import Origin
from erelong.features.schedules.stored import StoredSchedule
from erelong.model.directives import Halt
from erelong.model.errors import ErelongError, InvalidJob, RecordNotFound, ServiceError
from erelong.store import ledger
from erelong.util import clock, ids, threads


class ScheduleFailed(ErelongError):
    """A hook or a locator raised at a schedule's tick, or its queue is gone."""


def fire(names: Sequence[str]) -> None:
    """Safe to repeat. Errors are raised once the other schedules have been dealt with."""
    found = threads.each(
        lambda name: ledger.get_if_readable(StoredSchedule, stored.key_for(name)), names
    )
    now = clock.now()
    done, together, outages, broken = [], [], [], []
    # One at a time, since loading a job may open a database connection for each thread.
    for schedule in (one for one in found if one and 0 < one.next_at <= now):
        try:
            draft = _draft(schedule, now)
            drafts.check_queues([draft] if draft else [])
            if draft and draft.job is not None and spec_of(draft.job).hooks.around_enqueue:
                _enqueue_alone(draft)  # since its hook could refuse the others too
            elif draft:
                together.append((schedule, draft))
                continue
            done.append(schedule)
        except ServiceError as error:
            outages.append(error)
        except Exception as error:
            broken.append((schedule, error))
    redundant = threads.each(origin.is_redundant, [draft for _, draft in together])
    done += [one for (one, _), skipped in zip(together, redundant, strict=True) if skipped]
    together = [pair for pair, skipped in zip(together, redundant, strict=True) if not skipped]
    receipts = ticks.enqueue([draft for _, draft in together])
    done += [one for (one, _), receipt in zip(together, receipts, strict=True) if not receipt.error]
    threads.each(lambda schedule: _advance(schedule, now), done)
    _report(broken, now)
    for failed in (*outages, *(receipt.error for receipt in receipts if receipt.error)):
        raise failed


def _enqueue_alone(draft: Draft) -> None:
    with contextlib.suppress(Halt):
        if not origin.is_redundant(draft) and (error := ticks.enqueue([draft])[0].error):
            raise error


def _draft(schedule: StoredSchedule, now: int) -> Draft | None:
    tick = ticks.latest(schedule.cron, schedule.next_at - 1, min(now, schedule.until or now))
    if tick is None:  # the zone's rules have changed since the tick was worked out
        return None
    options = {**ticks.options(f"schedule:{schedule.revision}", tick), "tags": schedule.tags}
    spec, job = registry.find(schedule.job), None
    with contextlib.suppress(InvalidJob, RecordNotFound):
        job = spec.arguments.decode(bytes(schedule.data), foreign=False) if spec else None
    if job is None:
        # It goes as it is. A worker may have its class, and otherwise it dies with an alert.
        queue = schedule.queue or (spec.queue if spec else schedule.class_queue)
        made = drafts.compose(
            schedule.job,
            bytes(schedule.data),
            {**options, "queue": queue},
            context=schedule.context,
        )
        draft: Draft | None = made.with_record(
            max_attempts=spec.max_attempts if spec else schedule.max_attempts
        )
    else:
        with current.context(**schedule.context):
            draft = ticks.draft(job.set(**options, queue=schedule.queue or None))
    if draft is None:
        return None
    record = draft.record.but(
        id=ids.derived("schedule", schedule.revision, str(tick)),  # even if the class is renamed
        sensitive=tuple(dict.fromkeys((*draft.record.sensitive, *schedule.sensitive))),
    )
    return draft.but(record=Origin(schedule.name, schedule.revision, bool(draft.key)).on(record))


def _report(broken: Sequence[tuple[StoredSchedule, Exception]], now: int) -> None:
    """Their ticks stay due and are tried again and again, so each is reported only once a day."""
    for schedule, error in broken:
        about = {"schedule": schedule.name, "error": type(error).__name__}
        telemetry.logger().warning("tick not enqueued", extra=about)
    job = current.current_job()
    redriven = job.record and job.record.redriven_at
    news = [(one, error) for one, error in broken if redriven or one.failed_at + clock.DAY <= now]
    if not news:
        return
    if job.attempt >= job.max_attempts:
        threads.each(lambda pair: _note_failure(pair[0], now), news)
    (first, error), *rest = news
    names = ", ".join(repr(one.name) for one, _ in rest)
    others = f" {len(rest)} more failed too: {names}." if rest else ""
    raise ScheduleFailed(
        f"The schedule {first.name!r} could not enqueue {first.job}: {error!r}.{others}"
    ) from error


def _note_failure(schedule: StoredSchedule, now: int) -> None:
    def edit(latest: StoredSchedule | None) -> StoredSchedule | None:
        same = latest and (latest.revision, latest.last) == (schedule.revision, schedule.last)
        return latest.but(failed_at=now) if latest and same else latest

    ledger.change(schedule, edit)


def _advance(schedule: StoredSchedule, now: int) -> None:
    def edit(latest: StoredSchedule | None) -> StoredSchedule | None:
        if latest and latest.revision == schedule.revision and 0 < latest.next_at <= now:
            return latest.caught_up(now)
        return latest

    ledger.change(schedule, edit)
