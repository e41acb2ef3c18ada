"""Showing that a durable job is safe to replay."""

import contextlib
from collections.abc import Iterator

from erelong.features.steps import journal


@contextlib.contextmanager
def crash_at_every_step() -> Iterator[None]:
    """End each job's attempt whenever it has saved something, and replay it from the top.

    It works under both fixtures, and uses none of the job's attempts.
    """
    journal.crashes.append(set())
    try:
        yield
    finally:
        journal.crashes.pop()
