"""The ledger's note that a queue is paused.

Workers obey the note. Lambda obeys its event source mapping, which a deploy can switch on again, so
a marker is left in the paused queue: if it is ever consumed, someone is told.
"""

from erelong.model import messages
from erelong.model.document import Document, Key
from erelong.model.ports import Alert, Outgoing
from erelong.store import backend, ledger
from erelong.util import clock

_STOPPING = 300  # seconds: pollers run on for a while after their mapping is disabled


class Pause(Document, frozen=True, kw_only=True):
    queue: str
    since: int = 0

    def key(self) -> Key:
        return Key("paused", self.queue)


def paused() -> dict[str, Pause]:
    return {pause.queue: pause for pause in ledger.partition(Pause, "paused", 1000)}


def is_paused(queue: str) -> bool:
    return _get(queue) is not None


def mark(queue: str) -> None:
    now = clock.now()
    ledger.overwrite([Pause(queue=queue, since=now)])
    marker = Outgoing(messages.marker(now + _STOPPING * clock.SECOND, ""), _STOPPING)
    for error in backend.current().queues.send(queue, [marker]).values():
        raise error


def clear(queue: str) -> None:
    while (pause := _get(queue)) and not ledger.remove(pause):
        continue


def notice_consumption(queue: str, marker_sent_at: int) -> None:
    pause = _get(queue)
    if pause is None or marker_sent_at < pause.since + _STOPPING * clock.SECOND:
        return
    stack = backend.current()
    title = f"The paused queue {queue} is running again"
    text = (
        f"{title}. A deploy may have enabled its event source mapping.\n"
        f"Pause it again: erelong pause --stack {stack.stack} {queue}"
    )
    stack.topic(Alert(f"[{stack.stack}] {title}", text, "", queue))
    ledger.remove(pause)


def _get(queue: str) -> Pause | None:
    return ledger.get(Pause, Pause(queue=queue).key())
