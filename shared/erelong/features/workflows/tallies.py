"""Counting a batch's members in a tree, so that no item takes more than about 100 writes."""

from collections.abc import Iterator
from typing import NamedTuple

from erelong.model import bounds
from erelong.model.document import Document, Key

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


class Tally(Document, frozen=True, kw_only=True):
    """A node. Each number has a bit for each child, so counting twice changes nothing."""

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

    def standing(self, all_bits: int) -> Standing | None:
        if self.ended != all_bits:
            return None
        return Standing(self.succeeded == all_bits, self.stopped != 0, self.final == all_bits)
