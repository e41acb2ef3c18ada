"""Deaths counted by cause, and what each alert channel is still owed."""

import shlex

import msgspec

from erelong.model.document import Document, Key, Lane
from erelong.model.ports import Alert
from erelong.model.record import UNREADABLE, Record
from erelong.store import ledger
from erelong.util import clock, ids
from erelong.util.text import clip

_REMEMBERED = 100
_QUIET = clock.HOUR  # after this long with nothing owed, the next death is a first one again


class Death(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    queue: str
    attempts: int
    message: str
    outcome_unknown: bool
    at: int
    note: str = ""  # what the features have to say of it


class Told(msgspec.Struct, frozen=True):
    """How far one channel has been told."""

    deaths: int = 0
    alerts: int = 0
    next_at: int = 0
    failures: int = 0

    def after_alert(self, deaths: int, now: int) -> "Told":
        gap = min(clock.MINUTE << min(self.alerts, 6), clock.HOUR)
        return Told(deaths, self.alerts + 1, now + gap)

    def after_failure(self, now: int) -> "Told":
        gap = min(1 + self.failures // 10, 15) * clock.MINUTE
        return Told(self.deaths, self.alerts, now + gap, self.failures + 1)


def cause_key(job: str, error: str) -> Key:
    return Key(f"cause:{ids.derived(job, error)}")


class Cause(Document, frozen=True, kw_only=True):
    job: str
    error: str
    first: Death
    latest: Death
    deaths: int = 0
    recent: tuple[str, ...] = ()  # the deaths last counted, so that a repeat is not
    told: dict[str, Told] = {}
    sender: str = ""  # the token of whoever is sending, until `busy_until`
    busy_until: int = 0

    def key(self) -> Key:
        return cause_key(self.job, self.error)

    @property
    def owed(self) -> list[Told]:
        return [told for told in self.told.values() or [Told()] if told.deaths < self.deaths]

    @property
    def due_at(self) -> int:
        """When to send the next alert or, if none is owed, to forget the cause."""
        if owed := self.owed:
            return max(self.busy_until, self.first.at, min(told.next_at for told in owed))
        return max(told.next_at for told in self.told.values()) + _QUIET

    def listing(self) -> tuple[Lane, int]:
        return Lane.CAUSES, self.due_at


def counting(cause: Cause | None, record: Record, note: str = "") -> Cause:
    error = record.errors[-1]
    message = clip(" ".join(error.message.split()), 1000)
    death = Death(
        record.id,
        record.queue,
        record.attempts,
        message,
        error.outcome_unknown,
        record.finished_at,
        note,
    )
    mark = ids.derived(record.id, str(record.finished_at), str(record.redriven_at), length=10)
    cause = cause or Cause(job=record.job, error=error.type, first=death, latest=death)
    if mark in cause.recent:
        return cause
    recent = (*cause.recent, mark)[-_REMEMBERED:]
    return cause.but(latest=death, deaths=cause.deaths + 1, recent=recent)


def forget(record: Record) -> None:
    """Take this job's error messages out of the causes that quote them."""

    def blank(death: Death) -> Death:
        ours = death.id == record.id
        return msgspec.structs.replace(death, message="(erased)") if ours else death

    def edit(cause: Cause | None) -> Cause | None:
        blanked = cause and cause.but(first=blank(cause.first), latest=blank(cause.latest))
        return cause if blanked == cause else blanked

    for error in {error.type for error in record.errors}:
        ledger.change(ledger.get(Cause, cause_key(record.job, error)), edit)


def alert(cause: Cause, told: Told, stack: str) -> Alert:
    """The first death in full, or a digest of those that the channel has not heard of."""
    job, error = (" ".join(name.split()) for name in (cause.job, cause.error))
    death = cause.latest if told.deaths else cause.first
    more = cause.deaths - max(told.deaths, 1)
    others = f"{more:,} more {job} {'job' if more == 1 else 'jobs'} died of {error}"
    title = others if told.deaths else f"{job} died of {error}"
    lines = [
        f"{title} ({cause.deaths:,} in all). The latest:" if told.deaths else title,
        f"Job: {job}",
        f"Id: {death.id}",
        f"Queue: {death.queue}",
        f"Attempts: {death.attempts}",
        f"Error: {error}: {death.message}",
    ]
    command = ["erelong", "redrive", "--stack", stack]
    if death.outcome_unknown:
        lines.append("Outcome unknown: check whether its work was done before you redrive it.")
    if cause.job == UNREADABLE:
        lines.append(f"Read it: erelong show --stack {stack} {death.id}")
    else:
        lines.append(f"Redrive: {shlex.join([*command, death.id])}")
    if death.note:
        lines.append(death.note)
    if more and not told.deaths:
        lines.append(f"{others}.")
    if more and cause.job != UNREADABLE and not death.outcome_unknown:
        lines.append(f"Redrive all: {shlex.join([*command, f'--job={job}', f'--error={error}'])}")
    return Alert(f"[{stack}] {title}", "\n".join(lines), job, death.queue)
