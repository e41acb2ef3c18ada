"""Calling a function that may be `async def`. asyncio is imported only if it is."""

import contextlib
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from erelong.util import threads

_runners: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("erelong.runners")


@contextlib.contextmanager
def one_loop() -> Iterator[None]:
    """Let a job's hooks and its `perform` share an event loop, and so their connections."""
    runners: list[Any] = []
    token = _runners.set(runners)
    try:
        yield
    finally:
        _runners.reset(token)
        for runner in runners:
            runner.close()


def call(function: Callable[..., Any], *args: object) -> Any:
    result = function(*args)
    if not inspect.isawaitable(result):
        return result
    import asyncio

    if asyncio._get_running_loop():  # busy with our caller, so the coroutine needs another thread
        return threads.spawn(lambda: asyncio.run(_awaited(result))).result()
    runners = _runners.get(None)
    if runners is None:
        return asyncio.run(_awaited(result))
    if not runners:
        runners.append(asyncio.Runner())
    context = contextvars.copy_context()
    try:
        return runners[0].run(_awaited(result), context=context)
    finally:
        for variable, value in context.items():  # so that `perform` sees what a hook has set
            variable.set(value)


async def _awaited(pending: Awaitable[Any]) -> Any:
    try:
        return await pending
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        only = group.exceptions[0]
    raise only  # a TaskGroup wraps even one error, which would hide it from signals and rules
