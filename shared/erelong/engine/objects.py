"""Arguments and results in S3, and their removal when no record needs them any longer.

A ledger row for each object would cost nearly as much as the object. So an object's key names its
job, and the objects of one hour share a folder, which has one row. The sweeper lists the folder.
"""

import contextlib
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from erelong.engine import attachments
from erelong.model.document import Key
from erelong.model.errors import NewerFormat
from erelong.model.ports import Blobs
from erelong.model.record import job_of_object
from erelong.store import backend, ledger
from erelong.util import clock, ids, threads

_SPAN = clock.HOUR
_PAGE = 500  # objects of one folder at each tick


class Folder(attachments.Attachment, frozen=True, kw_only=True):
    prefix = "objects"

    job_id: str = ""  # each object's key names its own
    path: str  # ends with a slash or, where the scheduler may not list the bucket, is one key
    after: str = ""  # the last key that the present pass has dealt with
    soonest: int = 0  # the earliest time at which an object that it has kept may be free to go

    def key(self) -> Key:
        return Key(f"objects:{self.path}")

    def check(self) -> None:
        blobs, now = backend.current().blobs, clock.now()
        keys = blobs.keys(self.path, self.after, _PAGE) if self.path.endswith("/") else [self.path]
        soonest = min(filter(None, [self.soonest, *threads.each(_review, keys)]), default=0)
        with contextlib.suppress(ledger.Changed):  # another tick got here first
            if len(keys) == _PAGE:
                ledger.swap(self, self.but(after=keys[-1], soonest=soonest, check_at=now))
            elif soonest:  # a little later, its neighbours have expired too
                check_at = max(soonest + 2 * _SPAN, now + attachments.FIRST_CHECK)
                ledger.swap(self, self.but(after="", soonest=0, check_at=check_at))
            else:
                self.discard()


class _Writer:
    """What one process remembers of one bucket."""

    def __init__(self) -> None:
        self.shard = ids.random(2)[0]  # S3 limits the requests a second for each prefix
        self.folders: frozenset[str] = frozenset()  # recent ones, whose rows it has written


_writers: WeakKeyDictionary[Blobs, _Writer] = WeakKeyDictionary()


def new_key(area: str, job_id: str) -> str:
    return f"{area}{_writer().shard}/{clock.now() // _SPAN}/{job_id}/{ids.random(16)}"


def put(objects: Iterable[tuple[str, bytes]]) -> None:
    """Store each under its `new_key`, once the sweeper is sure to find it."""
    stack, todo = backend.current(), dict(objects)
    if not todo:
        return
    writer = _writer()
    paths = {key.rsplit("/", 2)[0] + "/" if stack.template > 1 else key for key in todo}
    if new := sorted(paths - writer.folders):
        check_at = (clock.now() // _SPAN + 1) * _SPAN + attachments.FIRST_CHECK
        ledger.overwrite([Folder(path=path, check_at=check_at) for path in new])
        this_hour = (path for path in writer.folders if path.endswith(f"/{clock.now() // _SPAN}/"))
        writer.folders = frozenset((*this_hour, *new))
    threads.each(lambda key: stack.blobs.put(key, todo[key]), todo)


def _writer() -> _Writer:
    blobs = backend.current().blobs
    return _writers.get(blobs) or _writers.setdefault(blobs, _Writer())


def _review(key: str) -> int:
    """Remove the object and return zero, or return the earliest time at which it may go."""
    stack, now = backend.current(), clock.now()
    try:
        record = ledger.record(job_of_object(key))
    except NewerFormat:
        return now + stack.retention
    if record and key in record.needed_objects:
        until = record.expires_at() or now + stack.retention
        if until > now:
            return until
    stack.blobs.delete(key)
    return 0
