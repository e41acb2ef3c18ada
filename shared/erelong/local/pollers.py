"""Event source mappings. moto's own ignores partial batch responses, and needs Docker."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

from moto.sqs.models import Message, Queue, SQSBackend, sqs_backends

from erelong.local.access import Access
from erelong.local.functions import FunctionFailed, Functions, payload_size
from erelong.local.gate import Interceptor
from erelong.local.needs import Need
from erelong.local.policies import POLLING
from erelong.local.refusals import LAMBDA_PAYLOAD
from erelong.local.template import ACCOUNT, REGION, Template
from erelong.model.errors import NotConfigured
from erelong.util import clock

_METADATA = 1024  # bytes that an event has for each message, beside its body


@dataclass
class Poller:
    """One event source mapping. It reads moto's queue directly, as moto's receive is slow."""

    arn: str
    function: str
    batch_size: int
    partial: bool  # ReportBatchItemFailures
    enabled: bool
    gate: Interceptor
    functions: Functions
    throttles: int = 0  # how many of the next batches find no capacity

    @property
    def queue(self) -> Any:
        self.gate.prepare("sqs")
        return sqs_backends[ACCOUNT][REGION].get_queue(self.arn.rpartition(":")[2])

    def next_at(self) -> int | None:
        with self.gate.lock:
            times = map(_ready_at, self.queue._messages if self.enabled else ())
            return min(times, default=None)

    def poll(self) -> bool:
        """Deliver one batch. Returns whether anything happened."""
        batch, moved = self.receive() if self.enabled else ([], False)
        if batch:
            self.deliver(batch)
        return bool(batch) or moved

    def receive(self) -> tuple[list[Any], bool]:
        """A batch, now in flight, and whether any message expired or was dead-lettered instead."""
        batch, gone, room = [], [], LAMBDA_PAYLOAD
        with self.gate.lock:
            queue, now = self.queue, clock.now()
            for message in queue._messages:
                if _ready_at(message) > now:
                    continue
                if (
                    message.sent_timestamp * 1000 + queue.message_retention_period * clock.SECOND
                    < now
                ):
                    gone.append(message)
                elif queue.redrive_policy and (
                    message.approximate_receive_count
                    >= int(queue.redrive_policy["maxReceiveCount"])
                ):
                    gone.append(message)
                    message.source_arn, message.visible_at = self.arn, 0
                    queue.dead_letter_queue.add_message(message)
                elif (room := room - payload_size(message.body) - _METADATA) < 0:
                    break
                else:
                    message.mark_received(queue.visibility_timeout)
                    batch.append(message)
                    if len(batch) == self.batch_size:
                        break
            self._delete(gone)
        return batch, bool(gone)

    def deliver(self, batch: list[Any]) -> None:
        if self.throttles:
            self.throttles -= 1
            return
        try:
            reply = self.functions.invoke(
                self.function, {"Records": list(map(self._record, batch))}
            )
        except FunctionFailed:
            return
        listed = (reply or {}).get("batchItemFailures", []) if self.partial else []
        failed = {item["itemIdentifier"] for item in listed}
        if failed <= {message.id for message in batch}:  # an unknown id fails the whole batch
            self._delete([message for message in batch if message.id not in failed])

    def _delete(self, messages: list[Any]) -> None:
        with self.gate.lock:
            queue = self.queue
            for message in messages:
                queue._pending_messages.discard(message)
                if message in queue._messages:
                    queue._messages.remove(message)

    def _record(self, message: Any) -> dict[str, Any]:
        attributes = {
            "ApproximateReceiveCount": message.approximate_receive_count,
            "SentTimestamp": message.sent_timestamp,
            "SenderId": message.sender_id,
            "ApproximateFirstReceiveTimestamp": message.approximate_first_receive_timestamp,
            "MessageGroupId": message.group_id,
            "DeadLetterQueueSourceArn": getattr(message, "source_arn", None),
        }
        return {
            "messageId": message.id,
            "receiptHandle": message.receipt_handle,
            "body": message.body,
            "attributes": {name: str(value) for name, value in attributes.items() if value},
            "messageAttributes": {},
            "md5OfBody": message.body_md5,
            "eventSource": "aws:sqs",
            "eventSourceARN": self.arn,
            "awsRegion": REGION,
        }


def from_template(template: Template, gate: Interceptor, functions: Functions) -> list[Poller]:
    mappings = [
        (functions.named(mapping["FunctionName"]), mapping["EventSourceArn"], mapping)
        for mapping in template.of_type("AWS::Lambda::EventSourceMapping").values()
    ]
    mappings += [(name, event["Queue"], event) for name, event in functions.triggers("SQS")]
    return [
        Poller(
            arn,
            function,
            int(mapping.get("BatchSize", 10)),
            "ReportBatchItemFailures" in mapping.get("FunctionResponseTypes", []),
            str(mapping.get("Enabled", True)).lower() == "true",
            gate,
            functions,
        )
        for function, arn, mapping in mappings
    ]


def check(poller: Poller, template: Template, access: Access) -> None:
    """Refuse a mapping that Lambda would refuse, since that would fail a real deploy."""
    for need in (Need(action, poller.arn) for action in POLLING):
        if not access.allows(poller.function, need):
            raise NotConfigured(access.denial(poller.function, need))
    timeout = int(template.properties(poller.function).get("Timeout", 3))
    for name, queue in template.of_type("AWS::SQS::Queue").items():
        visibility = int(queue.get("VisibilityTimeout", 30))
        if visibility < timeout and template.attribute(name, "Arn") == poller.arn:
            raise NotConfigured(
                f"{name}'s VisibilityTimeout is {visibility} s, below {poller.function}'s Timeout "
                f"of {timeout} s. Make it {6 * timeout} s."
            )


@contextlib.contextmanager
def mended_sqs() -> Iterator[None]:
    send = SQSBackend.send_message

    def uncounted(*arguments: Any, **named: Any) -> Any:
        """moto counts a queue's messages on every send, which makes filling one quadratic."""
        with mock.patch.object(Queue, "BASE_ATTRIBUTES", []):
            return send(*arguments, **named)

    # moto shows a hidden message only after its time, which a stopped clock never reaches.
    visible = property(lambda message: message.visible_at * 1000 <= clock.now())
    with (
        mock.patch.object(Message, "visible", visible),
        mock.patch.object(SQSBackend, "send_message", uncounted),
    ):
        yield


def _ready_at(message: Any) -> int:
    return int(max(message.visible_at, message.delayed_until) * 1000)
