"""What is shown of the schedules made at run time, for the library, the CLI and the HTTP API."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from erelong.admin import arguments
from erelong.admin.jobs import Json
from erelong.admin.views import Time
from erelong.engine.enqueue import drafts
from erelong.execution import registry, stored_secrets
from erelong.features.schedules import stored
from erelong.features.schedules.stored import StoredSchedule
from erelong.model import checks
from erelong.util import clock


@dataclass(frozen=True, slots=True)
class Schedule:
    key: str
    job: str
    arguments: Annotated[Json, msgspec.Meta(description="Sensitive ones are masked")]
    cron: str
    tz: str
    until: Time | None
    next_at: Time | None  # None if no tick comes before `until`
    queue: str
    tags: list[str]


@dataclass(frozen=True, slots=True)
class SchedulePage:
    """A page that has a `cursor` may be short, or empty: there is more to look through."""

    schedules: list[Schedule]
    cursor: str | None


def checked_key(key: object) -> str:
    return checks.text("A schedule's key", key, stored.MAX_KEY_LENGTH)


def find(key: str) -> Schedule | None:
    found = stored.get(checked_key(key))
    return view(found) if found and found.next_at else None


def listing(prefix: str = "", size: int = 50, cursor: str = "") -> SchedulePage:
    """In the order of their keys. The cursor is the key after which the next page starts."""
    for name, text in (("prefix", prefix), ("cursor", cursor)):
        if text != "":
            checks.text(name, text, stored.MAX_KEY_LENGTH)
    found, following = stored.page(prefix, size, cursor)
    return SchedulePage(list(map(view, found)), following or None)


def view(schedule: StoredSchedule) -> Schedule:
    spec = registry.find(schedule.job)
    as_job = drafts.compose(schedule.job, b"{}", {}, sensitive=schedule.sensitive).record
    as_job = as_job.but(data=schedule.data, context=schedule.context)
    return Schedule(
        key=schedule.name,
        job=schedule.job,
        arguments=arguments.shown(as_job)[0],
        cron=schedule.expression,
        tz=schedule.tz,
        until=clock.to_datetime(schedule.until) if schedule.until else None,
        next_at=clock.to_datetime(schedule.next_at) if schedule.next_at else None,
        queue=schedule.queue or (spec.queue if spec else schedule.class_queue),
        tags=stored_secrets.mask(as_job).texts(list(schedule.tags)),
    )
