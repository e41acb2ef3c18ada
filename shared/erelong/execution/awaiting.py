"""Calling the user's function, which may be `async def`. asyncio is imported only if it is."""

import inspect
from collections.abc import Callable
from typing import Any

from erelong.execution import interrupts
from erelong.model.directives import Interrupted


def call(function: Callable[..., Any], *args: object) -> Any:
    """A call that was interrupted raises `Interrupted`, whatever the function made of that."""
    interrupter = interrupts.current()
    before = interrupter.raised if interrupter else 0
    try:
        result = _awaited(function(*args))
    except Interrupted:
        raise
    except BaseException as error:
        if interrupter and interrupter.raised > before:
            raise interrupter.error_class() from error
        raise
    if interrupter and interrupter.raised > before:
        raise interrupter.error_class()
    return result


def _awaited(result: Any) -> Any:
    if not inspect.isawaitable(result):
        return result
    from erelong.execution import coroutines

    return coroutines.wait(result)
