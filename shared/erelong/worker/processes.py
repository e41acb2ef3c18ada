"""A child process, as the supervisor sees it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

import msgspec

from erelong.util import threads
from erelong.worker.link import Link
from erelong.worker.settings import Settings


class Process:
    """In a session of its own, so that Ctrl-C reaches neither it nor what its jobs have started."""

    def __init__(self, role: str, settings: Settings) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            given = [role, str(theirs.fileno()), msgspec.json.encode(settings).decode()]
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "erelong.worker.child", *given],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._popen.pid
        self.link = Link(Connection(os.dup(self._socket.fileno())))
        self.exit = threads.spawn(self._reap)

    def stop(self) -> None:
        """Have it finish what is running."""
        self._popen.terminate()

    def kill(self) -> None:
        self._popen.kill()

    def _reap(self) -> int:
        status = self._popen.wait()
        # A program that a job started must not run on beside the job's next attempt.
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # a job's own fork may hold the other end
        return status
