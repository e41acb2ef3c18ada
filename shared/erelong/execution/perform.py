"""Running a job's own code: its hooks, its `perform` and its error handlers."""

import contextlib
from typing import Any

from erelong.execution import awaiting, events, groups, interrupts
from erelong.execution.current import current_job
from erelong.execution.once import Run
from erelong.execution.spec import spec_of
from erelong.model.directives import Interrupted, Suspend, SuspensionSwallowed
from erelong.util.contexts import as_raised


class _Attempt(Run):
    ended = False  # the work has returned or raised, so nothing later may change the outcome
    result: Any = None
    error: BaseException | None = None


def perform(job: Any) -> Any:
    """Returns the job's result, or raises what it raised and did not rescue."""
    attempt = _Attempt(job)
    try:
        with attempt, events.around(job):
            events.emit("before", job)
            _told(attempt)
    except Interrupted:
        # Under perform_now(), it is meant for the attempt that called this job.
        if not (attempt.ended and current_job().record):
            raise
    if attempt.error is not None:
        raise attempt.error
    return attempt.result


def _told(attempt: _Attempt) -> None:
    """Do the work, and tell the after hooks and the listeners how it ended."""
    job = attempt.job
    try:
        performed = _rescued(attempt)
        _check_not_suspended()
    except BaseException as raised:
        if interrupts.has_struck():  # whatever cleaning up raised, the attempt has timed out
            raise Interrupted from raised
        pause = groups.pause(raised)
        attempt.error, attempt.ended = as_raised(raised) if pause is None else pause, True
        if pause is None:
            events.emit("error", job, attempt.error)
        if attempt.error is raised:
            raise
    else:
        attempt.ended = True
        for hook in spec_of(job).hooks.after_perform if performed else ():
            events.quietly(attempt.bound(hook), job)
        events.emit("after", job)
    if attempt.error is not None:
        raise attempt.error


def _check_not_suspended() -> None:
    suspension = current_job().suspension
    if isinstance(suspension, Suspend) and suspension.block:
        raise SuspensionSwallowed(
            f"The job returned although it had to wait for {suspension.block.key!r}. Let the "
            "exception that suspends it pass: catch Exception, not BaseException, and do not "
            "return from `finally` or give gather() return_exceptions=True."
        )
    if suspension:  # it was cancelled, or a write was lost, so some of its steps did not run
        raise suspension


def _rescued(attempt: _Attempt) -> bool:
    """Returns whether `perform` returned, rather than a handler or an around hook saving it."""
    job: Any = attempt.job
    hooks, performed = spec_of(job).hooks, False
    try:
        for hook in hooks.before_perform:
            attempt.bound(hook)(job)
        # An error from an around hook's second half fails the attempt: that half may be a commit.
        with contextlib.ExitStack() as arounds:
            attempt.enter(hooks.around_perform, arounds)
            attempt.result = awaiting.call(job.perform)
            performed = True
        return performed
    except Exception as error:
        if not (handler := hooks.rescuer(job, as_raised(error))):
            raise
        attempt.result = handler()
        return False
