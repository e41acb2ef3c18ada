"""Running the `erelong` command for real, and waiting for what it does."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import erelong

PYTHONPATH = os.pathsep.join(
    [str(Path(erelong.__file__).parent.parent), str(Path(__file__).parent)]
)


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "It never happened."
        time.sleep(0.05)
    return result


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


class Command(subprocess.Popen):
    def __init__(self, *arguments, cwd, **variables):
        own = {k: v for k, v in os.environ.items() if not k.startswith(("ERELONG_", "AWS_"))}
        self._log = Path(tempfile.mkdtemp(dir=cwd, prefix=".log")) / "output"
        with self._log.open("w") as log:
            super().__init__(
                [sys.executable, "-m", "erelong", *map(str, arguments)],
                cwd=cwd,
                env={
                    **own,
                    "PYTHONPATH": PYTHONPATH,
                    "AWS_EC2_METADATA_DISABLED": "true",
                    **variables,
                },
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, text, times=1):
        with contextlib.suppress(AssertionError):
            eventually(lambda: self.output.count(text) >= times or self.poll() is not None)
        assert self.output.count(text) >= times, self.output

    def end(self):
        """As an impatient user does: one signal after another."""
        while self.poll() is None:
            self.terminate()
            time.sleep(0.15)
