"""Running a job's own code: its hooks, its `perform` and its error handlers."""

import contextlib
from typing import Any

from erelong.execution import awaiting, events
from erelong.execution.spec import spec_of
from erelong.model.directives import Directive, OutOfTime, ProcessEnded, Snooze


def perform(job: Any) -> Any:
    """Returns the job's result, or raises what it raised and did not rescue."""
    with awaiting.one_loop(), events.around(job):
        events.emit("before", job)
        try:
            result = _rescued(job)
        except (Snooze, OutOfTime, ProcessEnded):
            raise
        except BaseException as error:
            events.emit("error", job, error)
            raise
        events.emit("after", job)
        return result


def _rescued(job: Any) -> Any:
    try:
        return _hooked(job)
    except Directive:
        raise
    except Exception as error:
        if handler := spec_of(job).hooks.rescuer(job, error):
            return awaiting.call(handler, error)
        raise


def _hooked(job: Any) -> Any:
    hooks = spec_of(job).hooks
    for hook in hooks.before_perform:
        awaiting.call(hook, job)
    done, result = False, None
    # An error from an around hook's second half fails the attempt: that half may be a commit.
    with contextlib.ExitStack() as arounds:
        for around in hooks.around_perform:
            arounds.enter_context(around(job))
        result = awaiting.call(job.perform)
        done = True
    for hook in hooks.after_perform if done else ():
        events.quietly(hook, job)
    return result
