"""A dashboard on a free port, with an operator's rights and no more."""

import contextlib
import threading

from erelong import dashboard


@contextlib.contextmanager
def serving(stack):
    with stack.acting_as("EnqueuePolicy", "OperatePolicy"), dashboard.server(0) as server:
        server.daemon_threads = False  # so that no request outlives the stack
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
