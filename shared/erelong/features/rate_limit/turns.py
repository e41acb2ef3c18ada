"""Taking a turn under a rate limit. A job that finds the limit used up books a later time.

A fast rate is split between several windows, each with its share of the count, so that its writes
are spread over several keys.
"""

from typing import NamedTuple

from erelong.features.rate_limit.window import Window
from erelong.store import coalescing
from erelong.util import clock, threads

_STARTS_A_SECOND = 20  # for each window
_LEAST_SHARE = 50  # of the count, for each window
_MOST_WINDOWS = 50
_AS_SOON = clock.SECOND  # windows whose next times are this close are equally good to book in
# SQS delays are whole seconds and deliveries vary, so a booked job may arrive just before its turn.
_WORTH_WAITING = 2 * clock.SECOND


class Turn(NamedTuple):
    at: int = 0  # zero: the start has been counted, and the job may go on
    booked: str = ""  # the window that has set `at` aside


def take(
    count: int, per: int, name: str, *, booked: str, booking: str, deadline: int, host: str
) -> Turn:
    """`booked` is the window in which the job has booked the present time, if there is one.

    `booking` tells that booking from any other.
    """
    windows = windows_of(count, per, name)
    for window in windows:
        if window.name == booked:
            return _take(window, deadline, booking)
    own = windows[coalescing.shard(host, len(windows))]
    if len(windows) == 1:
        return _take(own, deadline)
    if _start(own):
        return Turn()
    now = clock.now()
    times = dict(zip(windows, threads.each(_next_time, windows, 32), strict=True))
    if any(_start(window) for window in _by(now, times, host)):
        return Turn()
    soon = max(min(times.values()), now) + _AS_SOON
    return _take(own if times[own] <= soon else _by(soon, times, host)[0], deadline)


def give_back(window: str) -> None:
    """A job has ended before its booked time, so later jobs need not wait for it."""
    key = Window(name=window, count=1, per=1).key()
    coalescing.change(Window, key, lambda stored: stored and stored.unbooked())


def windows_of(count: int, per: int, name: str) -> list[Window]:
    """As they are before their first use."""
    by_speed = count * clock.SECOND // (per * _STARTS_A_SECOND)
    many = max(min(by_speed, count // _LEAST_SHARE, _MOST_WINDOWS), 1)
    return [
        Window(name=f"{name}:{n}" if n else name, count=len(range(n, count, many)), per=per)
        for n in range(many)
    ]


def _next_time(empty: Window) -> int:
    """Zero if it has room now. A host's jobs share the read."""
    stored, now = coalescing.change(Window, empty.key(), lambda found: found), clock.now()
    at = (stored or empty).at_rate(empty.count, empty.per).next_time(now)
    return at if at > now else 0


def _by(moment: int, times: dict[Window, int], host: str) -> list[Window]:
    """The windows that have room by `moment`. Hosts get different orders, to spread the writes."""
    found = [window for window, at in times.items() if at <= moment]
    first = coalescing.shard(host, len(found) or 1)
    return found[first:] + found[:first]


def _start(empty: Window) -> bool:
    """Count a start if there is room now. With a deadline in the past, nothing is booked."""
    return not _take(empty, deadline=1).at


def _take(empty: Window, deadline: int, booking: str = "") -> Turn:
    """Count a start if there is room now, and otherwise book the window's next time."""
    turn: Turn | None = None  # None: its turn is about to come, at `free`
    free = waited_for = 0

    def edit(stored: Window | None) -> Window | None:
        nonlocal turn, free
        window, now = (stored or empty).at_rate(empty.count, empty.per), clock.now()
        free = window.free_at(now)
        if booking and window.has_just_started(booking, now - _WORTH_WAITING):
            turn = Turn()  # its message came twice, and the claim decides between the two
            return window.restarted(now)
        if booking and 0 < free - now <= _WORTH_WAITING and free != waited_for:
            turn = None
            return stored
        # An earlier job began late. This one keeps its booking, rather than go to the back.
        if booking and 0 < free - now < window.spacing // 2:
            turn = Turn(free, empty.name)
            return stored
        if (free if booking else window.next_time(now)) == now:
            turn = Turn()
            return window.started(now).but(last_booking=booking)
        window, at = window.booked(now)
        if 0 < deadline < at:  # it waits only to be discarded, so it books nothing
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
