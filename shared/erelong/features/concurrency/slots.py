"""Who holds a limit's slots.

A limit is split into groups of ten slots. Each group is one document with its own line of waiting
jobs, so a large limit spreads its writes over many keys.
"""

from collections.abc import Callable

from erelong.model.document import Document, Key, Lane
from erelong.store import coalescing, ledger
from erelong.util import clock, threads

GROUP_SIZE = 10

_IDLE_CHECK = 5 * clock.MINUTE  # for jobs that wait though no slot is held


class Slots(Document, frozen=True, kw_only=True):
    """One group of a limit's slots."""

    name: str
    count: int  # of the whole limit, according to the last job that took a slot
    holders: dict[str, int] = {}  # each one's token, and when its lease ends
    waiting: tuple[str, ...] = ()  # the queues that may have jobs in any of the limit's lines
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
        """The holders whose leases have not ended, except `owner`."""
        now = clock.now()
        return {who: until for who, until in self.holders.items() if until > now and who != owner}

    def size(self, count: int) -> int:
        """How many slots this group has in a limit of `count`."""
        first = int(self.name.partition(":")[2] or 0)
        return max(min(count - first, GROUP_SIZE), 0)

    @property
    def free(self) -> int:
        return max(self.size(self.count) - len(self.others()), 0)

    @property
    def siblings(self) -> list[str]:
        """The names of the limit's other groups."""
        return groups_after(self.name, groups(self.name.partition(":")[0], self.count))

    def taken(self, owner: str, count: int, until: int) -> "Slots":
        """With a slot for `owner` if the group has room, and otherwise without one."""
        others, excess = self.others(owner), self._excess(count)
        if len(others) + excess >= self.size(count):
            return self.without(owner)
        holders = {**others, owner: max(until, self.holders.get(owner, 0))}
        return self.but(count=self.count if excess else count, holders=holders)

    def without(self, owner: str) -> "Slots":
        return self.but(holders=self.others(owner)) if owner in self.holders else self

    def with_waiters(self, queue: str, count: int) -> "Slots":
        return self.but(waiting=tuple(sorted({*self.waiting, queue})), count=max(self.count, count))

    def without_waiters(self, queue: str) -> "Slots":
        return self.but(waiting=tuple(one for one in self.waiting if one != queue))

    def _excess(self, count: int) -> int:
        """After a limit is lowered, how many jobs still run in slots that other groups lost."""
        siblings = threads.each(get, self.siblings) if count < self.count else []
        return sum(max(len(group.others()) - group.size(count), 0) for group in siblings)


def groups(limit: str, count: int) -> list[str]:
    """The names of a limit's groups. Each but the first ends in the number of its first slot."""
    return [f"{limit}:{first}" if first else limit for first in range(0, count, GROUP_SIZE)]


def groups_after(group: str, names: list[str]) -> list[str]:
    """The other groups, from the next one round, so that searches start in different places."""
    at = names.index(group) if group in names else len(names)
    return names[at + 1 :] + names[:at]


def get(group: str) -> Slots:
    empty = Slots(name=group, count=1)
    return ledger.get(Slots, empty.key()) or empty


def read(names: list[str]) -> list[Slots]:
    """A host's threads share these reads."""
    return threads.each(lambda name: change(name, lambda group: group), names, 32)


def change(group: str, edit: Callable[[Slots], Slots]) -> Slots:
    """Nothing is written if `edit` changes nothing."""
    empty = Slots(name=group, count=1)

    def edited(stored: Slots | None) -> Slots | None:
        old = stored or empty
        return stored if (new := edit(old)) == old else new.but(changed_at=clock.now())

    return coalescing.change(Slots, empty.key(), edited) or empty
