"""A job's database connections: they belong to its thread, and are closed when it ends.

CONN_MAX_AGE is not honoured: any of a few dozen threads may get the next job, and a frozen Lambda
sandbox cannot close anything, so kept connections would pile up with no bound.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from asgiref.sync import AsyncToSync, SyncToAsync, ThreadSensitiveContext
from django.conf import settings
from django.db import connections

from erelong.execution import coroutines

_ON_THE_JOBS_THREAD = ThreadSensitiveContext()
SyncToAsync.context_to_thread_executor[_ON_THE_JOBS_THREAD] = coroutines.CallersThread()


def use_the_jobs_thread() -> None:
    """Send a coroutine's ORM calls there, so that a transaction in a hook covers them."""
    SyncToAsync.thread_sensitive_context.set(_ON_THE_JOBS_THREAD)
    AsyncToSync.executors.current = None  # that of an `async_to_sync` further up would come first


@contextlib.contextmanager
def tidied() -> Iterator[None]:
    if not settings.configured:
        yield
        return
    # With the inline adapter or the local stack, this may be the thread of a request or a test.
    callers = [one for one in connections.all(initialized_only=True) if one.connection is not None]
    try:
        yield
    finally:
        _close(callers)


def _close(spared: list[Any]) -> None:
    for connection in connections.all(initialized_only=True):
        if connection not in spared:
            with contextlib.suppress(Exception):  # it was broken, and the job's outcome stands
                connection.close()
            if connection.in_atomic_block:  # never left, so the next job would find it unusable
                del connections[connection.alias]
