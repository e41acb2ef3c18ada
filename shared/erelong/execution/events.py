"""Listeners for every job. One that raises is logged, and changes no job's outcome."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, TypeVar, get_args

from erelong.execution import awaiting, groups
from erelong.execution.current import running_job
from erelong.execution.describing import describe
from erelong.execution.once import Hook, as_context
from erelong.model.directives import Interrupted, ProcessEnded
from erelong.model.errors import InvalidDefinition, quoted, suggest
from erelong.util import contexts

Event = Literal["enqueue", "before", "around", "after", "error", "failed"]
F = TypeVar("F", bound=Hook)

_listeners: dict[str, list[Hook]] = {event: [] for event in get_args(Event)}
_log = logging.getLogger("erelong")


def on(event: Event) -> Callable[[F], F]:
    """Call the decorated function for every job.

    - `enqueue(job)`: may return a dict, which is added to the job's context
    - `before(job)`, and `after(job)` if the attempt succeeded
    - `around(job)`: a generator that yields where the attempt runs
    - `error(job, exception)`: each failed attempt
    - `failed(job, failure)`: the job is dead. `job` is None if it could not be loaded
    """
    if not isinstance(event, str):
        raise InvalidDefinition('erelong.on needs an event, as in @erelong.on("error").')
    if event not in _listeners:
        raise InvalidDefinition(f"There is no event {quoted(event)}.{suggest(event, _listeners)}")

    def listen(listener: F) -> F:
        if event == "around":
            as_context(listener)
        _listeners[event].append(listener)
        return listener

    return listen


def off(listener: Hook) -> None:
    """Undo `on`."""
    _keep(lambda other: other != listener)


def forget(module: str) -> None:
    """Drop the listeners of a module or package that is about to be imported again."""
    _keep(lambda listener: not f"{listener.__module__}.".startswith(f"{module}."))


def snapshot() -> Callable[[], None]:
    """Returns a function that puts back the current listeners, ahead of any added since."""
    saved = {event: list(listeners) for event, listeners in _listeners.items()}

    def restore() -> None:
        for event, earlier in saved.items():
            _listeners[event] = earlier + [one for one in _listeners[event] if one not in earlier]

    return restore


def heard(event: Event) -> bool:
    return bool(_listeners[event])


def emit(event: Event, job: object, *args: object) -> list[Any]:
    return [quietly(listener, job, *args) for listener in tuple(_listeners[event])]


def quietly(hook: Hook, job: object, *args: object) -> Any:
    """Call something whose failure must not matter."""
    try:
        return awaiting.call(hook, job, *args)
    except BaseException as error:
        ignore(hook, job, error)
        return None


def ignore(hook: Hook, job: object, error: BaseException) -> None:
    """Log a hook's error. What was sent from outside to stop the caller is raised again."""
    stops: tuple[type[BaseException], ...] = (ProcessEnded, Interrupted)
    running = running_job.get()
    if threading.current_thread() is threading.main_thread() and not (running and running.record):
        stops += (KeyboardInterrupt,)  # Ctrl-C, in a program that enqueues or calls perform_now()
    for one in groups.members(error):
        if groups.is_a(one, stops):
            raise one
    log_ignored(hook, job, error)


def log_ignored(hook: Hook, job: object, error: BaseException) -> None:
    name = getattr(hook, "__qualname__", type(hook).__name__)
    with contextlib.suppress(Exception):  # the application's log filters may raise too
        _log.warning("%s raised %r, which was ignored", name, str(describe(job, error)))


def around(job: object) -> contextlib.AbstractContextManager[None]:
    return _around(job) if _listeners["around"] else contextlib.nullcontext()


@contexts.contextmanager
def _around(job: object) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for listener in _listeners["around"]:
            enter_quietly(stack, partial(as_context(listener), job), job)
        yield


def enter_quietly(
    stack: contextlib.ExitStack,
    make: Callable[[], contextlib.AbstractContextManager[Any]],
    job: object,
) -> None:
    """Enter a context whose failure must not matter, and which cannot swallow an error."""
    context = contexts.Intact(make)

    def around(_: object) -> None:
        context.__enter__()
        stack.push(leave)

    def leave(*raised: Any) -> None:
        try:
            context.__exit__(*raised)
        except BaseException as error:
            if error is not raised[1]:
                ignore(around, job, error)

    quietly(around, job)


def _keep(wanted: Callable[[Hook], bool]) -> None:
    for event, listeners in _listeners.items():
        _listeners[event] = [listener for listener in listeners if wanted(listener)]
