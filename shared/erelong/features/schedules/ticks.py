"""The rules for ticks, which a class's `cron` and a schedule made at run time share."""

from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.execution.rules import Cron
from erelong.model.directives import Halt
from erelong.util import clock


def latest(cron: Cron, last: int, now: int) -> int | None:
    """The tick to run, of those since `last`. After an outage, only the latest missed one runs."""
    missed = deque(takewhile(lambda tick: tick <= now, cron.after(last)), maxlen=1)
    return missed[0] if missed else None


def options(source: str, tick: int) -> dict[str, Any]:
    """The key makes one job of a tick, however often it is enqueued."""
    return {"at": clock.to_datetime(tick), "idempotency_key": f"erelong.{source}:{tick}"}


def draft(job: Any) -> Draft | None:
    """None if a hook has called this tick off."""
    try:
        return drafts.draft(job)
    except Halt:
        return None


def enqueue(due: Sequence[Draft]) -> list[Receipt]:
    receipts = submit.submit(due)
    submit.announce(receipt.draft.job for receipt in receipts if receipt.is_new)
    return receipts
