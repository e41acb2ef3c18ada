"""Counting a batch's members in a tree, so that no item takes more than about 100 writes."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from erelong.engine import attachments, trimming
from erelong.model import bounds
from erelong.model.document import Key
from erelong.store import ledger
from erelong.util import clock, threads

FAN_IN = 100
_TOGETHER = 10  # the messages of one invocation


class Standing(NamedTuple):
    """Of a member that has finished or died, or of a node whose children all have."""

    succeeded: bool  # all of them
    stopped: bool  # one of them can never succeed: it was cancelled, discarded or deleted
    final: bool  # none of them is dead, so nothing can change


class Place(NamedTuple):
    """One of the `width` members (level 0) or nodes at a level of the tree."""

    level: int
    number: int
    width: int

    @property
    def parent(self) -> "Place":
        # Neighbours, which finish together, report to different nodes.
        nodes = -(-self.width // FAN_IN)
        return Place(self.level + 1, self.number % nodes, nodes)

    @property
    def bit(self) -> int:
        return 1 << self.number // self.parent.width

    @property
    def all_bits(self) -> int:
        """A bit for this place and each of its siblings."""
        parent = self.parent
        return (1 << len(range(parent.number, self.width, parent.width))) - 1


def member_id(batch: str, index: int) -> str:
    return f"{batch}-{index}"


def by_node(members: range, size: int) -> list[int]:
    """In the order to wake them: those that run together share a node, and so share its writes."""
    nodes = Place(0, 0, size or 1).parent.width
    return sorted(members, key=lambda n: ((n - members.start) // (nodes * _TOGETHER), n % nodes))


def node_key(batch: str, level: int, number: int) -> Key:
    return Key(f"batch:{batch}:{level}:{number}")


def levels(batch: str, size: int) -> Iterator[list[Key]]:
    """The keys of a batch's nodes, from the lowest level up."""
    place = Place(0, 0, size)
    while size and (place.level == 0 or place.width > 1):
        place = place.parent
        yield [node_key(batch, place.level, number) for number in range(place.width)]


class Tally(attachments.Attachment, frozen=True, kw_only=True):
    """A node. Each number has a bit for each child, so counting twice changes nothing.

    If its members are kept long, it also brings the sweeper to trim them, so they need no row each.
    """

    prefix = "batch"

    job_id: str = ""
    width: int = 0  # how many nodes its level has, if its members are to be trimmed
    batch: str
    level: int
    number: int
    ended: int = 0
    succeeded: int = 0
    stopped: int = 0
    final: int = 0
    closed_at: int = 0

    def key(self) -> Key:
        return node_key(self.batch, self.level, self.number)

    def expires_at(self) -> int:
        return self.closed_at and self.closed_at + bounds.LONG_RETENTION

    def counting(self, bit: int, standing: Standing) -> "Tally":
        counted = self.but(
            ended=self.ended | bit,
            succeeded=self.succeeded | bit * standing.succeeded,
            stopped=self.stopped | bit * standing.stopped,
            final=self.final | bit * standing.final,
        )
        return self if counted == self else counted

    def trimming_by(self, moment: int, width: int) -> "Tally":
        return self if 0 < self.check_at <= moment else self.but(check_at=moment, width=width)

    def check(self) -> None:
        bits = (bit for bit in range(self.final.bit_length()) if self.final >> bit & 1)
        members = [member_id(self.batch, bit * self.width + self.number) for bit in bits]
        times = filter(None, threads.each(trimming.trim_if_due, ledger.records(members)))
        soonest = min(times, default=0)  # an hour after which its neighbours are due too
        with contextlib.suppress(ledger.Changed):  # then it is still due at the next tick
            ledger.swap(self, self.but(check_at=soonest and soonest + clock.HOUR))

    def standing(self, all_bits: int) -> Standing | None:
        if self.ended != all_bits:
            return None
        return Standing(self.succeeded == all_bits, self.stopped != 0, self.final == all_bits)
