"""Recurring jobs: one job for each tick of a class's `cron`."""

import os

from erelong.engine.enqueue import drafts
from erelong.engine.extensions import Feature
from erelong.execution import registry, scopes
from erelong.execution.rules import Cron
from erelong.execution.spec import Spec
from erelong.features.schedules import ticks
from erelong.model.document import Document, Key
from erelong.store import ledger
from erelong.util import clock, threads


class Recurrence(Document, frozen=True, kw_only=True):
    job: str
    schedule: str
    last: int  # every tick up to this time has been dealt with

    def key(self) -> Key:
        return Key("cron", self.job)


class Recurring(Feature):
    def on_tick(self) -> None:
        enqueue_due(enabled=os.environ.get("ERELONG_RECURRING_JOBS") == "enabled")


def enqueue_due(*, enabled: bool = True) -> None:
    if enabled:
        registry.load()
    recurring = [(spec, spec.cron) for spec in registry.public() if spec.cron and enabled]
    seen = {one.job: one for one in ledger.partition(Recurrence, "cron", 10_000)}
    # A schedule that is gone is forgotten, so that if it comes back it starts from then.
    gone = seen.keys() - {spec.name for spec, _ in recurring}
    threads.each(lambda name: ledger.remove(seen[name]), gone)
    threads.each(lambda pair: _tick(*pair, seen.get(pair[0].name)), recurring)


def _tick(spec: Spec, cron: Cron, seen: Recurrence | None) -> None:
    now = clock.now()
    caught_up = Recurrence(job=spec.name, schedule=f"{cron.expression} {cron.tz}", last=now)
    # A schedule that is new starts from now. After an outage, only the latest missed tick runs.
    if seen and seen.schedule == caught_up.schedule:
        if (tick := ticks.latest(cron, seen.last, now)) is None:
            return
        _enqueue(spec, tick)
    ledger.change(seen, lambda old: old if old and old.last >= now else caught_up)


@scopes.entered()
def _enqueue(spec: Spec, tick: int) -> None:
    if draft := ticks.draft(spec.cls().set(**ticks.options("cron", tick))):
        drafts.check_queues([draft])
        [receipt] = ticks.enqueue([draft])
        if receipt.error:
            raise receipt.error
