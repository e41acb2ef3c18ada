"""`POST /jobs` and `POST /jobs/batch`."""

from typing import Any

from aws_lambda_powertools.event_handler import Response

from erelong import enqueueing
from erelong.engine.enqueue import drafts, outside
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.http import bodies, idempotency, schemas
from erelong.http.problems import Problem, respond, status_of
from erelong.model import bounds
from erelong.model.errors import InvalidJob
from erelong.util import ids


def one(event: dict[str, Any]) -> Response[str]:
    bodies.query(event, ())
    body, key = bodies.read_json(event), bodies.idempotency_key(event)
    [accepted] = _enqueue([bodies.draft(body, key)], key, body)
    return respond(202, accepted, Location=f"/jobs/{accepted.id}")


def many(event: dict[str, Any]) -> Response[str]:
    """Takes `{"jobs": [...]}` or the bare list. Every job is checked before any is enqueued."""
    dry_run = bodies.dry_run(event)
    body, key = bodies.read_json(event), bodies.idempotency_key(event)
    items = body if isinstance(body, list) else outside.an_object(body, ("jobs",)).get("jobs")
    if not isinstance(items, list):
        raise InvalidJob('"jobs" must be a list.')
    if len(items) > bounds.MAX_HTTP_BATCH:
        raise Problem(
            413, f"A batch holds at most {bounds.MAX_HTTP_BATCH:,} jobs, not {len(items):,}."
        )
    todo = []
    for index, item in enumerate(items):
        try:
            own_key = key and ids.derived("batch", key, str(index))
            todo.append(bodies.draft(item, own_key))
            drafts.check_queues(todo[-1:])
        except Exception as error:
            if status := status_of(error):
                raise Problem(status, f"jobs[{index}]: {error}", index=index) from None
            raise
    if dry_run:
        return respond(200, schemas.ValidJobs(len(todo)))
    return respond(202, schemas.AcceptedJobs(_enqueue(todo, key, body)))


def _enqueue(todo: list[Draft], key: str | None, body: Any) -> list[schemas.Accepted]:
    fingerprint = bodies.fingerprint(body) if key else ""
    if key:
        drafts.check_queues(todo)
        todo = idempotency.claim(key, fingerprint, todo)
    receipts: list[Receipt] = []
    try:
        enqueueing.enqueue_drafts(todo, receipts=receipts)
    except enqueueing.EnqueueError as error:
        accepted = {n: _accepted(one) for n, one in enumerate(receipts) if not one.error}
        raise Problem(
            503,
            "AWS refused some or all of the jobs. With an Idempotency-Key, send the same request "
            "again. Without one, send those that are listed as rejected.",
            accepted=list(accepted.values()),
            rejected=[n for n in range(len(todo)) if n not in accepted],
        ) from error
    idempotency.check(fingerprint, receipts)
    return [_accepted(receipt) for receipt in receipts]


def _accepted(receipt: Receipt) -> schemas.Accepted:
    return schemas.Accepted(receipt.record.id, receipt.record.state, receipt.created)
