"""An error as a record, since the exception itself lived in another process."""

from datetime import datetime

import msgspec

from erelong.model import bounds
from erelong.util import clock
from erelong.util.text import clip, to_json


class Failure(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: str
    message: str
    at: datetime
    traceback: str = ""
    path: str = ""  # of the exception's class, if an attempt raised one
    outcome_unknown: bool = False  # the attempt may have done its work before it was lost
    attempt: int = 0
    log: str = ""  # where the attempt's log lines are

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


def failure(
    kind: str, message: str, traceback: str = "", *, unknown: bool = False, path: str = ""
) -> Failure:
    return Failure(
        type=clip(kind, 200),
        path=clip(path, 400),
        message=clip(message, bounds.MAX_ERROR_MESSAGE_BYTES),
        traceback=clip(traceback, bounds.MAX_TRACEBACK_BYTES, keep_end=True),
        outcome_unknown=unknown,
        at=clock.to_datetime(clock.now()),
    )


def appended(errors: tuple[Failure, ...], latest: Failure) -> tuple[Failure, ...]:
    """All the errors that fit in a record. Old tracebacks go first, then the oldest errors."""
    kept = [*errors, latest]
    excess = _size(kept) - bounds.MAX_ERRORS_BYTES
    for index, error in enumerate(errors):
        if excess <= 0:
            break
        kept[index] = msgspec.structs.replace(error, traceback="")
        excess -= _size(error) - _size(kept[index])
    while excess > 0:
        excess -= _size(kept.pop(0))
    return tuple(kept)


def _size(value: object) -> int:
    return len(to_json(value).encode())
