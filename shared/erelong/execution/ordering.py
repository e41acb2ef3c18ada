"""The values of the class keywords `order` and `debounce`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from erelong.execution.rules import KeySource
from erelong.model import bounds, checks
from erelong.model.errors import InvalidDefinition, quoted
from erelong.util import clock
from erelong.util.clock import Duration

_MAX_WAIT_FACTOR = 10


@dataclass(frozen=True)
class InOrder:
    """Jobs run one at a time, in the order enqueued: for the class, or for each value of `key`."""

    key: KeySource | None = None
    group: str | None = None  # classes that name the same group share each key's order
    on_dead: Literal["hold", "skip"] = "hold"  # whether a dead job holds up those behind it

    def __post_init__(self) -> None:
        if self.group is not None:
            checks.text("group", self.group, bounds.MAX_KEY_LENGTH)
        if self.on_dead not in ("hold", "skip"):
            raise InvalidDefinition(f"on_dead is 'hold' or 'skip', not {quoted(self.on_dead)}.")


@dataclass(frozen=True)
class Debounce:
    """One run, with the latest arguments, once a key has had no enqueue for `wait`.

    The run is postponed by `max_wait` at most, which by default is ten times `wait`. Without `key`,
    only jobs whose arguments are all equal share a run.
    """

    wait: Duration
    key: KeySource | None = None
    max_wait: Duration | None = None

    def __post_init__(self) -> None:
        wait = checks.period("wait", self.wait)
        if self.max_wait is not None and checks.period("max_wait", self.max_wait) < wait:
            raise InvalidDefinition(f"max_wait is {self.max_wait}, less than wait: {self.wait}.")

    @property
    def longest(self) -> int:
        if self.max_wait is None:
            return min(_MAX_WAIT_FACTOR * clock.span(self.wait), bounds.MAX_WAIT)
        return clock.span(self.max_wait)


def conflicts(spec: Any) -> Iterator[str]:
    """Why a class cannot have `debounce` beside another of its options."""
    reasons = {
        "order": "which runs every job. Debounced runs of one key are already in order",
        "unique_for": "which keeps the first job's arguments and not the latest",
        "cron": "whose ticks have fixed times",
    }
    for option, reason in reasons.items():
        if spec.debounce and getattr(spec, option):
            yield f"cannot have both debounce and {option}, {reason}."
