"""The values that a job's class keywords take."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from erelong.execution.arguments import field_of
from erelong.model import bounds, checks
from erelong.model.errors import InvalidDefinition, quoted
from erelong.util import clock, ids
from erelong.util.clock import Duration

Backoff = Duration | Sequence[Duration] | Callable[[int], Duration]
Errors = type[BaseException] | Sequence[type[BaseException]]
KeySource = str | Callable[[Any], object]
"""The name of one of the job's attributes, or a function of the job."""
Count = int | Callable[[Any], int]
"""A number, or a function of the job that gives one each time that the job is about to start."""


def default_backoff(attempt: int) -> int:
    """About n⁴ seconds, with up to 15% added so that jobs that failed together spread out."""
    return round(min(attempt**4 + 2, 30 * 86_400) * random.uniform(1, 1.15))


def backoff_wait(backoff: Backoff, attempt: int) -> int:
    """How long to wait after failure number `attempt`. A list's last wait repeats."""
    if callable(backoff):
        return checks.wait("backoff", backoff(attempt))
    if isinstance(backoff, list | tuple) and backoff:
        return checks.wait("backoff", backoff[min(attempt, len(backoff)) - 1])
    return checks.wait("backoff", backoff)


def check_backoff(backoff: Any) -> None:
    if not callable(backoff):
        for wait in backoff if isinstance(backoff, list | tuple) and backoff else [backoff]:
            checks.wait("backoff", wait)


def error_classes(option: str, errors: Any) -> tuple[type[BaseException], ...]:
    found = tuple(errors) if isinstance(errors, list | tuple | set) else (errors,)
    for error in found:
        if not (isinstance(error, type) and issubclass(error, BaseException)):
            raise InvalidDefinition(f"{option} takes exception classes, not {quoted(error)}.")
    return found


def key_of(job: object, source: KeySource) -> object:
    found = source(job) if callable(source) else field_of(job, source)
    return found() if callable(found) else found


class RetryOn:
    """For these errors: so many `attempts`, with this `wait` between them."""

    def __init__(
        self, *errors: type[BaseException], attempts: int | None = None, wait: Backoff | None = None
    ) -> None:
        self.errors = error_classes("retry_on", errors or None)
        if attempts is not None:
            checks.count("attempts", attempts, bounds.MAX_ATTEMPTS)
        if wait is not None:
            check_backoff(wait)
        self.attempts, self.wait = attempts, wait
        self.name = ",".join(error.__name__ for error in self.errors)


@dataclass(frozen=True)
class DiscardOn:
    errors: tuple[type[BaseException], ...]


@dataclass(frozen=True)
class Limit:
    """At most `count` jobs running at once: for the class, or for each value of `key`."""

    count: Count
    key: KeySource | None = None
    group: str | None = None  # classes that name the same group share the limit

    def __post_init__(self) -> None:
        if not callable(self.count):
            self.checked(self.count)

    def checked(self, count: Any) -> int:
        return checks.count("A Limit", count, bounds.MAX_SLOTS)

    def rule(self, job: str) -> str:
        """A digest that changes when a deploy changes the limit."""
        return _rule(self.group or job, self.key, self.count)


@dataclass(frozen=True)
class Rate:
    """At most `count` jobs started in any `per`: for the class, or for each value of `key`."""

    count: Count
    per: Duration = 1
    key: KeySource | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.count):
            self.checked(self.count)
        checks.period("per", self.per)

    def checked(self, count: Any) -> int:
        return checks.count("A Rate", count, 10**9)

    def rule(self, job: str) -> str:
        """A digest that changes when a deploy changes the rate."""
        return _rule(self.group or job, self.key, self.count, clock.span(self.per))


def _rule(scope: str, key: KeySource | None, *numbers: Count) -> str:
    parts = (key, *numbers)
    names = (getattr(one, "__name__", "a function") if callable(one) else one for one in parts)
    return ids.derived(scope, *map(str, names), length=8)


class Cron:
    """A five-field cron expression, read in the time zone `tz`."""

    def __init__(self, expression: str, tz: str = "UTC") -> None:
        from zoneinfo import ZoneInfo

        self.expression, self.tz = expression, tz
        try:
            self._zone = ZoneInfo(tz)
        except (KeyError, OSError, TypeError, ValueError):
            raise InvalidDefinition(f"Cron: {quoted(tz)} is not an IANA time zone.") from None
        if not isinstance(expression, str) or len(expression.split()) != 5:
            raise InvalidDefinition(
                f"Cron: {quoted(expression)} needs five fields: minute, hour, day, month, weekday."
            )
        if next(self.after(clock.now()), None) is None:
            raise InvalidDefinition(f"Cron: {quoted(expression)} never comes.")

    def after(self, moment: int) -> Iterator[int]:
        """The ticks that follow `moment`."""
        from cronsim import CronSim, CronSimError

        fields, start = self.expression.split(), clock.to_datetime(moment).astimezone(self._zone)
        try:
            walls = CronSim(self.expression, start.replace(tzinfo=None))
        except CronSimError as error:
            raise InvalidDefinition(f"Cron: {quoted(self.expression)}: {error}.") from None
        if len(walls.hours) == 24:  # it names no hour, so it keeps its rhythm when clocks change
            every_hour = CronSim(" ".join([fields[0], "*", *fields[2:]]), start)
            ticks = map(clock.from_datetime, every_hour)
        else:
            ticks = map(self._first_at, walls)
        # Times that clocks skip fall together, and one that they repeat may have passed already.
        return (tick for tick, _ in itertools.groupby(ticks) if tick > moment)

    def _first_at(self, wall: datetime) -> int:
        """The first moment at which the zone's clocks show this time, or a later one."""
        wall = wall.replace(fold=0)
        while True:
            at = clock.from_datetime(wall.replace(tzinfo=self._zone))
            if clock.to_datetime(at).astimezone(self._zone).replace(tzinfo=None) == wall:
                return at
            wall += timedelta(minutes=1)
