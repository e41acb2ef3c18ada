"""What surrounds the user's code wherever Erelong calls it, on a thread that will be used again.

It is wider than the `around` event: it covers loading arguments, limits' keys and `failed` hooks.
"""

import contextlib
from collections.abc import Callable, Iterator

from erelong.execution import events
from erelong.util import contexts

registered: list[Callable[[], contextlib.AbstractContextManager[None]]] = []
# Each is called in the context in which one of the user's coroutines is about to run.
before_awaiting: list[Callable[[], None]] = []


@contexts.contextmanager
def entered() -> Iterator[None]:
    """A scope that raises, on the way in or out, is logged and changes no outcome."""
    with contextlib.ExitStack() as stack:
        for scope in registered:
            events.enter_quietly(stack, scope, None)
        yield
