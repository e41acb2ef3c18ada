"""Documents that many jobs write at once: a limit's slots, a rate's window, a batch's tallies.

Of n conditional writes to one document one wins, so n jobs would make about n²/2 of them. Instead,
a host's jobs take turns, and the edits that gather during one write share the next.
"""

import contextlib
import contextvars
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from erelong.model.document import D, Key
from erelong.store import ledger
from erelong.util import clock, threads

Edit = Callable[[D | None], D | None]

_SAME_SHARD_FOR = clock.SECOND // 10


class Coalescer:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._latest: dict[Key, threads.Task[Any]] = {}
        self._gathering: dict[Key, list[Edit[Any]]] = {}  # for the latest, until it begins

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _coalescer.set(self)
        try:
            yield
        finally:
            _coalescer.reset(token)

    def join(self, kind: type[D], key: Key, edit: Edit[D], only_grows: bool = False) -> D | None:
        with self._lock:
            if key in self._gathering:
                self._gathering[key].append(edit)
            else:
                self._gathering[key], before = [edit], self._latest.get(key)
                self._latest[key] = threads.spawn(
                    lambda: self._write(kind, key, before, only_grows)
                )
            turn = self._latest[key]
        try:
            written: D | None = turn.result()
        finally:
            with self._lock:
                if self._latest.get(key) is turn:
                    del self._latest[key]
        return written

    def _write(
        self, kind: type[D], key: Key, before: "threads.Task[Any] | None", only_grows: bool
    ) -> D | None:
        if before:
            before.wait()
        early = threads.here(lambda: ledger.get(kind, key)) if only_grows else None
        with self._lock:  # before the read, so that no edit decides on what is older than its call
            edits = self._gathering.pop(key)

        def all_of_them(document: D | None) -> D | None:
            for edit in edits:
                document = edit(document) or document
            return document

        return ledger.change(early.result() if early else ledger.get(kind, key), all_of_them)


_coalescer: contextvars.ContextVar[Coalescer] = contextvars.ContextVar("erelong.coalescer")


def change(kind: type[D], key: Key, edit: Edit[D], *, only_grows: bool = False) -> D | None:
    """Read, then `ledger.change`. What is returned may hold other jobs' edits too.

    If the document `only_grows`, an older copy misleads no edit, so edits gather during the read.
    """
    return _coalescer.get(Coalescer()).join(kind, key, edit, only_grows)


def shard(host: str, shards: int) -> int:
    """Which of several documents to write. Jobs that a host starts together get the same one."""
    return (zlib.crc32(host.encode()) + clock.now() // _SAME_SHARD_FOR) % shards
