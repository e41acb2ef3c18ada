"""What is shown of a durable job: its steps, its signals, and what it waits for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from erelong.admin.views import Time
from erelong.execution import secrets
from erelong.execution.masking import MASK, Mask
from erelong.features.steps import children, history
from erelong.features.steps.history import History, Kind, Value
from erelong.features.steps.mailbox import Mailbox
from erelong.model import bounds
from erelong.model.record import Record
from erelong.util import clock
from erelong.util.chunks import chunks

_PAGES = 100  # the latest, unless all are asked for
_VALUE_BYTES = bounds.KIB
_LISTED = 10  # of the children that it waits for


@dataclass(frozen=True, slots=True)
class StepView:
    name: str
    kind: Kind
    state: Annotated[str, msgspec.Meta(description="done, sleeping, timed out or failed")]
    at: Annotated[Time | None, msgspec.Meta(description="When it ended, or a sleep began")]
    until: Time | None
    value: Any
    value_note: str | None


@dataclass(frozen=True, slots=True)
class SignalView:
    """A signal that the job has not taken. Its value is shown once its type is known."""

    name: str
    at: Time
    problem: str | None
    value: Any


@dataclass(frozen=True, slots=True)
class Waiting:
    """`kind` is sleep, signal or children."""

    kind: Kind
    name: str
    since: Time
    until: Time | None
    children: Annotated[list[str], msgspec.Meta(description="From the first that has not ended")]


class Shown:
    """`mask` adds the sensitive values of steps and signals to those of the job's arguments."""

    def __init__(self, record: Record, mask: Mask, *, whole: bool) -> None:
        self._record, stored = record, History.of(record)
        skipped = 0 if whole else max(stored.pages - _PAGES, 0)
        self._steps = list(history.read(record, skipped))
        self._signals = Mailbox.of(record).signals
        self.note = "The earliest are left out. `erelong show` prints them." if skipped else None
        hidden = [one for one in (*self._steps, *self._signals) if one.secret]
        if mask.secrets is None or (skipped and stored.secret) or any(one.blob for one in hidden):
            self.mask = Mask(None)
        else:
            found = secrets.leaves(
                [msgspec.json.decode(one.json) for one in hidden], all_keys=False
            )
            self.mask = Mask({*mask.secrets, *found})
        # Names come from the job's code, and hide nothing when a large secret cannot be read.
        self._for_names = mask if self.mask.secrets is None else self.mask

    def steps(self) -> list[StepView]:
        saved: Any = ((*key.split(":", 1), value) for key, value in self._record.progress.items())
        old = [
            history.Step(name=name, at=0, json=msgspec.json.encode(value).decode())
            for kind, name, value in saved
            if kind.endswith("step")  # where format 1 keeps them
        ]
        steps = [*old, *self._steps]
        names = self._for_names.texts([step.name for step in steps])
        values = self._values(steps)
        return [
            StepView(
                name=name,
                kind=step.kind,
                state=self._state(step),
                at=_time(step.at),
                until=_time(step.until),
                value=None if step.failed else value,
                value_note=None if _is_small(step) else "It is too large to show.",
            )
            for step, name, value in zip(steps, names, values, strict=True)
        ]

    def signals(self) -> list[SignalView]:
        names = self._for_names.texts([signal.name for signal in self._signals])
        shown = zip(self._signals, names, self._values(self._signals), strict=True)
        return [
            SignalView(name, clock.to_datetime(one.at), one.problem or None, value)
            if one.problem
            else SignalView(name, clock.to_datetime(one.at), None, None)
            for one, name, value in shown
        ]

    def waiting(self) -> Waiting | None:
        block = self._record.waits_for
        if not block or block.kind not in tuple(Kind):
            return None
        found = children.awaited(self._record)
        return Waiting(
            kind=Kind(block.kind),
            name=self._for_names.text(block.key),
            since=clock.to_datetime(block.since),
            until=_time(block.until),
            children=found[1].ids(found[1].ended)[:_LISTED] if found else [],
        )

    def _values(self, values: Sequence[Value]) -> list[Any]:
        """In runs, since a mask reads its secrets once for each call, and takes only so much."""
        plain = [msgspec.json.decode(one.json) if _is_small(one) else None for one in values]
        shown: list[Any] = []
        for run in chunks(plain, 500):
            masked = self.mask.json(list(run))
            shown += masked if isinstance(masked, list) else [MASK] * len(run)
        return [MASK if one.secret else value for one, value in zip(values, shown, strict=True)]

    def _state(self, step: history.Step) -> str:
        if step.failed:
            return "timed out" if step.kind is Kind.SIGNAL else "failed"
        return "sleeping" if step.until > (self._record.finished_at or clock.now()) else "done"


def _is_small(value: Value) -> bool:
    return not value.blob and len(value.json) <= _VALUE_BYTES


def _time(moment: int) -> Time | None:
    return clock.to_datetime(moment) if moment else None
