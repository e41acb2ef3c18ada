"""The scheduler hands due schedules to the consumers, and an edit calls off the ticks that wait."""

from collections.abc import Sequence

from erelong.engine import pauses
from erelong.engine.enqueue import drafts, submit
from erelong.engine.extensions import Feature
from erelong.engine.run.admission import Admission
from erelong.features.schedules import origin, stored
from erelong.model.document import Document, Key, Lane
from erelong.model.record import Record
from erelong.store import index, ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks
from erelong.util.text import to_json

FIRE = "erelong.FireSchedules"  # the built-in job, which `erelong.scheduling` defines
FIRE_ATTEMPTS = 4
AGAIN_AFTER = 10 * clock.MINUTE  # a schedule that is still due is then handed out again

_EACH = 200  # schedules for one job
_PAGE = 20_000
_OVERLAP = 30 * clock.SECOND  # for the index's lag, and for clocks that differ
_QUEUES = ("high", "default", "low")


class HandedOut(Document, frozen=True, kw_only=True):
    """Keeps each minute from handing out again all that a slow queue has not yet come to."""

    until: int = 0
    everything_at: int = 0

    def key(self) -> Key:
        return Key("schedules", "handed out")

    def expires_at(self) -> int:
        return self.until + clock.DAY


class Schedules(Feature):
    def on_tick(self) -> None:
        hand_out()

    def erase_schedules(self, tag: str, *, dry_run: bool) -> list[str]:
        names = stored.tagged(tag)
        threads.each(stored.remove, [] if dry_run else names)
        return names

    def admit(self, record: Record, admission: Admission) -> Record | None:
        return None if origin.call_off_if_outdated(record) else record


def hand_out() -> None:
    """With nothing due, this is one query for each of the index's shards."""
    now, mark = clock.now(), ledger.get(HandedOut, HandedOut().key()) or HandedOut()
    everything = now >= mark.everything_at + AGAIN_AFTER
    since, cursor, any_due = 0 if everything else mark.until - _OVERLAP, "", False
    while True:
        entries, cursor = index.page([Lane.SCHEDULES], _PAGE, since=since, until=now, cursor=cursor)
        if entries:
            _enqueue([stored.name_in(entry.key) for entry in entries])
            any_due = True
        if not cursor:
            break
    if any_due:
        ledger.overwrite(
            [HandedOut(until=now, everything_at=now if everything else mark.everything_at)]
        )


def _enqueue(names: Sequence[str]) -> None:
    paused = pauses.paused()
    options = {"queue": next((queue for queue in _QUEUES if queue not in paused), _QUEUES[0])}
    made = [
        drafts.compose(FIRE, to_json({"keys": some}).encode(), options, max_attempts=FIRE_ATTEMPTS)
        for some in chunks(names, _EACH)
    ]
    for receipt in submit.submit(made):
        if receipt.error:
            raise receipt.error
