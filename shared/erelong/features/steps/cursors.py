"""A place in a long loop, kept in the job's record."""

from collections import Counter
from typing import Any, Generic, TypeVar

from erelong.execution.fields.codec import Mismatch
from erelong.execution.fields.containers import JSON
from erelong.features.steps import awaitables, journal
from erelong.model import bounds
from erelong.model.directives import Fail
from erelong.util.text import to_json

T = TypeVar("T")


class Cursor(Generic[T]):
    def __init__(self, name: str, start: T) -> None:
        self._journal = journal.current()
        self._key, self._signals_key = f"cursor:{name}", f"signals:{name}"
        self._value: T = _copy(self._key, self._journal.progress.get(self._key, start))

    @property
    def value(self) -> T:
        """The last one saved, by this attempt or an earlier one."""
        # The job skips to this place, and so past the signals that it took on the way here.
        self._journal.signals |= Counter(self._journal.progress.get(self._signals_key, {}))
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._value = value

    def save(self, value: T) -> None:
        """A checkpoint: if time is short, the attempt ends here and the job goes on at once."""
        own = self._journal
        if own.job.suspension:
            raise own.job.suspension
        with own.writing():
            progress = {**own.progress, self._key: _copy(self._key, value)}
            if own.signals:
                progress[self._signals_key] = dict(own.signals)
            if len(to_json(progress).encode()) > bounds.MAX_PROGRESS_BYTES:
                raise Fail(f"{self._key} cannot be saved: a job's cursors may take 64 KiB in all.")
            own.edit(lambda record: record.but(progress=progress))
            own.progress, self._value = progress, value
            own.pace.checkpoint()
        own.passed(f"{self._key}:{value!r}")
        own.stop_if_late()

    async def asave(self, value: T) -> None:
        """`save`, without blocking the event loop."""
        await awaitables.off_loop(self._journal, lambda: self.save(value))


def _copy(key: str, value: object) -> Any:
    try:
        return JSON.dump(value, 0)
    except Mismatch as error:  # no retry: it would do the work again, and fail again
        raise Fail(f"{key}{error.path} cannot be saved: {error.problem}") from None
