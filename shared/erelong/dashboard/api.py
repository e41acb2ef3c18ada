"""What the page asks for. A GET is given its query, and a POST its body."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from erelong.admin import bulk, causes, detail, filters, jobs, producer, queues
from erelong.admin.jobs import Json
from erelong.dashboard import chart, form
from erelong.engine.actions import Action
from erelong.features.workflows.links import GATE
from erelong.model.states import FINISHED, State
from erelong.store import backend

Query = dict[str, str]

_PAGE = 25


class Act(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    ids: list[str] = []
    filter: dict[str, str] = {}
    # It answers after this long, so that the page can show progress, and go on or stop.
    seconds: Annotated[int, msgspec.Meta(ge=1, le=86_400)] = 2


class Switch(msgspec.Struct, forbid_unknown_fields=True):
    queue: str
    paused: bool


def _counts(query: Query) -> Json:
    return {state.value: jobs.count(state) for state in State if state not in FINISHED}


def _jobs(query: Query) -> Json:
    cursor = query.pop("cursor", "")
    page = jobs.listing(filters.parse(query), _PAGE, cursor)
    for job in page["jobs"]:
        if job["job"] == GATE:
            job.update(_with_batch(detail.detail(job["id"])))
    return page


def _job(query: Query) -> Json:
    """Users' values go as JSON text, since JavaScript would round a large integer."""
    job = _with_batch(detail.detail(query.get("id", "")))
    facts = job["facts"]
    for values in job["arguments"], facts.get("cursors", {}), facts.get("context", {}):
        values.update({name: _text(value) for name, value in values.items()})
    return {**job, "result": None if job["result"] is None else _text(job["result"])}


def _with_batch(job: Json) -> Json:
    """Add the batch's progress if this job is the record that represents a whole batch."""
    batch = job["facts"].get("batch")
    if not batch or batch["id"] != job["id"]:
        return job
    return {**job, "batch": batch}


def _text(value: object) -> str:
    compact = msgspec.json.encode(value).decode()
    return compact if len(compact) <= 60 else msgspec.json.format(compact)


def _act(body: bytes) -> Json:
    act = msgspec.json.decode(body, type=Act)
    wanted = filters.parse(act.filter) if act.filter else None
    return bulk.apply(act.action, act.ids, wanted, seconds=act.seconds)


def _switch(body: bytes) -> None:
    switch = msgspec.json.decode(body, type=Switch)
    (queues.pause if switch.paused else queues.resume)(switch.queue)


ROUTES: dict[tuple[str, str], Callable[[Any], object]] = {
    ("GET", "/api/stack"): lambda _: {"name": backend.current().stack, "queues": queues.names()},
    ("GET", "/api/queues"): lambda _: queues.overview(),
    ("GET", "/api/counts"): _counts,
    ("GET", "/api/chart"): lambda query: chart.outcomes(query.get("span", "hour")),
    ("GET", "/api/jobs"): _jobs,
    ("GET", "/api/job"): _job,
    ("GET", "/api/causes"): lambda _: causes.dead_causes(),
    ("GET", "/api/classes"): lambda _: producer.catalogue(),
    ("POST", "/api/act"): _act,
    ("POST", "/api/queue"): _switch,
    ("POST", "/api/enqueue"): lambda body: producer.enqueue(form.job(body)),
}
