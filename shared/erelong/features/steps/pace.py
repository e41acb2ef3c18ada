"""When a long job should stop at a checkpoint, and go on in a new invocation."""

from collections.abc import Callable


class Pace:
    def __init__(self, time_left: Callable[[], float] = lambda: 1e9, given: float = 1e9) -> None:
        self._time_left = time_left
        self._at_start = self._at_checkpoint = given
        self._longest: float | None = None

    def checkpoint(self) -> None:
        left = self._time_left()
        self._longest = max(self._longest or 0, self._at_checkpoint - left)
        self._at_checkpoint = left

    def is_late(self) -> bool:
        """Whether the next stretch of work might not fit in the time left."""
        # Never before a checkpoint, or a job could go round for ever without getting anywhere.
        if self._longest is None:
            return False
        return self._time_left() <= max(2 * self._longest, min(self._at_start / 10, 30))
