"""A job class's hooks, gathered from its bases and mixins.

`before` and `around` hooks run from the most basic class to the job's own; `after` and `failed`
hooks run the other way. `once.Run` calls them.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from erelong.execution import awaiting, groups, once
from erelong.execution.once import Hook
from erelong.execution.rules import error_classes
from erelong.model.directives import Directive
from erelong.model.errors import InvalidDefinition

F = TypeVar("F", bound=Hook)


def rescue_from(*errors: type[BaseException]) -> Callable[[F], F]:
    """Mark a method as the handler of these errors. If it returns, the job has succeeded."""
    handled = error_classes("rescue_from", errors or None)

    def mark(method: F) -> F:
        method._rescues = handled  # type: ignore[attr-defined]
        return method

    return mark


class Hooks:
    def __init__(self, cls: type) -> None:
        self.before_enqueue = _gathered(cls, "before_enqueue")[::-1]
        self.around_enqueue = _gathered(cls, "around_enqueue")[::-1]
        self.after_enqueue = _gathered(cls, "after_enqueue")
        self.before_perform = _gathered(cls, "before_perform")[::-1]
        self.around_perform = _gathered(cls, "around_perform")[::-1]
        self.after_perform = _gathered(cls, "after_perform")
        self.failed = _gathered(cls, "failed")
        self._rescuers = [
            (method._rescues, name)
            for base in cls.__mro__
            for name, method in vars(base).items()
            if inspect.isfunction(method) and hasattr(method, "_rescues")
        ]

    def rescuer(self, job: object, error: BaseException) -> Hook | None:
        """A call of the first handler that takes `error`, looking in the job's own class first."""
        inside = groups.members(error)
        if any(groups.is_a(one, Directive) or not groups.is_a(one, Exception) for one in inside):
            return None
        error, name = groups.match(error, self._rescuers)
        return partial(awaiting.call, getattr(job, name), error) if name else None


def _gathered(cls: type, name: str) -> list[Hook]:
    """Each class's own hook, the job's first."""
    found: list[Hook] = []
    for base in cls.__mro__:
        hook = vars(base).get(name)
        if hook is None or "_root" in vars(base):
            continue
        if not inspect.isfunction(hook):
            raise InvalidDefinition(f"{name} is a hook, so it must be a method.")
        if name.startswith("around"):
            once.as_context(hook)
        if found:  # an earlier one may call it, so its class must tell when it runs
            setattr(base, name, once.tracked(hook))
        found.append(once.untracked(hook))
    return found
