"""Why a job waits, where that takes more than its own record to say."""

from collections.abc import Sequence
from typing import Any

from erelong.admin.views import masked_fields
from erelong.engine import pauses
from erelong.model.record import Record
from erelong.model.states import WAITING
from erelong.util import clock, threads


def explained(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Each job's `masked_fields`, with a note if it waits in a paused queue."""
    paused = pauses.paused() if any(record.state in WAITING for record in records) else {}
    shown = threads.each(masked_fields, records)  # a mask may need arguments that are in S3
    for record, fields in zip(records, shown, strict=True):
        if record.state in WAITING and record.queue in paused:
            own = fields["note"] if record.blocked or record.due_at > clock.now() else ""
            fields["note"] = f"{own}, and its queue is paused" if own else "its queue is paused"
    return shown
