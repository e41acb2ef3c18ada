"""A tag's jobs, newest first.

The rows are stored by id, so they are read and then sorted. A very large tag is taken in parts.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from erelong.features import tags
from erelong.model.document import Key
from erelong.model.errors import InvalidJob
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import index, ledger
from erelong.util import threads

_MOST_UNDATED = 2000  # rows of release 0.1.0 whose records are read for their time


class TagPosition(NamedTuple):
    """A job's place in the order. Its text is a cursor."""

    enqueued_at: int
    job_id: str
    after: str = ""  # these two bound the ids in its part
    last: str = ""

    def __str__(self) -> str:
        return "#".join(map(str, self))

    @classmethod
    def parse(cls, cursor: str) -> "TagPosition":
        if not (found := re.fullmatch(r"([0-9]{1,18})#([^#]*)#([^#]*)#([^#]*)", cursor)):
            raise InvalidJob("cursor must be the one that the last page of this search gave.")
        return cls(int(found[1]), found[2], found[3], found[4])


class Part(NamedTuple):
    places: list[TagPosition]
    cursor: str  # of the next part. Empty if this is the last


def parts(tag: str, state: State | None = None, cursor: str = "") -> Iterator[Part]:
    """The jobs after `cursor` that may have this tag and state. Only their records can tell."""
    start = TagPosition.parse(cursor) if cursor else None
    after, last = (start.after, start.last) if start else ("", "")
    while True:
        rows, last = tags.read(tag, after, last)
        times = _times([row for row in rows if state is None or row.ended in (None, state)])
        places = sorted(
            (TagPosition(at, id_, after, last) for id_, at in times.items()), reverse=True
        )
        left = [place for place in places if not start or place[:2] < start[:2]]
        yield Part(left, last and str(TagPosition(index.FOREVER, "", after=last)))
        if not last:
            return
        start, after, last = None, last, ""


def _times(rows: list[tags.Tagged]) -> dict[str, int]:
    times = {row.job_id: row.enqueued_at for row in rows}
    undated = sorted(Key(job_id) for job_id, at in times.items() if not at)[:_MOST_UNDATED]
    records = threads.each(lambda key: ledger.get_if_readable(Record, key), undated, 32)
    return times | {record.id: record.enqueued_at for record in records if record}
