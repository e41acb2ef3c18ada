"""Step Functions waits on the local clock. moto's engine waits in real time."""

import heapq
import json
from datetime import datetime
from typing import Any

from erelong.aws.clients import call
from erelong.local import gate
from erelong.local.template import ACCOUNT, REGION, Template
from erelong.model.errors import ServiceError
from erelong.util import clock

_MACHINE = "Timer"


class Timers:
    """Follows each execution through the template's definition: a Wait, and then an SQS task."""

    def __init__(self, template: Template, entry: gate.Interceptor) -> None:
        self._arn, self._gate = template.attribute(_MACHINE), entry
        definition = template.properties(_MACHINE)["Definition"]
        self._wait = definition["States"][definition["StartAt"]]
        self._task = definition["States"][self._wait["Next"]]
        self._seen = 0  # how many of its executions
        self._waiting: list[tuple[int, str, Any]] = []

    def next_at(self) -> int | None:
        self._collect()
        return self._waiting[0][0] if self._waiting else None

    def fire(self) -> bool:
        """End the waits that are over. Returns whether there were any."""
        fired = False
        while (at := self.next_at()) is not None and at <= clock.now():
            _, _, execution = heapq.heappop(self._waiting)
            if execution.status == "RUNNING":
                self._send(execution)
            fired = True
        return fired

    def _collect(self) -> None:
        """Find new executions by asking moto, since another process may have started them."""
        if not self._gate.prepared("stepfunctions"):
            return
        from moto.stepfunctions.models import stepfunctions_backends

        with self._gate.lock:
            machine = stepfunctions_backends[ACCOUNT][REGION].describe_state_machine(self._arn)
            for execution in machine.executions[self._seen :]:
                text = _select(execution, self._wait["TimestampPath"])
                at = clock.from_datetime(datetime.fromisoformat(text))
                heapq.heappush(self._waiting, (at, execution.name, execution))
            self._seen = len(machine.executions)

    def _send(self, execution: Any) -> None:
        parameters = self._task["Parameters"].items()
        message = {key.removesuffix(".$"): _select(execution, path) for key, path in parameters}
        token = gate.caller.set(_MACHINE)
        try:
            call("sqs", "send_message", **message)
            execution.status = "SUCCEEDED"
        except ServiceError:
            execution.status = "FAILED"
        finally:
            gate.caller.reset(token)


def _select(execution: Any, path: str) -> Any:
    return json.loads(execution.execution_input)[path.removeprefix("$.")]
