"""Jobs that are added to each deployed application. They use only what 0.1.0 has."""

import os
import signal
import time
from pathlib import Path

from erelong import Job, Limit, current_job


class Measure(Job):
    text: str = ""

    def perform(self):
        return len(self.text)


class FailsOnce(Job, backoff=3600):
    def perform(self):
        if current_job().attempt == 1:
            raise RuntimeError


class NeedsAFile(Job, max_attempts=1):
    path: str

    def perform(self):
        Path(self.path).stat()


class KilledOnce(Job, backoff=1):
    def perform(self):
        if current_job().attempt == 1:
            os.kill(os.getpid(), signal.SIGKILL)


class HangsOnce(Job, timeout=1, backoff=1):
    def perform(self):
        if current_job().attempt == 1:
            time.sleep(600)


class MeetsTwoOthers(Job):
    folder: str

    def perform(self):
        Path(self.folder, str(os.getpid())).touch()
        while len(list(Path(self.folder).iterdir())) < 3:
            time.sleep(0.05)


class Limited(Job, concurrency=Limit(2)):
    seconds: float

    def perform(self):
        began = time.time()
        time.sleep(self.seconds)
        return [began, time.time(), os.getpid()]
