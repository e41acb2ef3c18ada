"""A batch's members and callbacks."""

from collections.abc import Sequence
from itertools import islice

from erelong.admin import queries, reasons
from erelong.admin.jobs import Json
from erelong.admin.views import Summary, as_json
from erelong.features.workflows import batches
from erelong.features.workflows.links import Links
from erelong.store import ledger


def page(batch: str, start: int, size: int, *, only_dead: bool = False) -> Json:
    """Members come in the order that they were given. Deleted and expired ones are left out."""
    total = Links.of(queries.find(batch)).size
    if only_dead:
        dead = batches.dead_members(batches.lowest_nodes(batch, total), total)
        job_ids = list(islice(dead, start, start + size + 1))
    else:
        job_ids = [batches.member_id(batch, n) for n in range(total)[start : start + size + 1]]
    roles = {batches.success_id(batch): "on_success", batches.complete_id(batch): "on_complete"}
    return {
        "members": _summaries(job_ids[:size]),
        "next": start + size if len(job_ids) > size else None,
        "callbacks": [{**job, "role": roles[job["id"]]} for job in _summaries([*roles])],
    }


def _summaries(job_ids: Sequence[str]) -> list[Json]:
    records = [one for one in ledger.records(job_ids) if not one.deleted]
    return [as_json(Summary(**fields)) for fields in reasons.explained(records)]
