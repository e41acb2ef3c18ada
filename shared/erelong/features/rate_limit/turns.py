"""Taking a turn under a rate limit. A job that finds the limit used up books a later time.

A fast rate is split between several windows, each with its share of the count, so that its writes
are spread over several keys.
"""

import zlib
from typing import NamedTuple

from erelong.execution.rules import Rate
from erelong.features.rate_limit.window import Window
from erelong.store import coalescing
from erelong.util import clock, threads

_STARTS_A_SECOND = 20  # for each window
_LEAST_SHARE = 50
_MOST_WINDOWS = 50
_SAME_WINDOW_FOR = clock.SECOND // 20  # so that jobs that a host starts together share a write
# SQS delays are whole seconds and deliveries vary, so a booked job may find its turn a moment off.
_WORTH_WAITING = 2 * clock.SECOND


class Turn(NamedTuple):
    at: int = 0  # zero: the start has been counted, and the job may go on
    booked: str = ""  # the window that has set `at` aside


def take(rate: Rate, name: str, *, booked: str, deadline: int, host: str) -> Turn:
    """`booked` is the window in which the job has booked the present time, if there is one."""
    windows = _windows(rate, name)
    if booked in windows:
        return _take(windows[booked], deadline, booked=True)
    number = zlib.crc32(host.encode()) + clock.now() // _SAME_WINDOW_FOR
    own = list(windows.values())[number % len(windows)]
    if len(windows) == 1:
        return _take(own, deadline)
    if _start(own):
        return Turn()
    # Bookings go to the window whose backlog is shortest, which may be one that has room now.
    return _take(min(threads.each(_current, windows.values(), 32), key=_next_time), deadline)


def give_back(window: str) -> None:
    """A job has ended before its booked time, so later jobs need not wait for it."""
    key = Window(name=window, count=1, per=1).key()
    coalescing.change(Window, key, lambda stored: stored and stored.unbooked())


def _windows(rate: Rate, name: str) -> dict[str, Window]:
    per = clock.span(rate.per)
    by_speed = rate.count * clock.SECOND // (per * _STARTS_A_SECOND)
    many = max(min(by_speed, rate.count // _LEAST_SHARE, _MOST_WINDOWS), 1)
    names = [name, *(f"{name}:{number}" for number in range(1, many))]
    return {
        one: Window(name=one, count=len(range(number, rate.count, many)), per=per)
        for number, one in enumerate(names)
    }


def _current(empty: Window) -> Window:
    stored = coalescing.change(Window, empty.key(), lambda found: found)
    return (stored or empty).at_rate(empty.count, empty.per)


def _next_time(window: Window) -> int:
    return max(window.horizon, window.free_at(clock.now()))


def _start(empty: Window) -> bool:
    """Count a start if there is room now. It books nothing."""
    return not _take(empty, deadline=1).at


def _take(wanted: Window, deadline: int, *, booked: bool = False) -> Turn:
    empty = Window(name=wanted.name, count=wanted.count, per=wanted.per)
    turn: Turn | None = None  # None: its turn is about to come, at `free`
    free = waited_for = 0

    def edit(stored: Window | None) -> Window | None:
        nonlocal turn, free
        window, now = (stored or empty).at_rate(empty.count, empty.per), clock.now()
        free = window.free_at(now)
        if booked and 0 < free - now <= _WORTH_WAITING and free != waited_for:
            turn = None
            return stored
        if free == now and (booked or window.horizon <= now):
            turn = Turn()
            return window.started(now)
        window, at = window.booked(now)
        if 0 < deadline < at:  # it waits only to be discarded
            turn = Turn(deadline + 1)
            return stored
        turn = Turn(at, empty.name)
        return window

    while True:
        coalescing.change(Window, empty.key(), edit)
        if turn is not None:
            return turn
        clock.sleep(max(free - clock.now(), 0) / clock.SECOND)
        waited_for = free
