"""Long waits. A queue's jobs that fall due in one window of time share one timer.

Their wakes are kept in the ledger, under the window's name, until `engine/releasing.py` sends them
on. They are rows of the table and not entries of the index, which may lag.
"""

import contextlib
import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from erelong.engine.run.host import SKEW
from erelong.model import bounds, messages
from erelong.model.document import Document, Key, Lane
from erelong.model.errors import ServiceError
from erelong.model.messages import Wake
from erelong.model.ports import Timers
from erelong.store import backend, ledger
from erelong.util import clock, ids, threads
from erelong.util.chunks import chunks
from erelong.util.text import to_json

SHARDS = 8  # of one window's rows. A partition takes 1,000 writes a second

# A far window is wide, and is split into narrower ones when it is released. The narrowest, the lead
# and three times the skew make SQS's longest delay, so DelaySeconds does the rest.
_WIDTHS = (32 * clock.DAY, clock.DAY, 12 * clock.MINUTE)
_LEAD = 150 * clock.SECOND  # two of the scheduler's ticks, in case the timer fails
_FARTHEST = 360 * clock.DAY  # an execution lasts at most a year, so a longer wait waits again
_WAKES_IN_A_ROW = 14  # about one write unit
_OVER_QUOTA = ("ThrottlingException", "ExecutionLimitExceeded")
_MOST_REMEMBERED = 10_000


class TimerWindow(NamedTuple):
    queue: str
    start: int
    width: int

    @property
    def name(self) -> str:
        digest = ids.derived(self.queue, str(self.width), length=12)
        return f"{self.queue[:40]}-{self.start // clock.SECOND}-{digest}"

    @property
    def release_at(self) -> int:
        return self.start - _LEAD

    def shard(self, number: int) -> str:
        return f"window:{self.name}:{number}"


class WindowProgress(Document, frozen=True, kw_only=True):
    """A window that has jobs. The index lists it until they have all been sent on."""

    window: TimerWindow
    cursors: tuple[str, ...] = ()  # for each shard, the last row that was sent on
    done: bool = False

    def key(self) -> Key:
        return Key(f"window:{self.window.name}")

    def listing(self) -> tuple[Lane, int] | None:
        return None if self.done else (Lane.WINDOWS, self.window.release_at)

    def expires_at(self) -> int:
        return self.window.release_at + bounds.RETENTION


class WindowRow(Document, frozen=True, kw_only=True):
    """Some of a window's wakes. It is named for them, so writing it twice is harmless."""

    window: TimerWindow
    wakes: Sequence[Wake]
    sequence: int  # keeps one process's jobs that are due at the same moment in their order

    def key(self) -> Key:
        digest = ids.derived(to_json(self.wakes), length=24)
        return Key(self.window.shard(int(digest, 16) % SHARDS), f"{self.wakes[0].at:017d}#{digest}")

    def expires_at(self) -> int:
        return self.window.release_at + bounds.RETENTION


@dataclass
class _Known:
    """What this process knows of a stack's timers."""

    opened: set[TimerWindow] = field(default_factory=set)
    throttled_until: int = 0


_known: weakref.WeakKeyDictionary[Timers, _Known] = weakref.WeakKeyDictionary()
_sequence = itertools.count()


class Added(NamedTuple):
    errors: dict[str, ServiceError]  # by job id
    missed: list[Wake]  # their windows may have been released without them


def add(queue: str, wakes: Sequence[Wake], now: int) -> Added:
    """Keep wakes that are too far off for SQS until their windows are released."""
    windows: dict[TimerWindow, list[Wake]] = defaultdict(list)
    for wake in sorted(wakes, key=lambda wake: wake.at):
        windows[_window_for(queue, wake.at, now)].append(wake)
    try:
        ledger.overwrite([row for window in windows for row in _rows(window, windows[window])])
    except ServiceError as error:
        return Added({wake.id: error for wake in wakes}, [])
    added = Added({}, [])

    def one(window: TimerWindow) -> None:
        try:
            # The clock is read after the rows are written, however long that took.
            if not (_open(window) and clock.now() < window.release_at - 2 * SKEW):
                added.missed.extend(windows[window])
        except ServiceError as error:
            added.errors.update({wake.id: error for wake in windows[window]})

    threads.each(one, windows)
    return added


def progress_of(window: TimerWindow) -> WindowProgress | None:
    return ledger.get(WindowProgress, WindowProgress(window=window).key())


def forget(window: TimerWindow) -> None:
    _knowledge().opened.discard(window)


def _window_for(queue: str, at: int, now: int) -> TimerWindow:
    """The widest window that is sure to be released later than now."""
    at = min(at, now + _FARTHEST)
    width = next(width for width in _WIDTHS if at - now > width + _LEAD + 3 * SKEW)
    return TimerWindow(queue, at - at % width, width)


def _rows(window: TimerWindow, wakes: Sequence[Wake]) -> Iterator[WindowRow]:
    for some in chunks(wakes, _WAKES_IN_A_ROW):
        yield WindowRow(window=window, wakes=some, sequence=next(_sequence))


def _open(window: TimerWindow) -> bool:
    """See that the window will be released. Returns False if that has begun."""
    known = _knowledge()
    if window in known.opened:
        return True
    if (progress := progress_of(window)) is None:
        _start_timer(window, known)
        with contextlib.suppress(ledger.Changed):
            ledger.swap(None, WindowProgress(window=window))
    elif progress.cursors:
        return False
    if len(known.opened) >= _MOST_REMEMBERED:
        known.opened.clear()
    known.opened.add(window)
    return True


def _start_timer(window: TimerWindow, known: _Known) -> None:
    """The quota is the whole account's. Past it, the scheduler releases the window instead."""
    if clock.now() < known.throttled_until:
        return
    body = messages.window_due(window.start, window.width)
    try:
        backend.current().timers.start(window.name, window.release_at, window.queue, body)
    except ServiceError as error:
        if error.code not in _OVER_QUOTA:
            raise
        known.throttled_until = clock.now() + clock.MINUTE


def _knowledge() -> _Known:
    return _known.setdefault(backend.current().timers, _Known())
