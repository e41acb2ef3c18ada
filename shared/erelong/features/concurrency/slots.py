"""Concurrency limits. A job that finds no slot is parked, and woken when one is kept for it."""

from erelong.engine import wakeups
from erelong.model.decide import Decision, decide
from erelong.model.document import Document, Key, Lane, position
from erelong.model.record import Record
from erelong.store import coalescing, ledger
from erelong.util import clock, threads

_KEPT_FOR = 15 * clock.MINUTE  # how long a slot waits for the job that was woken to take it


class Slots(Document, frozen=True, kw_only=True):
    """One limit. It exists, and the sweeper sees it, as long as it has holders or waiters."""

    name: str
    count: int
    # Until when each is held: by a claim's token, or by the id of the job that it is kept for.
    holders: dict[str, int] = {}

    def key(self) -> Key:
        return Key(f"slots:{self.name}")

    def listing(self) -> tuple[Lane, int]:
        return Lane.SLOTS, min(self.holders.values(), default=clock.now())

    def live(self, without: str = "") -> dict[str, int]:
        now = clock.now()
        return {who: until for who, until in self.holders.items() if until > now and who != without}


class Waiter(Document, frozen=True, kw_only=True):
    name: str
    job_id: str
    since: int

    def key(self) -> Key:
        return Key(f"waiters:{self.name}", f"{position(self.since)}#{self.job_id}")


def acquire(name: str, count: int, job_id: str, owner: str, until: int) -> bool:
    """Take the slot that is kept for the job, or a free one."""

    def take(slots: Slots | None) -> Slots | None:
        others = slots.live(without=job_id) if slots else {}
        if owner in others or len(others) >= count:
            return slots
        return Slots(name=name, count=count, holders={**others, owner: until})

    taken = coalescing.change(Slots, _key(name), take)
    return taken is not None and owner in taken.holders


def renew(name: str, owner: str, until: int) -> None:
    def extend(slots: Slots | None) -> Slots | None:
        held = slots and slots.holders.get(owner, until) < until
        return slots.but(holders={**slots.holders, owner: until}) if slots and held else slots

    coalescing.change(Slots, _key(name), extend)


def park(record: Record, name: str, count: int) -> None:
    # In this order: a slot freed from now on finds the waiter, one freed before is found here, and
    # if either wakes the job then the last write fails and the consumer looks again.
    ledger.overwrite([Waiter(name=name, job_id=record.id, since=record.available_at)])
    promote(name, count)
    ledger.swap(record, record.but(parked=True, slots=name))


def release(name: str, holder: str) -> None:
    if slots := _drop(name, holder):
        promote(name, slots.count)


def promote(name: str, count: int) -> None:
    """Keep each free slot for the job that has waited longest, and wake it."""
    while True:
        slots = _get(name)
        holders = slots.live() if slots else {}
        free = (slots.count if slots else count) - len(holders)
        if free <= 0:
            return
        waiting = ledger.partition(Waiter, f"waiters:{name}", free + len(holders))
        chosen = [waiter for waiter in waiting if waiter.job_id not in holders][:free]
        if not (chosen or holders):
            if slots is None or ledger.remove(slots):
                return
            continue
        holders.update({waiter.job_id: clock.now() + _KEPT_FOR for waiter in chosen})
        if slots and holders == slots.holders:
            return
        try:
            ledger.swap(slots, (slots or Slots(name=name, count=count)).but(holders=holders))
        except ledger.Changed:
            continue
        if all(threads.each(_wake, chosen)):
            return


def _wake(waiter: Waiter) -> bool:
    """Returns whether the job still wanted its slot."""
    record = ledger.record(waiter.job_id)
    if record:
        record = ledger.update(record, lambda now: _unparked(now, waiter.name))
    step = decide(record, clock.now())
    if record and step in (
        Decision.RUN,
        Decision.WAIT,
    ):  # it was due by the clock of whoever parked it
        wakeups.send([record])
    if step is not Decision.RUN:
        _drop(waiter.name, waiter.job_id)
    ledger.remove(waiter)
    return step is Decision.RUN


def _unparked(record: Record, name: str) -> Record:
    step = decide(record, clock.now())
    if step is Decision.RUN:
        return record.but(parked=False, slots=name, sweep_at=clock.now())
    return record.but(parked=False) if record.parked or step is Decision.WAIT else record


def _drop(name: str, holder: str) -> Slots | None:
    def without(slots: Slots | None) -> Slots | None:
        return slots.but(holders=slots.live(holder)) if slots and holder in slots.holders else slots

    return coalescing.change(Slots, _key(name), without)


def _get(name: str) -> Slots | None:
    return ledger.get(Slots, _key(name))


def _key(name: str) -> Key:
    return Slots(name=name, count=0).key()
