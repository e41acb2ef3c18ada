"""Who holds a limit's slots.

A limit is split into groups of ten slots. Each group is one document with its own line of waiting
jobs, so a large limit spreads its writes over many keys.
"""

from collections.abc import Callable

from erelong.model.document import Document, Key, Lane
from erelong.store import coalescing, ledger
from erelong.util import clock

GROUP_SIZE = 10

_IDLE_CHECK = 5 * clock.MINUTE  # for jobs that wait though no slot is held


class Slots(Document, frozen=True, kw_only=True):
    name: str
    count: int  # as the class that last asked for a slot had it
    holders: dict[str, int] = {}  # each one's token, and when its lease ends
    waiting: tuple[str, ...] = ()  # the queues that may have jobs in the line
    changed_at: int = 0

    def key(self) -> Key:
        return Key(f"slots:{self.name}")

    def listing(self) -> tuple[Lane, int] | None:
        if not (self.holders or self.waiting):
            return None
        return Lane.LIMITS, min(self.holders.values(), default=self.changed_at + _IDLE_CHECK)

    def expires_at(self) -> int:
        return 0 if self.listing() else self.changed_at + clock.DAY

    def others(self, owner: str = "") -> dict[str, int]:
        """The holders whose leases are alive, but for `owner`."""
        now = clock.now()
        return {who: until for who, until in self.holders.items() if until > now and who != owner}

    @property
    def free(self) -> int:
        return max(self.count - len(self.others()), 0)

    def taken(self, owner: str, count: int, until: int) -> "Slots":
        """With a slot for `owner` if fewer than `count` others have one, and otherwise without."""
        others = self.others(owner)
        if len(others) < count:
            until = max(until, self.holders.get(owner, 0))
            return self.but(count=count, holders={**others, owner: until})
        return self.without(owner)

    def without(self, owner: str) -> "Slots":
        return self.but(holders=self.others(owner)) if owner in self.holders else self

    def with_waiters(self, queue: str, waiting: bool) -> "Slots":
        others = set(self.waiting) - {queue}
        return self.but(waiting=tuple(sorted(others | {queue} if waiting else others)))


def groups(name: str, count: int) -> dict[str, int]:
    """The names of a limit's groups, and how many slots each has."""
    return {
        f"{name}:{first}" if first else name: min(count - first, GROUP_SIZE)
        for first in range(0, count, GROUP_SIZE)
    }


def get(group: str) -> Slots:
    empty = Slots(name=group, count=1)
    return ledger.get(Slots, empty.key()) or empty


def change(group: str, edit: Callable[[Slots], Slots]) -> Slots:
    """Nothing is written if `edit` changes nothing."""
    empty = Slots(name=group, count=1)

    def edited(stored: Slots | None) -> Slots | None:
        old = stored or empty
        return stored if (new := edit(old)) == old else new.but(changed_at=clock.now())

    return coalescing.change(Slots, empty.key(), edited) or empty
