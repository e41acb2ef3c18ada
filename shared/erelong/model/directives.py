"""What a job raises to choose its own outcome."""

from erelong.model import checks
from erelong.model.states import Block
from erelong.util.clock import Duration


class Directive(Exception):
    """A job's decision rather than its error, so `rescue_from` and `discard_on` let it pass."""


class Retry(Directive):
    """Fail this attempt, and try again `after` this long in place of the back-off."""

    def __init__(self, after: Duration | None = None, reason: str = "the job asked to retry"):
        super().__init__(reason)
        self.after = None if after is None else checks.wait("after", after)


class Snooze(Directive):
    """Run again after `delay` without using an attempt."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.delay = checks.wait("delay", delay)


class Throttled(Snooze):
    """A snooze that a service's quota forces. A backlog may need many, so it is never a runaway."""


class Discard(Directive):
    """Give up quietly: no retry and no alert."""


class Fail(Directive):
    """Die now, with an alert, whatever attempts are left."""


class Halt(Exception):
    """Raised by `before_enqueue` to stop the enqueue. It reaches the caller."""


class OutOfTime(BaseException):
    """Ends a resumable job's attempt at a checkpoint. Jobs' `except Exception` lets it pass."""


class Suspend(OutOfTime):
    """Ends a durable job's attempt. It is replayed when `block` is lifted or else at once."""

    def __init__(self, block: Block | None = None) -> None:
        self.block = block


class SuspensionSwallowed(Fail):
    """A job caught the exception that suspends it, and returned as if it had finished."""


class ProcessEnded(BaseException):
    """Stands for the end of the process where the real one must live on, as in the local stack."""


class Interrupted(BaseException):
    """Raised inside an attempt to stop it. Guards let it pass until the job's work is done."""
