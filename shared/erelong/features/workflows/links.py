"""What a job's record says of the chain or the batch that it is in."""

import msgspec

from erelong.model import formats
from erelong.model.record import Extension, Record

GATE = "erelong.Batch"  # the name of the records that mark a batch's start and end. They never run
HELD = formats.HELD  # the block of a job that waits for another job


class Member(msgspec.Struct, frozen=True, array_like=True):
    """A job's place in a batch."""

    batch: str
    index: int
    size: int
    awaited: bool = False  # a callback may read its record, long after it has finished


class Links(Extension, frozen=True):
    next_job: str = msgspec.field(default="", name="then")  # which this job's success releases
    member: Member | None = msgspec.field(default=None, name="seat")
    batch: str = ""  # that this job is a callback or a gate of
    size: int = 0  # in a gate: how many members the batch has
    fan_out_cursor: int = msgspec.field(default=0, name="fanned")  # how many it has dealt with

    @property
    def batch_id(self) -> str:
        return self.member.batch if self.member else self.batch


def is_held(record: Record) -> bool:
    """Whether it waits for another job, or was cancelled while it did."""
    return record.blocked == HELD
