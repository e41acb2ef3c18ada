"""SQS, with delays, long polls and visibility changes. A receive that gives no
VisibilityTimeout hides a message for good.
"""

import asyncio
import hashlib
import itertools
import time
from collections import Counter, defaultdict, deque

from benchmarks.standin.refusal import Json, Refusal


class Sqs:
    def __init__(self, counts: Counter[str], url: str) -> None:
        self.ready: dict[str, deque[Json]] = defaultdict(deque)
        self.delayed: dict[str, Json] = {}
        self.in_flight: dict[str, Json] = {}
        self.held = False  # receives find nothing, so that a worker can start before it is timed
        self._polls: dict[str, deque[tuple[asyncio.Future[Json], Json]]] = defaultdict(deque)
        self._ids = itertools.count()
        self._counts, self._url = counts, url

    def GetQueueUrl(self, request: Json) -> Json:
        return {"QueueUrl": f"{self._url}/123456789012/{request['QueueName']}"}

    CreateQueue = GetQueueUrl

    def ListQueues(self, request: Json) -> Json:
        prefix = request.get("QueueNamePrefix", "")
        names = [prefix + name for name in ("high", "default", "low")] if prefix else self.ready
        return {"QueueUrls": [self.GetQueueUrl({"QueueName": n})["QueueUrl"] for n in names]}

    def GetQueueAttributes(self, request: Json) -> Json:
        queue = _name(request)
        depths = {
            "": len(self.ready[queue]),
            "NotVisible": sum(m["queue"] == queue for m in self.in_flight.values()),
            "Delayed": sum(m["queue"] == queue for m in self.delayed.values()),
        }
        return {
            "Attributes": {f"ApproximateNumberOfMessages{k}": str(n) for k, n in depths.items()}
        }

    def SendMessage(self, request: Json) -> Json:
        if not 0 <= request.get("DelaySeconds", 0) <= 900:
            raise Refusal("InvalidParameterValue")
        message = {
            "Attributes": {"SentTimestamp": str(time.time_ns() // 1_000_000)},
            "queue": _name(request),
            "MessageId": f"message-{next(self._ids)}",
            "Body": request["MessageBody"],
            "MD5OfBody": hashlib.md5(request["MessageBody"].encode()).hexdigest(),
        }
        self._counts["messages"] += 1
        self._show(message, request.get("DelaySeconds", 0))
        return {"MessageId": message["MessageId"], "MD5OfMessageBody": message["MD5OfBody"]}

    def ReceiveMessage(self, request: Json) -> "asyncio.Future[Json]":
        loop = asyncio.get_running_loop()
        poll: asyncio.Future[Json] = loop.create_future()
        self._polls[_name(request)].append((poll, request))
        self.serve(_name(request))
        loop.call_later(
            request.get("WaitTimeSeconds", 0), lambda: None if poll.done() else poll.set_result({})
        )
        return poll

    def DeleteMessage(self, request: Json) -> Json:
        self._counts["deleted"] += self.in_flight.pop(request["ReceiptHandle"], None) is not None
        return {}

    def ChangeMessageVisibility(self, request: Json) -> Json:
        if message := self.in_flight.get(request["ReceiptHandle"]):
            self._show(message, request["VisibilityTimeout"])
        return {}

    def batch(self, operation: str, request: Json) -> Json:
        if not 0 < len(request["Entries"]) <= 10:
            raise Refusal("TooManyEntriesInBatchRequest")
        one = getattr(self, operation.removesuffix("Batch"))
        done = [{"Id": entry["Id"], **one({**request, **entry})} for entry in request["Entries"]]
        return {"Successful": done, "Failed": []}

    def serve(self, queue: str) -> None:
        ready, polls = self.ready[queue], self._polls[queue]
        while ready and polls and not self.held:
            poll, request = polls.popleft()
            if not poll.done():
                messages = self.take(queue, request.get("MaxNumberOfMessages", 1))
                poll.set_result({"Messages": messages})
                if "VisibilityTimeout" in request:
                    for message in messages:
                        self._show(message, request["VisibilityTimeout"])

    def take(self, queue: str, most: int) -> list[Json]:
        ready = self.ready[queue]
        taken = [ready.popleft() for _ in range(min(most, len(ready)))]
        self.in_flight.update({message["MessageId"]: message for message in taken})
        self._counts["deliveries"] += len(taken)
        return [{**m, "ReceiptHandle": m["MessageId"]} for m in taken]

    def _show(self, message: Json, delay: int) -> None:
        """Only the latest order for a message counts, and none does once it is deleted."""
        message_id, loop = message["MessageId"], asyncio.get_running_loop()
        home = self.in_flight if message_id in self.in_flight else self.delayed
        home[message_id] = ordered = {**message, "delay": delay}

        def show() -> None:
            if home.get(message_id) is ordered:
                self.ready[message["queue"]].append(home.pop(message_id))
                if self._polls[message["queue"]]:  # after the rest of its batch
                    loop.call_soon(self.serve, message["queue"])

        loop.call_later(delay, show) if delay else show()


def _name(request: Json) -> str:
    return str(request["QueueUrl"]).rpartition("/")[2]
