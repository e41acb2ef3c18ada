"""Durable calls in `async def`. asyncio is imported only by a job that has imported it already."""

import contextvars
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from erelong.features.steps.journal import Journal, awaited, inside_step
from erelong.model.directives import OutOfTime

T = TypeVar("T")


def on_loop() -> bool:
    if "asyncio" not in sys.modules:
        return False
    from erelong.execution import event_loop

    return event_loop.running() is not None


def is_wanted(*, surely: bool = False) -> bool:
    """Whether the public function that asks is to give its own caller an awaitable."""
    if not on_loop():
        return False
    from erelong.features.steps.call_sites import Use, use_in

    use = use_in(sys._getframe(2))
    return use is Use.AWAITED if surely else use in (Use.AWAITED, Use.AWAITED_LATER)


def call(journal: Journal, name: str, work: Callable[[], Any], *, has_records: bool) -> Any:
    """A coroutine that runs `work` off the event loop."""
    journal.unawaited[work] = name

    async def run() -> Any:
        del journal.unawaited[work]
        return await off_loop(journal, work, has_records=has_records)

    return run()


async def off_loop(journal: Journal, work: Callable[[], T], *, has_records: bool = False) -> T:
    def marked() -> T:
        awaited.set(True)
        return work()

    try:
        return await in_thread(marked, has_records=has_records)
    except OutOfTime as suspension:
        await suspend(journal, suspension)


async def in_thread(work: Callable[[], T], *, has_records: bool = False) -> T:
    """Records are loaded on the job's own thread, which has its database connection."""
    import asyncio

    from erelong.execution.coroutines import CallersThread

    executor = CallersThread() if has_records else None
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    # Shielded, so that finished work is saved even if its task is cancelled just then.
    future = loop.run_in_executor(executor, context.run, work)
    future.add_done_callback(asyncio.Future.exception)  # or asyncio would then log a suspension
    return await asyncio.shield(future)


async def ready(value: T) -> T:
    return value


async def suspend(journal: Journal, suspension: OutOfTime) -> NoReturn:
    """Not before the steps beside this call have finished, since it would cancel their work."""
    import asyncio

    journal.unawaited.pop(suspension, None)
    await asyncio.sleep(0)
    while journal.working and inside_step.get() is None:  # a step cannot wait for itself
        await asyncio.wait(list(journal.working))
    journal.job.suspension = journal.job.suspension or suspension
    raise journal.job.suspension
