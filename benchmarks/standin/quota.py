"""StartExecution's quota, which is the whole account's."""

import time

from benchmarks.standin.refusal import Refusal

_BURST, _EACH_SECOND = 800, 150


class StartQuota:
    def __init__(self) -> None:
        self.used_up = False  # by the account's other state machines
        self._left, self._counted_at = float(_BURST), time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * _EACH_SECOND, _BURST)
        self._counted_at = now
        if self.used_up or self._left < 1:
            raise Refusal("ThrottlingException")
        self._left -= 1
