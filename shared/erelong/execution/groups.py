"""Matching errors to rules. An exception group whose members agree counts as that error."""

from collections.abc import Iterable
from typing import TypeVar

from erelong.model.directives import Directive, OutOfTime, ProcessEnded, Snooze
from erelong.util.contexts import as_raised

T = TypeVar("T")
Classes = type[BaseException] | tuple[type[BaseException], ...]


def is_a(error: BaseException, classes: Classes) -> bool:
    """`isinstance`, which neither the error nor a metaclass can make raise."""
    try:
        return issubclass(type(error), classes)
    except BaseException:
        return False


def members(error: BaseException) -> list[BaseException]:
    """The errors in a group, however nested. Any other error is its own one member."""
    found, todo = [], [error]
    while todo:
        one = as_raised(todo.pop())
        if is_a(one, BaseExceptionGroup):
            todo += reversed(vars(BaseExceptionGroup)["exceptions"].__get__(one))
        else:
            found.append(one)
    return found


def pause(error: BaseException) -> BaseException | None:
    """What ends the attempt without failing it, if `error` does. The longest snooze wins."""
    inside = members(error)
    if ended := [one for one in inside if is_a(one, ProcessEnded)]:
        return ended[0]
    if all(is_a(one, (Snooze, OutOfTime)) for one in inside):
        return max(inside, key=lambda one: one.delay if isinstance(one, Snooze) else 0)
    return None


def match(
    error: BaseException, rules: Iterable[tuple[Classes, T]]
) -> tuple[BaseException, T | None]:
    """The error that `error` counts as, and the first of the rules that takes it."""
    rules, inside = list(rules), members(error)
    # A job's decision is not to be caught by a rule for the group that carries it.
    whole = [] if all(is_a(one, Directive) for one in inside) else [error]

    def first(*errors: BaseException) -> T | None:
        return next((rule for kinds, rule in rules for one in errors if is_a(one, kinds)), None)

    rule, *others = (first(one, *whole) for one in inside)
    if any(other != rule for other in others):
        return error, first(*whole)
    alike = all(type(one) is type(inside[0]) for one in inside)
    if rule is None or rule == first(*whole):
        return inside[0] if alike and rule == first(inside[0]) else error, rule
    return inside[0], rule
