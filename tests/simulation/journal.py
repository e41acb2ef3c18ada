"""What was asked for, what the jobs saw, and what the ledger held at each moment."""

from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from erelong.engine.recovery.causes import Cause
from erelong.model import messages
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.model.states import FINISHED, State
from erelong.util import ids
from erelong.util.clock import SECOND


@dataclass(eq=False)
class Ticket:
    """One piece of work that the application wants done."""

    kind: type
    arguments: dict
    script: list  # what each run does. The last entry repeats
    options: dict = field(default_factory=dict)
    due: float = float("inf")  # by its producer's clock
    accepted: list = field(default_factory=list)  # (id, when the enqueue began, when it returned)
    enqueued_as: type | None = None  # what `kind` was in the release that first enqueued it
    may_cancel: bool = False
    one_job: bool = True  # however often it is enqueued
    unloadable: bool = False  # an object in its arguments has been deleted
    called_off: bool = False  # the on_success of a batch whose cancel() returned True
    after: list = field(default_factory=list)  # tickets that must have succeeded first
    after_end_of: list | None = None  # for on_complete, the batch's members
    runs: list = field(default_factory=list)

    @property
    def result(self):
        return f"result {self.arguments['number']}"


@dataclass(eq=False)
class Claim:
    process: object
    at: int
    record: Record
    run: object = None
    outcome: Record | None = None  # the record that ended it
    stored: bool = False  # by its own process
    ended: int = 0

    @property
    def span(self):
        """With a moment more, in which its thread goes on to the next job."""
        return self.at, (self.ended or self.record.lease_until) + SECOND


@dataclass(eq=False)
class Run:
    id: str
    job: object  # of the class that its process's release has
    ticket: Ticket
    process: object
    claim: Claim
    seen: object  # its `current_job()`
    began: int
    ended: int = 0
    end: str = ""  # "done", "discard", "die", "fail" or "snooze". Empty if it never got there
    wait: int = 0  # that it asked for
    slow: bool = False  # it may fairly time out
    stoppable: bool = False  # it hangs, in code that an interrupt ends
    beside: list = field(default_factory=list)  # the runs that were live when it began

    @property
    def live(self):
        return not (self.ended or self.process.ending)


@dataclass
class Story:
    """Of one id."""

    records: list = field(default_factory=list)  # (when, record)
    writers: list = field(default_factory=list)  # the process that wrote each record
    claims: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    groups: set = field(default_factory=set)  # of the messages that woke it
    acknowledged_by: list = field(default_factory=list)
    cancels: list = field(default_factory=list)  # (when it returned, what it returned)

    @property
    def last(self):
        return self.records[-1][1] if self.records else None


class Journal:
    def __init__(self, kernel):
        self._kernel = kernel
        self.tickets, self.runs, self.alerts, self.ticks, self.violations = [], [], [], [], []
        self.stories = defaultdict(Story)
        self.causes = defaultdict(list)  # (when, cause or None)
        self.documents = defaultdict(list)  # the others by prefix: (when, key, body or None)
        self.backlogs = []  # (from, until) for each message that had to queue behind others
        self.on_record = []  # each is called with the old record and the new

    def violation(self, kind, text):
        self._kernel.note("VIOLATION", kind, text)
        self.violations.append((kind, text))

    def raised(self, error):
        """Only AWS's failures may escape from Erelong's code."""
        if isinstance(error, ExceptionGroup):
            for inner in error.exceptions:
                self.raised(inner)
        elif not isinstance(error, ServiceError):
            self.violation("error", repr(error))
        elif error.__cause__ and not hasattr(error.__cause__, "response"):
            self.raised(error.__cause__)

    def sent(self, body, group):
        message, process = messages.parse(body), self._kernel.process
        if isinstance(message, messages.Call):
            story = self.stories[message.id]
            deleted = story.last and story.last.deleted  # which removes its tenant
            if not (message.dead_letter or deleted):
                story.groups.add(group)
            if process in story.acknowledged_by and not self._kernel.late:
                self.violation("handover", f"{message.id} was acknowledged before it was sent on")

    def acknowledged(self, body):
        message, process = messages.parse(body), self._kernel.process
        if isinstance(message, messages.Call) and process.name.startswith("consumer"):
            self.stories[message.id].acknowledged_by.append(process)

    def written(self, partition, name, body):
        now = self._kernel.now
        if body and name == "-" and ids.is_valid(partition):
            self._record(Record.from_stored(body))
            return
        self._kernel.note("write", partition, name, body and body[:400])
        self.documents[partition.partition(":")[0]].append((now, (partition, name), body))
        job = self.stories[name].last if partition.startswith("tag:") and not body else None
        if job and job.state not in FINISHED and job.tags:
            self.violation("tags", f"{name} lost its tag while it was {job.state}")
        if partition.startswith("cause:"):
            self.causes[partition].append((now, body and msgspec.json.decode(body, type=Cause)))

    def _record(self, record):
        kernel, story = self._kernel, self.stories[record.id]
        if kernel.trace:
            flags = [name for name in record.__struct_fields__ if getattr(record, name) is True]
            errors = [error.type for error in record.errors[-1:]]
            kernel.note(
                "write", record.id, record.job, record.state, record.attempts, flags, errors
            )
        old = story.last
        story.records.append((kernel.now, record))
        story.writers.append(kernel.process)
        running = old and old.state is State.RUNNING
        if record.state is State.RUNNING and not (running and old.owner == record.owner):
            story.claims.append(Claim(kernel.process, kernel.now, record))
        elif running and record.state is not State.RUNNING:
            claim = story.claims[-1]
            claim.outcome, claim.stored = record, kernel.process is claim.process
            claim.ended = max(kernel.now, record.lease_until)
        for listener in self.on_record:
            listener(old, record)
