"""What the page asks for. A GET is given its query, and a POST its body."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from erelong.admin import causes, detail, filters, held, jobs, members, producer, queues, schedules
from erelong.admin.jobs import Json
from erelong.admin.views import as_json
from erelong.dashboard import acting, chart, form, signals
from erelong.features.workflows.links import GATE
from erelong.model.states import FINISHED, State
from erelong.store import backend

Query = dict[str, str]
_Offset = Annotated[int, msgspec.Meta(ge=0)]

_PAGE = 25


class Skip(msgspec.Struct, forbid_unknown_fields=True):
    id: str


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
    for holder, name in (job, "result"), *((one, "value") for one in job["steps"] + job["signals"]):
        holder[name] = None if holder[name] is None else _text(holder[name])
    if "batch" in job:
        start = msgspec.convert(query.get("cursor", "0"), _Offset, strict=False)
        job["members"] = members.page(job["id"], start, _PAGE, only_dead="only" in query)
    return job


def _schedules(query: Query) -> Json:
    page = as_json(schedules.listing(query.get("prefix", ""), _PAGE, query.get("cursor", "")))
    for schedule in page["schedules"]:
        given = schedule["arguments"]
        schedule["arguments"] = msgspec.json.encode(given).decode() if given else None
    return page


def _with_batch(job: Json) -> Json:
    """Add the batch's progress if this job is the record that represents a whole batch."""
    batch = job["facts"].get("batch")
    if not batch or batch["id"] != job["id"]:
        return job
    return {**job, "batch": batch}


def _text(value: object) -> str:
    """JSON, except that long text is shown as it reads: with its line breaks, and no escapes."""
    compact = msgspec.json.encode(value).decode()
    if len(compact) <= 60:
        return compact
    return value if isinstance(value, str) else msgspec.json.format(compact)


def _switch(body: bytes) -> None:
    switch = msgspec.json.decode(body, type=Switch)
    (queues.pause if switch.paused else queues.resume)(switch.queue)


ROUTES: dict[tuple[str, str], Callable[[Any], object]] = {
    ("GET", "/api/secret"): lambda _: {},  # only tells whether the request's is right
    ("GET", "/api/stack"): lambda _: {"name": backend.current().stack, "queues": queues.names()},
    ("GET", "/api/queues"): lambda _: queues.overview(),
    ("GET", "/api/counts"): _counts,
    ("GET", "/api/chart"): lambda query: chart.outcomes(query.get("span", "hour")),
    ("GET", "/api/jobs"): _jobs,
    ("GET", "/api/job"): _job,
    ("GET", "/api/causes"): lambda _: causes.dead_causes(),
    ("GET", "/api/held"): lambda _: held.keys(),
    ("GET", "/api/classes"): lambda _: producer.catalogue(),
    ("GET", "/api/schedules"): _schedules,
    ("POST", "/api/signal"): signals.send,
    ("POST", "/api/plan"): acting.plan,
    ("POST", "/api/step"): acting.step,
    ("POST", "/api/skip"): lambda body: held.skip(msgspec.json.decode(body, type=Skip).id),
    ("POST", "/api/queue"): _switch,
    ("POST", "/api/enqueue"): form.enqueue,
}
