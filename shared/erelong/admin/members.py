"""A batch's members and callbacks."""

from itertools import islice

from erelong.admin import queries
from erelong.admin.jobs import Json
from erelong.admin.views import Summary, as_json, masked_fields
from erelong.features.workflows import batches
from erelong.features.workflows.links import Links
from erelong.store import ledger
from erelong.util import threads


def page(batch: str, start: int, size: int, *, only_dead: bool = False) -> Json:
    """Members come in the order that they were given. Deleted and expired ones are left out."""
    total = Links.of(queries.find(batch)).size
    if only_dead:
        dead = batches.dead_members(batches.lowest_nodes(batch, total), total)
        job_ids = list(islice(dead, start, start + size + 1))
    else:
        job_ids = [batches.member_id(batch, n) for n in range(total)[start : start + size + 1]]
    named = {"on_success": batches.success_id(batch), "on_complete": batches.complete_id(batch)}
    callbacks = {role: _summary(job_id) for role, job_id in named.items()}
    return {
        "members": list(filter(None, threads.each(_summary, job_ids[:size], 32))),
        "next": start + size if len(job_ids) > size else None,
        "callbacks": [{**job, "role": role} for role, job in callbacks.items() if job],
    }


def _summary(job_id: str) -> Json | None:
    record = ledger.record(job_id)
    return as_json(Summary(**masked_fields(record))) if record and not record.deleted else None
