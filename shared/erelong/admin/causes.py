"""Dead jobs grouped by cause: the job's name and the type of its last error."""

from collections import defaultdict

from erelong.admin import queries
from erelong.admin.jobs import Json, timestamp
from erelong.admin.queries import Filter
from erelong.model.document import Entry, Key
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import index, ledger
from erelong.util import threads
from erelong.util.text import clip

_EXAMINED = 20_000
_WITH_MESSAGE = 100


def dead_causes(wanted: Filter | None = None, most: int = _EXAMINED) -> Json:
    """The causes, commonest first. If `capped`, only the latest `examined` jobs were counted."""
    wanted = wanted or Filter()
    lanes = queries.lanes(State.DEAD)
    entries, capped = index.first(lanes, most, since=wanted.since, until=wanted.until)
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if wanted.admits(entry.summary):
            groups[entry.summary["job"], entry.summary.get("error", "")].append(entry)
    causes = [
        {
            "job": job,
            "error": error,
            "count": len(deaths),
            "queues": sorted({death.summary["queue"] for death in deaths}),
            "first_at": timestamp(deaths[-1].at),
            "last_at": timestamp(deaths[0].at),
            "latest_id": deaths[0].key.partition,
            "message": "",
        }
        for (job, error), deaths in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]
    threads.each(_add_message, causes[:_WITH_MESSAGE])
    earliest = timestamp(entries[-1].at) if entries else None
    return {"causes": causes, "examined": len(entries), "earliest_at": earliest, "capped": capped}


def _add_message(cause: Json) -> None:
    record = ledger.get_if_readable(Record, Key(cause["latest_id"]))
    if record and record.errors:
        cause["message"] = clip(record.errors[-1].message, 200)
