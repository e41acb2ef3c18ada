"""Time, as whole microseconds since the epoch, so that no delay is ever rounded down."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Duration = timedelta | float

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)

offset = 0  # how far the test adapter has moved the clock ahead
sleep: Callable[[float], None] = time.sleep
_backs_off = True


@contextlib.contextmanager
def stopped(pass_time: Callable[[float], None]) -> Iterator[None]:
    """For a block in which the system's clock is stopped, and `pass_time` moves it forward."""
    global offset, sleep, _backs_off
    before = offset, sleep, _backs_off
    # Back-offs are skipped, or one thread's retries would move the clock under the others.
    offset, sleep, _backs_off = 0, pass_time, False
    try:
        yield
    finally:
        offset, sleep, _backs_off = before


@contextlib.contextmanager
def skipping() -> Iterator[None]:
    """For a block in which Erelong's clock jumps over each pause. It is put back afterwards."""
    global offset, sleep
    before, sleep = (offset, sleep), lambda seconds: skip_to(now() + span(seconds))
    try:
        yield
    finally:
        offset, sleep = before


def skip_to(moment: int) -> None:
    global offset
    offset += max(moment - now(), 0)


def back_off(seconds: float) -> None:
    """A pause before an AWS call is tried again."""
    if _backs_off:
        sleep(seconds)


def now() -> int:
    return (time.time_ns() + 500) // 1000 + offset


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _TICK


def span(duration: Duration) -> int:
    """A timedelta or a number of seconds, in microseconds."""
    return duration // _TICK if isinstance(duration, timedelta) else math.ceil(duration * SECOND)


def whole_seconds(microseconds: int) -> int:
    """Rounded up: AWS counts in seconds, and a job may be late but never early."""
    return -(-microseconds // SECOND)


def rfc3339(moment: int) -> str:
    return f"{to_datetime(whole_seconds(moment) * SECOND):%Y-%m-%dT%H:%M:%SZ}"
