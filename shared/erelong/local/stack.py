"""The local stack as users see it."""

import contextlib
import email.policy
import functools
import json
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from email.message import EmailMessage
from pathlib import Path
from typing import Any, Literal

from erelong.aws import queues
from erelong.execution import events, registry
from erelong.execution.current import current_job
from erelong.handle import Handle
from erelong.job import Job
from erelong.local import api, metrics, pollers, refusals, sandbox, triggers
from erelong.local.access import Access
from erelong.local.functions import Functions
from erelong.local.gate import Call, Interceptor, Proceed
from erelong.local.lambda_api import LambdaApi
from erelong.local.ledger import LocalLedger
from erelong.local.resources import Resources
from erelong.local.template import ACCOUNT, REGION, Template
from erelong.local.ticks import Ticks
from erelong.local.timers import Timers
from erelong.model import checks
from erelong.model.directives import ProcessEnded
from erelong.model.errors import ErelongError, InvalidJob
from erelong.model.ports import Driver
from erelong.project import app, environment, live, synth
from erelong.store import backend
from erelong.tasks import Task, class_of
from erelong.util import clock


class LocalStack:
    def __init__(self, source: Template, *, cron: bool) -> None:
        self.name = source.stack
        self.template = source
        self.alerts: list[str] = []  # what the alert topic received
        self.mail: list[EmailMessage] = []  # what SES received
        self.gate = Interceptor(Resources(source))
        self.functions = Functions(source)
        self.pollers = pollers.from_template(source, self.gate, self.functions)
        self.settings: dict[str, str] = json.loads(source.attribute("Settings", "Value"))
        self.ledger = LocalLedger(self.settings["table"], self.gate)
        self.timers = Timers(source, self.gate)
        self.ticks = Ticks(self.functions, self.ledger, cron=cron)
        self.lambda_api = LambdaApi(source, self.functions, self.pollers)
        self.triggers = triggers.Triggers(source, self.gate)
        self.access = Access(
            source, lambda: self.lambda_api.list_mappings(None)["EventSourceMappings"]
        )
        for poller in self.pollers:
            pollers.check(poller, source, self.access)
        self.gate.middleware += [
            self.access.middleware,
            refusals.middleware,
            self.functions.loops.middleware,
            self._long_polls,
            self._keep_sent,
            self.lambda_api.middleware,
            self.triggers.middleware,
            self.ledger.middleware,
        ]
        self._move_to: Callable[[int], None] | None = None
        self._cleanup = contextlib.ExitStack()

    def drain(self) -> None:
        """Run the real handlers until nothing is due."""
        self._deliver()
        while (at := self.ticks.next_at()) is not None and at <= clock.now():
            self.ticks.fire()
            self._deliver()

    def travel(self, duration: clock.Duration) -> None:
        """Move the clock, running what falls due on the way, in order."""
        if self._move_to is None:
            raise ErelongError("This local stack runs in real time, so it cannot travel.")
        end = clock.now() + checks.wait("travel", duration)
        self.drain()
        while clock.now() < end:
            at = self._next_at()
            stop, tick = end if at is None else min(at, end), None
            if stop // clock.MINUTE > clock.now() // clock.MINUTE:  # ticks come on the minute
                tick = self.ticks.next_at()
                self._move_to(min(stop, tick or stop))
                self.ledger.expire()
            else:
                self._move_to(stop)
            self._deliver()
            if tick is not None and tick <= clock.now():
                self.drain()

    def queue_url(self, queue: str | None) -> str:
        """None is the dead-letter queue."""
        name = queues.full_name(self.name, queue)
        if name not in (
            q.get("QueueName") for q in self.template.of_type("AWS::SQS::Queue").values()
        ):
            raise InvalidJob(f"{self.template.path.name} has no queue {queue!r}.")
        return f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{name}"

    def poller(self, queue: str | None) -> pollers.Poller:
        """The event source mapping that reads a queue."""
        name = queues.full_name(self.name, queue)
        for poller in self.pollers:
            if poller.arn.endswith(f":{name}"):
                return poller
        raise InvalidJob(f"{self.template.path.name} maps no function to a queue {queue!r}.")

    def throttle(self, deliveries: int, queue: str | None = "default") -> None:
        """Have Lambda find no capacity for the queue's next batches. Each counts as received."""
        self.poller(queue).throttles = deliveries

    def put_event(self, event: Mapping[str, Any], bus: str = "default") -> None:
        """Give EventBridge an event, for the triggers. What it leaves out is filled in."""
        self.triggers.put(dict(event), bus)

    def acting_as(self, *policies: str) -> contextlib.AbstractContextManager[None]:
        """In the block, your own code has only these managed policies' rights, on every thread."""
        return self.access.acting_as(policies)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> api.Reply:
        """Call the HTTP API, through the producer function."""
        data = body.encode() if isinstance(body, str) else body or b""
        allowed = functools.partial(self.access.allows, "")
        return api.request(self.functions, method, path, data, headers or {}, allowed)

    def crash_next_attempt(
        self,
        job: Handle | type[Job] | Task[..., Any, Any],
        *,
        when: Literal["before", "after"] = "after",
    ) -> None:
        """End the process `before` or `after` the job's `perform`, with no outcome stored."""
        kind = class_of(job)

        def crash(running: object, *error: object) -> None:
            if current_job().id == job.id if isinstance(job, Handle) else isinstance(running, kind):
                events.off(crash)
                raise ProcessEnded

        events.on(when)(crash)
        if when == "after":
            events.on("error")(crash)
        self._cleanup.callback(events.off, crash)

    def _next_at(self) -> int | None:
        times = [self.timers.next_at(), *(poller.next_at() for poller in self.pollers)]
        return min((at for at in times if at is not None), default=None)

    def _driver(self) -> Driver:
        def move_to(moment: int) -> None:
            self.travel(timedelta(microseconds=max(moment - clock.now(), 0)))

        return Driver(self.drain, self._next_at, move_to, recovers_within=clock.HOUR)

    def _deliver(self) -> None:
        while self.timers.fire() | any(poller.poll() for poller in self.pollers):
            continue

    def _keep_sent(self, call: Call, proceed: Proceed) -> Any:
        answer = proceed()
        if call.operation == "Publish" and call.params.get("TopicArn") == self.settings["topic"]:
            self.alerts.append(call.params["Message"])
        if call.operation == "SendRawEmail":
            raw = call.params["RawMessage"]["Data"]
            data = raw.encode() if isinstance(raw, str) else raw
            self.mail.append(email.message_from_bytes(data, policy=email.policy.default))
        return answer

    def _long_polls(self, call: Call, proceed: Proceed) -> Any:
        """moto's would hold the lock, and never end under a stopped clock."""
        if call.operation != "ReceiveMessage":
            return proceed()
        wait = call.params.get("WaitTimeSeconds", 0)
        call.params["WaitTimeSeconds"] = 0
        end = time.monotonic() + (min(wait, 0.02) if self._move_to else wait)
        while not (answer := proceed()).get("Messages") and time.monotonic() < end:
            time.sleep(0.02)
        return answer


