"""The processes that jobs start: they take signals as usual, and end when their worker does."""

import os
import signal
import sys
import threading
from collections.abc import Callable

_USUAL = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
_WATCHER = "import os; os.read(0, 1); os.killpg(0, 9)"


def handle_signals(stop: Callable[[], None]) -> None:
    """Call `stop` on SIGTERM and SIGINT, in this process but not in its forks."""
    forking = threading.local()

    def handler(*_: object) -> None:
        stop()

    def block() -> None:  # or a fork would lose a signal that came before `reset`
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _USUAL)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def reset() -> None:
        for number, usual in _USUAL.items():
            if signal.getsignal(number) is handler:
                signal.signal(number, usual)  # type: ignore[arg-type]
        unblock()

    for number in _USUAL:
        signal.signal(number, handler)
    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=reset)


def end_with_this_process() -> None:
    """Start a watcher, which kills this process's group when its pipe from this process closes.

    The supervisor does the same, but it may have been killed too.
    """
    theirs, ours = os.pipe()
    os.posix_spawn(
        sys.executable,
        [sys.executable, "-I", "-S", "-c", _WATCHER],
        os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 0)],
        setsigmask=_USUAL,
    )
    os.close(theirs)
    held = [ours]

    def let_go() -> None:
        while held:
            os.close(held.pop())

    os.register_at_fork(after_in_child=let_go)
