"""The ledger decides; a message only wakes a job up.

SQS may deliver a message twice, early, late or never, so what happens next depends on the record
and the time alone.
"""

from enum import Enum, auto

from erelong.model.record import Record
from erelong.model.states import FINISHED, State


class Decision(Enum):
    DROP = auto()  # nothing is left to do
    FINALIZE = auto()  # finished, and needs its clean-up
    REPORT = auto()  # dead: to the dead-letter queue
    RECHECK = auto()  # blocked: whatever unblocks the job will wake it
    WAIT = auto()  # not due: send it on its way for the rest of the wait
    LEAVE = auto()  # running: look again later
    RECOVER = auto()  # running, but the lease is over: that attempt crashed
    RUN = auto()


def decide(record: Record | None, now: int) -> Decision:
    if record is None:
        return Decision.DROP
    if record.state in FINISHED:
        return Decision.FINALIZE if record.needs_cleanup else Decision.DROP
    if record.state is State.DEAD:
        return Decision.DROP if record.reported else Decision.REPORT
    if record.state is State.RUNNING:
        return Decision.LEAVE if now < record.lease_until else Decision.RECOVER
    if record.blocked and not record.blocked.until:
        return Decision.RECHECK
    return Decision.WAIT if now < record.due_at else Decision.RUN