@contextlib.contextmanager
def local_stack(
    *,
    cron: bool = False,
    parameters: Mapping[str, object] | None = None,
    template_path: str | Path | None = None,
    name: str = "local",
    real_time: bool = False,
    stage: str | None = None,
) -> Iterator[LocalStack]:
    """The template's stack on moto, in this process, with the clock stopped.

    It has the project's settings and jobs, and any job classes that have been imported.
    Recurring jobs run only with `cron=True`.
    `parameters` override the template's defaults.
    """
    own = {"JobsPackage": "", "RecurringJobs": "enabled" if cron else "disabled"}
    project = app.find(Path(template_path).parent if template_path else None).locally(stage)
    path = Path(template_path) if template_path else project.template
    source = synth.template(project, path)
    if project.configured:
        here = environment.on_this_machine(project, local=True)
        source["Globals"]["Function"]["Environment"]["Variables"].update(here)
    stack = LocalStack(Template(path, name, {**own, **(parameters or {})}, source), cron=cron)
    # What all the functions have in their environment, the user's own code gets too.
    variables = [set(stack.functions.variables(f).items()) for f in stack.functions.properties]
    with stack._cleanup as cleanup:
        cleanup.enter_context(sandbox.fake_aws(dict(set.intersection(*variables))))
        cleanup.enter_context(stack.gate.installed())
        cleanup.enter_context(metrics.collected(stack.gate))
        cleanup.enter_context(pollers.mended_sqs())
        if project.configured:
            live.add_to_path(project)
        if project.configured and "JobsPackage" not in (parameters or {}):
            registry.load(",".join(project.imports))
            triggers.check(project.settings.triggers)
        if not real_time:
            stack._move_to = cleanup.enter_context(sandbox.stopped_clock())
            backend.drivers.append(stack._driver())
            cleanup.callback(backend.drivers.pop)
        yield stack
