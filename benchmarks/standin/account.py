"""The services together, and the operations by which the benchmark looks inside them."""

import asyncio
import json
import time
from collections import Counter
from datetime import datetime
from typing import Any

from benchmarks.standin.dynamodb import DynamoDB
from benchmarks.standin.quota import StartQuota
from benchmarks.standin.refusal import Json, Refusal
from benchmarks.standin.sqs import Sqs

_SQS_BILLING_UNIT = 64 * 1024


class Account:
    def __init__(self, url: str, latency: float) -> None:
        self._url, self.latency = url, latency
        self.reset()

    def call(self, target: str, request: Json, size: int) -> Any:
        """The answer, or a future of it."""
        service, _, operation = target.partition(".")
        self._counts.update(("requests", operation))
        if service == "AmazonSQS":
            self._counts["SQS requests"] += -(-size // _SQS_BILLING_UNIT)
            if operation.endswith("Batch"):
                return self._sqs.batch(operation, request)
        for owner in (self._sqs, self._table, self):
            if operation[0].isupper() and hasattr(owner, operation):
                return getattr(owner, operation)(request)
        raise Refusal("UnknownOperationException")

    def s3(self, method: str, path: str, body: bytes) -> bytes | None:
        """None if there is no such object."""
        self._counts.update(("requests", f"S3 {method}"))
        if method == "GET":
            return self._objects.get(path)
        if method == "PUT":
            self._objects[path] = body
        else:
            self._objects.pop(path, None)
        return b""

    def checkpoint(self, request: Json) -> Json:
        """Answer each of a durable function's updates with the step as it now is."""
        self._counts.update(("requests", "CheckpointDurableExecution"))
        steps = [
            {
                **{name: update[name] for name in ("Id", "Type", "Name", "SubType")},
                "Status": {"START": "STARTED", "SUCCEED": "SUCCEEDED"}[update["Action"]],
                "StepDetails": {"Attempt": 1, "Result": update.get("Payload")},
            }
            for update in request["Updates"]
        ]
        return {"CheckpointToken": "AAAA", "NewExecutionState": {"Operations": steps}}

    def StartExecution(self, request: Json) -> Json:
        self._starts.take()
        if request["name"] in self._executions:
            raise Refusal("ExecutionAlreadyExists")
        self._executions[request["name"]] = wait = json.loads(request["input"])
        left = datetime.fromisoformat(wait["at"]).timestamp() - time.time()
        message = {"QueueUrl": wait["queue"], "MessageBody": wait["body"]}
        asyncio.get_running_loop().call_later(left, self._sqs.SendMessage, message)
        return {"executionArn": request["name"], "startDate": 0}

    # What follows is for the benchmark: it is neither delayed nor counted.

    def reset(self) -> None:
        self._counts: Counter[str] = Counter()
        self._table = DynamoDB(self._counts)
        self._sqs = Sqs(self._counts, self._url)
        self._objects: dict[str, bytes] = {}
        self._executions: dict[str, Json] = {}
        self._starts = StartQuota()

    def use_up_starts(self, used_up: bool) -> None:
        self._starts.used_up = used_up

    def set_latency(self, seconds: float) -> float:
        before, self.latency = self.latency, seconds
        return before

    def counts(self) -> Json:
        """Since they were last asked for."""
        counts = {**self._counts, "hottest key": max(self._table.writes.values(), default=0)}
        counts["peak units"], self._table.peak_units = self._table.peak_units, 0
        self._counts.clear()
        self._table.writes.clear()
        return counts

    def states(self) -> Json:
        """How many records are in each of Erelong's lanes, or have each of Powertools' statuses."""
        listed = (item.get("lane") or item.get("status") for item in self._table.items.values())
        return Counter(state["S"].partition("#")[0] for state in listed if state)

    def stored_bytes(self) -> int:
        return self._table.stored_bytes()

    def object_bytes(self) -> int:
        return sum(map(len, self._objects.values()))

    def depth(self) -> int:
        sqs = self._sqs
        return sum(map(len, (*sqs.ready.values(), sqs.delayed, sqs.in_flight)))

    def take(self, queue: str, most: int) -> list[Json]:
        """Receive and delete, as Lambda's poller does around an invocation."""
        messages = self._sqs.take(queue, most)
        self._counts["invocations"] += bool(messages)
        for message in messages:
            self._sqs.DeleteMessage(message)
        return messages

    def count_invocations(self, count: int) -> None:
        """For those whose messages did not come from `take`."""
        self._counts["invocations"] += count

    def take_delayed(self) -> list[Json]:
        return [self._sqs.delayed.pop(message_id) for message_id in list(self._sqs.delayed)]

    def executions(self) -> list[Json]:
        return list(self._executions.values())

    def hold(self, held: bool) -> None:
        self._sqs.held = held
        for queue in list(self._sqs.ready):
            self._sqs.serve(queue)
