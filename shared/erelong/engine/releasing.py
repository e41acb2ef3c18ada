"""Releasing a window: each of its jobs gets a delayed message, or a place in a narrower window.

The consumer does it when the window's timer ends. The scheduler does it if that has not happened:
the timer was stopped or never started, or its message is lost or waits in a slow or paused queue.
"""

from collections.abc import Sequence

from erelong.engine import wakeups, windows
from erelong.engine.run.host import SKEW
from erelong.engine.windows import TimerWindow, WindowProgress, WindowRow
from erelong.model import bounds, messages
from erelong.model.document import Entry
from erelong.model.ports import Outgoing
from erelong.store import backend, ledger
from erelong.util import clock, threads

GRACE = 20 * clock.SECOND  # that the scheduler leaves to the consumer

_PAGE = 100  # rows from each shard
_LONGEST_TURN = 60.0  # seconds
_SCHEDULERS_TURN = 10.0


def on_message(window: TimerWindow, time_left: float) -> None:
    early = window.release_at - clock.now()
    if early <= SKEW:
        _release(window, clock.now() + clock.span(min(time_left / 2, _LONGEST_TURN)))
    elif early <= bounds.MAX_SQS_DELAY:
        _send_again(window, clock.whole_seconds(early))


def sweep(entries: Sequence[Entry]) -> None:
    until = clock.now() + clock.span(_SCHEDULERS_TURN)

    def one(entry: Entry) -> None:
        progress = clock.now() < until and ledger.get_if_readable(WindowProgress, entry.key)
        if progress and backend.current().queues.exists(progress.window.queue):
            _release(progress.window, until)

    threads.each(one, entries, 4)


def _release(window: TimerWindow, until: int) -> None:
    """The ledger notes each page that is sent, so a repeat or a crash sends one twice at most."""
    windows.forget(window)
    stored = windows.progress_of(window)
    while not (stored and stored.done):
        try:
            stored = ledger.swap(stored, _send_page(stored or WindowProgress(window=window)))
        except ledger.Changed:
            return  # someone else is releasing it, and goes on
        if not stored.done and clock.now() >= until:
            _send_again(window, 0)
            return


def _send_page(progress: WindowProgress) -> WindowProgress:
    window, cursors = progress.window, progress.cursors or ("",) * windows.SHARDS

    def read(shard: int) -> list[WindowRow]:
        return ledger.partition(WindowRow, window.shard(shard), _PAGE, cursors[shard])

    pages = threads.each(read, range(windows.SHARDS))
    rows = sorted((row for page in pages for row in page), key=lambda row: row.sequence)
    wakes = dict.fromkeys(wake for row in rows for wake in row.wakes)
    wakeups.forward(window.queue, sorted(wakes, key=lambda wake: wake.at))
    ends = (page[-1].key().item if page else old for page, old in zip(pages, cursors, strict=True))
    return progress.but(cursors=tuple(ends), done=all(len(page) < _PAGE for page in pages))


def _send_again(window: TimerWindow, delay: int) -> None:
    message = Outgoing(messages.window_due(window.start, window.width), delay)
    for error in backend.current().queues.send(window.queue, [message]).values():
        raise error
