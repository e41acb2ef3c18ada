"""A key's line: a log of tickets that only grows at its end.

One conditional write appends an enqueue's tickets, after its records are stored. So the order is
that of those writes, no clock has a part in it, and an enqueue that fails leaves no gap. The line's
own document has the latest few tickets, and pages have the rest.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from erelong.engine.attachments import FIRST_CHECK, Attachment
from erelong.features.order import places
from erelong.model.document import Key, Lane, position
from erelong.store import ledger
from erelong.util import clock, ids
from erelong.util.chunks import chunks

_MOST_RECENT = 16  # tickets, which keeps a line's document within one write unit
_PAGE = 200


class Line(Attachment, frozen=True, kw_only=True):
    """Its `job_id` is that of the dead job that holds it up, if there is one."""

    prefix = "order"

    name: str
    epoch: str = ""  # names its pages, since positions begin again when an idle line has expired
    head: int = 0  # every job before this position has ended. Some after it may have too
    end: int = 0
    recent: tuple[str, ...] = ()  # the tickets just before `end`
    emptied_at: int = 0

    def key(self) -> Key:
        return Key(f"order:{self.name}")

    def listing(self) -> tuple[Lane, int] | None:
        return (Lane.HELD_KEYS, self.check_at) if self.job_id else super().listing()

    def expires_at(self) -> int:
        return self.emptied_at and self.emptied_at + clock.DAY

    def stored(self) -> dict[str, Any]:
        return {**super().stored(), "v": 2}

    def check(self) -> None:
        """A process may have died between the end of the last job and saying so here."""
        records = ((ledger.record(places.job_id(t)), t) for _, t in tickets(self, self.head))
        if any(places.holds(record, t) or places.lingers(record) for record, t in records):
            later = self.lasting_until(0)
            ledger.change(self, lambda latest: later if latest is self else latest)
        else:
            move_head(self, self.end, "")


class Page(Attachment, frozen=True, kw_only=True):
    """A stretch of a line. Whoever writes it, it has the same tickets at the same positions."""

    prefix = "order-page"

    name: str
    epoch: str
    end: int
    tickets: tuple[str, ...]

    def key(self) -> Key:
        return Key(f"order-page:{self.name}:{self.epoch}", position(self.end))

    def stored(self) -> dict[str, Any]:
        return {**super().stored(), "v": 2}

    def check(self) -> None:
        line = get(self.name)
        if line and line.epoch == self.epoch and line.head < self.end:
            if line.job_id:  # it is listed as held, so it gets no check of its own
                line.check()
            ledger.overwrite([self.lasting_until(0)])
        else:
            self.discard()


def get(name: str) -> Line | None:
    return ledger.get(Line, Line(name=name, job_id="").key())


def append(line: Line | None, name: str, new: Sequence[str]) -> None:
    """All or none. If an answer is lost a ticket may be added twice, and the first one counts."""

    def appended(latest: Line | None) -> Line:
        latest = _paged(latest or Line(name=name, job_id="", epoch=ids.random(8)))
        if not (added := [ticket for ticket in new if ticket not in latest.recent]):
            return latest
        return latest.but(
            end=latest.end + len(added),
            recent=(*latest.recent, *added),
            emptied_at=0,
            check_at=latest.check_at or clock.now() + FIRST_CHECK,
        )

    ledger.change(line, appended)


def tickets(line: Line, start: int) -> Iterator[tuple[int, str]]:
    """Each ticket from `start` on, with its position. Pages are read as they are needed."""
    pages = 1
    while start < line.end - len(line.recent):
        found = ledger.partition(
            Page, f"order-page:{line.name}:{line.epoch}", pages, position(start)
        )
        if not found:  # the line has moved on so far that they have been removed
            break
        for page in found:
            yield from _numbered(page.tickets, page.end, start)
            start = page.end
        pages = min(4 * pages, 64)
    yield from _numbered(line.recent, line.end, start)


def move_head(line: Line, head: int, dead: str) -> None:
    """The jobs before `head` have ended. `dead` is the id of the one there, if it is dead."""

    def moved(latest: Line | None) -> Line | None:
        if not latest or latest.epoch != line.epoch or latest.head > head:
            return latest
        if (latest.head, latest.job_id) == (head, dead):
            return latest
        kept = latest.recent[max(len(latest.recent) - (latest.end - head), 0) :]
        latest = _paged(latest.but(head=head, recent=kept, job_id=dead))
        return latest if head < latest.end else latest.but(check_at=0, emptied_at=clock.now())

    ledger.change(line, moved)


def watch(name: str) -> None:
    """See that a held line has a page, since the sweeper finds such a line only by its pages."""
    if (line := get(name)) and line.job_id:
        ledger.change(line, lambda latest: latest and _paged(latest, always=True))


def _numbered(stretch: Sequence[str], end: int, start: int) -> list[tuple[int, str]]:
    return [pair for pair in enumerate(stretch, end - len(stretch)) if pair[0] >= start]


def _paged(line: Line, *, always: bool = False) -> Line:
    """If it has many recent tickets, write them to pages and return the line without them."""
    if len(line.recent) <= (0 if always else _MOST_RECENT):
        return line
    pages, end = [], line.end - len(line.recent)
    for stretch in chunks(line.recent, _PAGE):
        end += len(stretch)
        page = Page(name=line.name, epoch=line.epoch, end=end, tickets=tuple(stretch), job_id="")
        pages.append(page.lasting_until(0))
    ledger.overwrite(pages)
    return line.but(recent=())
