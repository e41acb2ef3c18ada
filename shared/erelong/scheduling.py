"""Schedules that an application makes, edits and removes while it runs."""

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from erelong.engine import extensions
from erelong.engine.enqueue import drafts
from erelong.execution import current, secrets, stored_secrets
from erelong.execution.rules import Cron
from erelong.features.schedules import feature, firing, stored, ticks
from erelong.features.schedules.stored import StoredSchedule
from erelong.job import Job
from erelong.model import checks
from erelong.model.errors import InvalidJob, quoted
from erelong.store import backend
from erelong.util import clock

if TYPE_CHECKING:  # every consumer loads this module for its job, and few need `admin`
    from erelong.admin.schedules import Schedule


class FireSchedules(Job, name=feature.FIRE, max_attempts=feature.FIRE_ATTEMPTS):
    """Enqueues the jobs of these schedules, if they are due."""

    keys: list[str]

    def perform(self) -> None:
        firing.fire(self.keys)


def schedule(key: str, job: Job, cron: Cron, *, until: datetime | None = None) -> "Schedule":
    """Enqueue `job` at each tick of `cron`, in place of any schedule that has this key."""
    from erelong.admin import schedules as views

    key = views.checked_key(key)
    if not (isinstance(job, Job) and job._runnable):
        raise InvalidJob(
            f"schedule takes one job, such as Digest(user=7) or digest.job(7), not {quoted(job)}. "
            "For a chain or a batch, schedule a job that enqueues it."
        )
    if not isinstance(cron, Cron):
        raise InvalidJob(f'cron must be such as Cron("0 9 * * *"), not {quoted(cron)}.')
    end = 0 if until is None else checks.moment("until", until)
    if until is not None and end <= clock.now():
        raise InvalidJob(
            f"until is in the past: {until.isoformat()}. To end it now, unschedule it."
        )
    with secrets.remembered_on_error(job):
        wanted = _stored(key, job).but(expression=" ".join(cron.expression.split()), tz=cron.tz)
    saved = stored.put(wanted := wanted.but(until=end))
    backend.current().after_sending()
    return views.view(wanted.but(next_at=saved.next_at))


def unschedule(key: str) -> bool:
    """True if there was such a schedule. Its jobs that have not begun are called off."""
    from erelong.admin import schedules as views

    return stored.remove(views.checked_key(key))


def schedules(prefix: str = "") -> list["Schedule"]:
    """The schedules whose keys start with `prefix`, in the order of their keys."""
    from erelong.admin import schedules as views

    page = views.listing(prefix, 1000)
    found = page.schedules
    while page.cursor:
        page = views.listing(prefix, 1000, page.cursor)
        found += page.schedules
    return found


def _stored(key: str, job: Job) -> StoredSchedule:
    """Makes the checks of an enqueue. The hooks are left for each tick."""
    spec, options = job._spec, job._options
    for name in sorted(options.keys() - {"queue", "tags"}):
        raise InvalidJob(f"A scheduled job takes the options queue and tags, and not {name}.")
    if len(data := spec.arguments.encode(job)) > stored.MAX_ARGUMENT_BYTES:
        raise InvalidJob(
            f"{spec.name}: the arguments take {len(data):,} bytes, and a schedule's limit is "
            f"{stored.MAX_ARGUMENT_BYTES:,}. Store the data and pass its key."
        )
    as_tick = job.set(**ticks.options("schedule", clock.now()))
    draft = drafts.compose(spec.name, data, {"queue": spec.queue, **options}).but(job=as_tick)
    for one in extensions.features:
        draft = one.on_enqueue(draft)
    drafts.check_queues([draft])
    context = drafts.checked_context(dict(current.current_context()))
    return StoredSchedule(
        name=key,
        job=spec.name,
        data=msgspec.Raw(data),
        queue=options.get("queue", ""),
        tags=options.get("tags", ()),
        context=context,
        sensitive=(*spec.arguments.sensitive, *stored_secrets.in_context(context)),
        class_queue=spec.queue,
        max_attempts=spec.max_attempts,
    )
