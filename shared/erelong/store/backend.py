"""The backend in use: the one that a block has set, or else the one that the environment names."""

import contextlib
import os
from collections.abc import Callable, Iterator

from erelong.aws import clients, stack
from erelong.model.errors import NotConfigured, quoted
from erelong.model.ports import Backend, Driver

# ERELONG_ADAPTER's values other than `sqs`. `erelong.adapters` adds them.
adapters: dict[str, Callable[[], Backend]] = {}

drivers: list[Driver] = []  # of the local stacks in use, whose backend is the one for AWS

_overrides: list[Backend] = []
_connected: dict[tuple[str, str], Backend] = {}


def current() -> Backend:
    if _overrides:
        return _overrides[-1]
    choice = os.environ.get("ERELONG_ADAPTER", ""), os.environ.get("ERELONG_STACK", "")
    if choice not in _connected:
        return _connected.setdefault(choice, _connect(choice[0].strip().lower(), choice[1].strip()))
    return _connected[choice]


def driver() -> Driver | None:
    return current().driver or (drivers[-1] if drivers else None)


@contextlib.contextmanager
def using(backend: Backend | None) -> Iterator[None]:
    """Use `backend` on every thread. With None, start afresh from the environment."""
    outer = _overrides[:]
    _overrides[:] = [backend] if backend else []
    if backend is None:
        reset()
    try:
        yield
    finally:
        _overrides[:] = outer
        if backend is None:
            reset()


def reset() -> None:
    _connected.clear()
    clients.reset()


def _connect(adapter: str, name: str) -> Backend:
    if adapter in adapters:
        return adapters[adapter]()
    if adapter not in ("", "sqs"):
        raise NotConfigured(f"ERELONG_ADAPTER is sqs, inline or test, not {quoted(adapter)}.")
    if not name:
        raise NotConfigured(
            "No stack is configured. Set ERELONG_STACK to your stack's name or, in tests, use "
            "erelong.testing.local_stack() or ERELONG_ADAPTER=test."
        )
    return stack.connect(name)
