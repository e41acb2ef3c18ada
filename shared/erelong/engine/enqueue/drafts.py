"""From a job object to the record that would store it. Every check on an enqueue is made here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from erelong.engine import extensions
from erelong.execution import events, secrets, stored_secrets, tenants
from erelong.execution.current import current_context, running_job
from erelong.execution.fields.codec import Mismatch
from erelong.execution.fields.containers import JSON
from erelong.execution.once import Run
from erelong.execution.spec import Spec
from erelong.model import bounds
from erelong.model.directives import Halt
from erelong.model.errors import InvalidJob, ServiceError, quoted, suggest
from erelong.model.record import NO_DATA, Record
from erelong.model.transitions import waiting_state
from erelong.store import backend
from erelong.util import clock, ids
from erelong.util.text import to_json


@dataclass(frozen=True)
class SharedKey:
    """A key that a feature gives to a job, and that an earlier job may hold already."""

    name: str

    replaces: ClassVar[bool] = False  # that job takes the new one's arguments. If not, it is kept

    def holder(self, draft: "Draft") -> tuple[str, Record | None]:
        """The id that holds the key now, and its record if it has one."""
        raise NotImplementedError

    def due_at(self, earlier: Record, new: Record) -> int:
        """For a key that `replaces`: the time to which the earlier job is postponed."""
        return new.available_at


class Draft(msgspec.Struct, frozen=True):
    """What an enqueue asks for: a checked job that is not stored yet."""

    job: Any  # None for a batch's gate, and for a job whose class is not at hand
    record: Record
    blob: bytes = b""
    known_id: bool = False  # the id may be in the ledger already
    first_tried_at: int = 0  # if an earlier enqueue of this job object was refused
    key: SharedKey | None = None
    sequence: str = ""  # jobs that share one are accepted only as far as the first that is refused

    @property
    def may_match(self) -> bool:
        return self.known_id or self.key is not None

    def but(self, **changes: object) -> "Draft":
        return msgspec.structs.replace(self, **changes)

    def with_record(self, **changes: object) -> "Draft":
        return self.but(record=self.record.but(**changes))


@dataclass(slots=True)
class Receipt:
    """What became of a draft."""

    draft: Draft
    record: Record  # as it was stored, or the earlier job that it matched
    created: bool = True
    written: bool = False  # its write was tried, and may have taken effect
    withdrawn: bool = False
    error: ServiceError | None = None

    @property
    def is_new(self) -> bool:
        """Accepted, and stored by this enqueue or by a refused one of the same job object."""
        ours = self.created or 0 < self.draft.first_tried_at <= self.record.enqueued_at
        return ours and not self.error


def draft(job: Any) -> Draft:
    spec = getattr(job, "_spec", None)
    if not isinstance(spec, Spec) or isinstance(job, type):
        raise InvalidJob(f"Only a Job instance can be enqueued, not {quoted(job)}.")
    if not job._runnable:
        raise InvalidJob(f"{spec.name} has no perform() method.")
    if not spec.arguments.sensitive:
        return _checked(job, spec)
    with secrets.remembered_on_error(job):
        return _checked(job, spec)


def _checked(job: Any, spec: Spec) -> Draft:
    with Run(job) as run:
        for hook in spec.hooks.before_enqueue:
            if run.bound(hook)(job) is False:
                raise Halt(f"{hook.__qualname__} returned False.")
    data, context = spec.arguments.encode(job), _context(job)
    made = compose(
        spec.name,
        data,
        {"queue": spec.queue, **job._options},
        max_attempts=spec.max_attempts,
        sensitive=(*spec.arguments.sensitive, *stored_secrets.in_context(context)),
        alert=spec.alert,
        context=context,
        tenant=tenants.of(job, spec),
    )
    made = made.but(job=job)
    for feature in extensions.features:
        made = feature.on_enqueue(made)
    return made


def compose(name: str, data: bytes, options: dict[str, Any], **fields: Any) -> Draft:
    """A draft from a job's name, its arguments as JSON and options that have been checked."""
    now = clock.now()
    due = now + clock.span(options.get("delay", 0))
    if "at" in options:
        due = max(clock.from_datetime(options["at"]), 0)
    key = options.get("idempotency_key")
    job_id = ids.derived(name, key) if key else ids.random()
    large = len(data) > bounds.INLINE_ARGUMENT_BYTES
    parent = running_job.get()
    record = Record(
        id=job_id,
        job=name,
        data=NO_DATA if large else msgspec.Raw(data),
        blob=f"arguments/{ids.random()}" if large else "",
        queue=str.__str__(options.get("queue", "default")),
        state=waiting_state(due, now),
        enqueued_at=now,
        scheduled_for=due,
        available_at=max(due, now),
        deadline=max(clock.from_datetime(options["deadline"]), 1) if "deadline" in options else 0,
        tags=options.get("tags", ()),
        # A job that enqueues the next one for much later is a routine, not a runaway.
        depth=parent.depth + 1 if parent and due - now <= bounds.MAX_SQS_DELAY else 0,
        **fields,
    )
    return Draft(None, record, blob=data if large else b"", known_id=bool(key))


def check_queues(drafts: Iterable[Draft]) -> None:
    stack = backend.current()
    for queue, job in {draft.record.queue: draft.record.job for draft in drafts}.items():
        if not stack.queues.exists(queue):
            hint = suggest(queue, ("high", "default", "low")) or " Add it to the settings."
            raise InvalidJob(f"{job}: the stack {stack.stack!r} has no queue {queue!r}.{hint}")


def _context(job: object) -> dict[str, object]:
    context = dict(current_context())
    for added in events.emit("enqueue", job):
        if isinstance(added, dict):
            context.update(added)
    return checked_context(context)


def checked_context(context: dict[str, object]) -> dict[str, object]:
    try:
        if context and len(to_json(JSON.dump(context, 0)).encode()) > bounds.MAX_CONTEXT_BYTES:
            raise Mismatch("is larger than 8 KiB, the limit.")
    except Mismatch as error:
        raise InvalidJob(f"The context ({', '.join(map(str, context))}): {error.problem}") from None
    return context
