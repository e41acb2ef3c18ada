"""Jobs that lie in the dead-letter queue, unseen by the failure function, and so are not dead."""

import contextlib
from collections.abc import Callable

from erelong.engine import wakeups
from erelong.engine.run import intake
from erelong.model import messages
from erelong.model.decide import Decision, decide
from erelong.model.errors import NewerFormat, ServiceError
from erelong.model.messages import Bundle, Call, Marker, WindowDue
from erelong.model.ports import Delivery
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import threads

_HIDE = 300  # seconds that a dead letter is held while the queue is read to its end


def wake(
    chosen: Callable[[Record], bool],
    late: Callable[[], bool],
    pace: Callable[[int], None],
    *,
    dry_run: bool,
) -> list[str]:
    """Send the chosen jobs back to their queues. Every other letter is left where it is."""
    queues = backend.current().queues
    woken: dict[str, None] = {}
    others: dict[str, Delivery] = {}
    if not queues.depth(None)[0]:
        return []
    try:
        while not late() and (letters := queues.receive(None, 10, _HIDE, 1)):
            repeated = all(letter.message_id in others for letter in letters)
            others.update({letter.message_id: letter for letter in letters})
            if repeated:
                break
            for letter, waiting in zip(letters, threads.each(_waiting, letters), strict=True):
                picked = list(filter(chosen, waiting))
                woken.update(dict.fromkeys(record.id for record in picked))
                if picked and not dry_run:
                    pace(len(picked))
                    wakeups.send(picked)
                    if picked == waiting:
                        queues.delete([others.pop(letter.message_id)])
    finally:
        with contextlib.suppress(ServiceError):
            threads.each(lambda letter: queues.hide(letter, 0), others.values())
    return list(woken)


def _waiting(letter: Delivery) -> list[Record]:
    try:
        message = messages.parse(letter.body)
        if isinstance(message, Marker | WindowDue):
            return []
        if isinstance(message, Call) and message.dead_letter:
            return []
        calls = (
            [Call(one.id) for one in message.wakes] if isinstance(message, Bundle) else [message]
        )
        records = [intake.record_for(letter, call) for call in calls]
    except NewerFormat:  # the letter stays, for the release that can read it
        return []
    return [one for one in records if one and decide(one, 0) in (Decision.WAIT, Decision.RUN)]
