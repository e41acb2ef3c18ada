"""The application's enqueues: every way in, and a second try of whatever was rejected."""

from datetime import UTC, datetime
from decimal import Decimal

import msgspec

import erelong
from erelong.aws.queues import full_name
from erelong.model import bounds
from erelong.util import clock
from erelong.util.clock import DAY, HOUR, MINUTE, SECOND
from simulation import jobs
from simulation.journal import Ticket

SECRET = "s3cr3t"
TAGS = ("red", "green", "blue")

_MISHAPS = ("fail", "fail", "retry", "snooze", "crash", "hang")
_ENDINGS = (*["succeed"] * 30, "enqueue", "discard", "die", "fail", "crash", "hang")


class Producers:
    def __init__(self, world):
        self.world, self.kernel, self.random = world, world.kernel, world.kernel.random
        kinds = [kind for feature in world.focus for kind in feature.kinds] or jobs.CORE.kinds
        self._kinds = self._some(kinds, (1, 2, 4, len(kinds)))
        self._longest = self.random.choice((MINUTE, MINUTE, HOUR, HOUR, 40 * DAY, 900 * DAY))

    def plan(self, count):
        ways = [way for feature in self.world.focus for way in feature.ways]
        ways += [Producers._single, Producers._bulk, Producers._keyed, Producers._foreign]
        ways = self._some([*ways, Producers._single], (1, 3, 8))
        spread = self.random.choice((SECOND, MINUTE, 10 * MINUTE))
        while len(self.world.journal.tickets) < count:
            self.random.choice(ways)(self, self.random.randrange(spread))

    def ticket(self, kind=None, script=None, longest=None):
        random, tickets = self.random, self.world.journal.tickets
        padding = "x" * bounds.INLINE_ARGUMENT_BYTES * (random.random() < 0.08)
        arguments = {
            "number": len(tickets),
            "key": random.choice("ab"),
            "text": f"{SECRET} é\N{GRINNING FACE}\0{padding}",
            "amount": Decimal(random.randrange(10**6)) / 100,
            "pair": (random.getrandbits(60), datetime(2020, 1, 2, 3, 4, 5, 6, UTC)),
        }
        mishaps = random.choices(_MISHAPS, k=random.choice((*[0] * 8, 1, 1, 3)))
        script = script or [*mishaps, random.choice(_ENDINGS)]
        ticket = Ticket(kind or random.choice(self._kinds), arguments, script)
        if random.random() < 0.3:
            longest = min(self._longest, longest or self._longest)
            edge = bounds.MAX_SQS_DELAY + random.randint(-SECOND, SECOND)
            delay = edge if random.random() < 0.1 else self.kernel.between(longest // 5000, longest)
            ticket.options["delay"] = delay / SECOND
        if random.random() < 0.2:
            ticket.options["tags"] = [random.choice(TAGS)]
        tickets.append(ticket)
        return ticket

    def job(self, ticket):
        ticket.due = min(ticket.due, clock.now() + clock.span(ticket.options.get("delay", 0)))
        # Keys go by the class's name, so a repeat after a rename would rightly be a second job.
        current = self.kernel.process.release.classes.get(ticket.kind, ticket.kind)
        ticket.enqueued_as = ticket.enqueued_as or current
        return ticket.enqueued_as(**ticket.arguments).set(**ticket.options)

    def submit(self, tickets):
        """Enqueue until all are accepted."""
        todo = [self.job(ticket) for ticket in tickets]
        while todo:
            began, rejected = self.kernel.now, []
            try:
                handles = erelong.enqueue_all(todo) if len(todo) > 1 else [todo[0].enqueue()]
            except erelong.EnqueueError as error:
                handles, rejected = error.accepted, error.rejected
            accepted = [job for job in todo if not any(job is other for other in rejected)]
            for job, handle in zip(accepted, handles, strict=True):
                self.accept(self.world.journal.tickets[job.number], handle.id, began)
            if todo := rejected:
                self.back_off()

    def accept(self, ticket, job_id, began):
        self.kernel.note("accepted", job_id, ticket.script, ticket.options)
        ticket.accepted.append((job_id, began, self.kernel.now))

    def back_off(self):
        self.world.weather.injected["enqueue rejected"] += 1
        self.kernel.block(self.kernel.between(10_000, 10 * MINUTE))

    def start(self, at, work, times=1):
        """Several times stands for a user's double click, or a request that is sent again."""
        for _ in range(times):
            self.kernel.after(at, self.world.start, "producer", work)
            at += self.kernel.between(100, self.random.choice((SECOND, 20 * MINUTE)))

    def backlog(self, at, kinds):
        """Many jobs that are all due at once. Returns their tickets."""
        tickets = [
            self.ticket(self.random.choice(kinds)) for _ in range(self.random.randint(8, 40))
        ]
        for ticket in tickets:
            ticket.options.pop("delay", None)
        self.start(at, lambda: self.submit(tickets))
        return tickets

    def _some(self, choices, counts):
        return self.random.sample(choices, min(self.random.choice(counts), len(choices)))

    def _single(self, at):
        ticket = self.ticket()
        self.start(at, lambda: self.submit([ticket]))

    def _bulk(self, at):
        tickets = [self.ticket() for _ in range(self.kernel.between(2, 60))]
        self.start(at, lambda: self.submit(tickets))

    def _keyed(self, at):
        tickets = [self.ticket() for _ in range(self.random.randint(1, 3))]
        for ticket in tickets:
            ticket.options["idempotency_key"] = str(ticket.arguments["number"])
        self.start(at, lambda: self.submit(tickets), times=3)

    def _foreign(self, at):
        ticket = self.ticket()
        ticket.due = self.kernel.now + at + clock.span(ticket.options.get("delay", 0))
        ticket.options = {}
        due = clock.to_datetime(ticket.due)
        sent = {"job": ticket.kind.__name__, "data": ticket.arguments, "available_at": due}

        def send():
            queue, body = full_name(self.world.template.stack, "default"), msgspec.json.encode(sent)
            answer = self.world.sqs.send_message(queue, body.decode(), foreign=True)
            self.accept(ticket, answer["MessageId"], self.kernel.now)

        self.kernel.after(at, send)
