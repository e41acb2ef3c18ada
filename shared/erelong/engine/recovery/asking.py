"""The sweeper's way to call the user's code, such as a key function, on a job that waits."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from erelong.engine.run.host import Host
from erelong.execution import scopes
from erelong.execution.spec import Spec
from erelong.model.record import Record
from erelong.store import payloads

T = TypeVar("T")


def ask(record: Record, spec: Spec, question: Callable[[Any], T]) -> T | None:
    """None if the job cannot be loaded here or the code raises. A consumer will meet that error."""

    @scopes.entered()
    def answer() -> T:
        return question(payloads.load(record, spec, payloads.read(record)))

    with contextlib.suppress(Exception):
        return Host().run(spec, answer).result()
    return None
