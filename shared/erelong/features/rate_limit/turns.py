"""Rate limits. A job that finds the limit used up books a later time."""

from erelong.execution.rules import Rate
from erelong.features.rate_limit.window import Window
from erelong.model.record import Record
from erelong.store import coalescing
from erelong.util import clock

# SQS delays are whole seconds and deliveries vary, so a booked job may find its turn a moment off.
_WORTH_WAITING = 2 * clock.SECOND


def turn(rate: Rate, name: str, *, booked: bool, deadline: int) -> tuple[int, str]:
    """Count a start and return zero, or return a later time. With it comes the booking, if any."""
    empty = Window(name=name, count=rate.count, per=clock.span(rate.per))
    at: int | None = None  # None: its turn is about to come, at `free`
    free, waited_for, booking = 0, 0, ""

    def take(stored: Window | None) -> Window | None:
        nonlocal at, free, booking
        window, now = (stored or empty).at_rate(empty.count, empty.per), clock.now()
        free = window.free_at(now)
        if booked and 0 < free - now <= _WORTH_WAITING and free != waited_for:
            at = None
            return stored
        if free == now and (booked or window.horizon <= now):
            at, booking = 0, ""
            return window.started(now)
        window, at = window.booked(now)
        if 0 < deadline < at:  # it waits only to be discarded
            at, booking = deadline + 1, ""
            return stored
        booking = name
        return window

    while True:
        coalescing.change(Window, empty.key(), take)
        if at is not None:
            return at, booking
        clock.sleep(max(free - clock.now(), 0) / clock.SECOND)
        waited_for = free


def give_back(record: Record) -> None:
    """A job has ended before its booked time, so later jobs need not wait for it."""
    key = Window(name=record.booked, count=1, per=1).key()
    coalescing.change(Window, key, lambda window: window and window.unbooked())
